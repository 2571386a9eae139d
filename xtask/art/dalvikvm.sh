#!/bin/sh
# Starts the runtime in this script's folder, with the arguments of dalvikvm.
set -eu
home=$(dirname "$(readlink -f "$0")")
debian=$home/debian/usr/lib/x86_64-linux-gnu/android

export ANDROID_DATA="$home/data"
export ANDROID_ROOT="$home" ANDROID_RUNTIME_ROOT="$home" ANDROID_TZDATA_ROOT="$home"
export LD_LIBRARY_PATH="$home:$debian${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# ART checks that this library is loaded, under its name with no version.
export LD_PRELOAD="$debian/libnativehelper.so"

# There is no compiler, so there is no boot image either, and all code is interpreted.
exec "$home/dalvikvm" -Xbootclasspath:"$home/core.jar" -Ximage:"$home/no-image.art" \
    -Xnoimage-dex2oat -Xusejit:false "$@"
