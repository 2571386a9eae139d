// Included before every file: what Android's toolchain and its older ICU gave without being asked.

#include <signal.h>
#include <string.h>

#ifdef __cplusplus
#include <memory>
#include <unicode/udata.h>
#endif

#define FALSE 0
#define TRUE 1
