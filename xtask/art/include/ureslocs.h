// Stands for a private header of ICU, which names the trees of its data.
#pragma once

#define U_ICUDATA_CURR U_ICUDATA_NAME "-curr"
#define U_ICUDATA_ZONE U_ICUDATA_NAME "-zone"
