#!/bin/sh
# Usage: dex.sh CLASSES JAR [OPTIONS OF DX...]
# Makes a jar for ART from a folder of Java 8 classes.
set -eu
home=$(dirname "$(readlink -f "$0")")
classes=$1
jar=$2
shift 2

plain=$(mktemp --directory)
trap 'rm -r "$plain"' EXIT
java -XX:TieredStopAtLevel=1 -cp "/usr/share/java/asm-all.jar:$home/tools" Desugar "$classes" "$plain"
java -XX:TieredStopAtLevel=1 -Xmx3g -jar "$home/debian/usr/share/java/com.android.dx.jar" \
    --dex --min-sdk-version=26 --output="$jar" "$@" "$plain"
