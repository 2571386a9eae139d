# Builds what Debian's libart needs in order to boot. `cargo xtask art` runs this in a folder that has
# the unpacked packages in debian/, and the sources of ART and its core library in art/ and libcore/.

here := $(dir $(lastword $(MAKEFILE_LIST)))
jars := /usr/share/java

.DELETE_ON_ERROR:
.PHONY: runtime
runtime: core.jar dalvikvm dalvikvm.sh libjavacore.so libopenjdk.so
	mkdir -p data/dalvik-cache/x86_64

%.sh: $(here)%.sh
	cp $< $@

# The core library's classes.

# ICU4J keeps its own package name here, and lacks Android's additions.
sources.txt:
	grep -ohP '(?<=")(ojluni/src/main|luni/src/main|libart|dalvik|json|xml)/[^"]+\.java' \
	    libcore/openjdk_java_files.bp libcore/non_openjdk_java_files.bp | sort -u | sed 's|^|libcore/|' > $@
	find libcore/ojluni/src/lambda -name LambdaMetafactory.java -o -name SerializedLambda.java >> $@
	xargs -a $@ sed -i -e 's/android\.icu/com.ibm.icu/g' -e 's/_ICU58_Android//g'

tools/Desugar.class: $(here)Desugar.java
	javac -Xlint:all,-path -Werror -cp $(jars)/asm-all.jar -d tools $<

# Six errors are expected, in Java 9 syntax and in calendars. Those methods throw if they are called.
core.jar: sources.txt dex.sh tools/Desugar.class
	mkdir -p classes empty
	-java -XX:TieredStopAtLevel=1 -cp $(jars)/eclipse-jdt-core.jar org.eclipse.jdt.internal.compiler.batch.Main \
	    -8 -encoding UTF-8 -nowarn -proc:none -proceedOnError -bootclasspath empty -extdirs empty \
	    -cp $(jars)/icu4j.jar -d classes @sources.txt > ecj.log 2>&1
	grep -qx '6 problems (6 errors)' ecj.log || { cat ecj.log; false; }
	for file in security/security util/logging/logging; do \
	    cp libcore/luni/src/main/java/java/$$file.properties classes/java/$$file.properties; \
	done
	./dex.sh classes $@ --core-library --multi-dex

# The core library's native methods, and the launcher.

luni := libcore/luni/src/main/native
ojluni := libcore/ojluni/src/main/native
headers := debian/usr/include
objects_of = $(patsubst %,$(1)/%.o,$(shell grep -oP '(?<=")\w+\.c(pp)?(?=")' $(1)/Android.bp))

CPPFLAGS := -w -Wno-invalid-partial-specialization -fPIC -include prelude.h -I$(here)include \
    -I$(luni) -I$(ojluni) -I$(headers)/android -I$(headers)/android/nativehelper -idirafter $(headers) \
    -D_GNU_SOURCE -D_LARGEFILE64_SOURCE -DLINUX -DU_USING_ICU_NAMESPACE=0
LDFLAGS := -fuse-ld=lld -L. -Ldebian/usr/lib/x86_64-linux-gnu/android -lbase -llog -lnativehelper
core_libraries := -lcrypto -licui18n -licuuc -lz

%.c.o: %.c | adapted
	clang $(CPPFLAGS) -c $< -o $@
%.cpp.o: %.cpp | adapted
	clang++ -std=gnu++17 $(CPPFLAGS) -c $< -o $@
%.cc.o: %.cc
	clang++ -std=gnu++17 $(CPPFLAGS) $(art_flags) -c $< -o $@

# These objects use ART's own headers, so they need the definitions that libart was built with.
art_flags = -include math.h -O1 -DNDEBUG -fno-rtti $(shell grep -oP -e '-D(ART_|IMT_|USE_D8)[\w=-]+' art/debian/libart.mk) \
    $(addprefix -Iart/,cmdline libartbase libartpalette/include libdexfile libelffile libprofile runtime sigchainlib)

# libm stands in for fdlibm, and Debian's ICU has its data linked in.
adapted:
	sed -i -e 's/".*fdlibm\.h"/<math.h>/' -e 's/\bieee_//g' $(ojluni)/StrictMath.c
	sed -i -e '/IcuDataMap::Create(getRuntimeModulePath/,+3d' -e '/^ *udata_setFileAccess(/d' \
	    $(luni)/libcore_icu_ICU.cpp
	touch $@

libjavacore.so: $(call objects_of,$(luni)) libcore/dalvik/src/main/native/org_apache_harmony_dalvik_NativeTestTarget.cpp.o
	clang++ -shared $^ $(LDFLAGS) $(core_libraries) -lexpat -lziparchive -o $@

libopenjdkjvm.so: art/openjdkjvm/OpenjdkJvm.cc.o
	clang++ -shared $^ $(LDFLAGS) -lart -o $@

libopenjdk.so: $(call objects_of,$(ojluni)) | libjavacore.so libopenjdkjvm.so
	clang++ -shared $^ $(LDFLAGS) $(core_libraries) -Wl,-Bsymbolic -ljavacore -lopenjdkjvm -o $@

dalvikvm: art/dalvikvm/dalvikvm.cc.o
	clang++ $^ $(LDFLAGS) -Wl,--no-as-needed,--allow-shlib-undefined -lsigchain -o $@
