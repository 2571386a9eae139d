#!/usr/bin/env bash
# Runs an aarch64 test on an emulated machine with a kernel of its own, as a runner for Cargo.
# Under qemu-user, /proc and the CPU timers describe the emulator, so the sampler cannot be tested.
#
# It needs Debian's qemu-system-arm, debian-installer-12-netboot-arm64, gcc-aarch64-linux-gnu and cpio.
set -euo pipefail

# Debian's installer brings a kernel and BusyBox.
images=${MAINSPRING_ARM64_IMAGES:-/usr/lib/debian-installer/images/12/arm64/text/debian-installer/arm64}
program=$(realpath "$1")
shift

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
mkdir -p "$home"/root/{dev,lib,proc,tmp}
cd "$home/root"

zcat "$images/initrd.gz" | cpio --quiet --extract --make-directories bin/busybox
cp --dereference /usr/aarch64-linux-gnu/lib/{ld-linux-aarch64,libc,libgcc_s,libm,libresolv}.so.* lib
for name in cat ip mknod mount poweroff sh sleep; do
    ln -s busybox "bin/$name"
done
# shellcheck disable=SC2016 # The guest expands it.
printf '#!/bin/sh\nmknod "$1" p\n' >bin/mkfifo
cp --parents "$program" .
# The command's tests run the command.
command=$(dirname "$(dirname "$program")")/mainspring
if [[ -f $command ]]; then
    cp --parents "$command" .
fi
cat >init <<END
#!/bin/sh
mount -t proc proc /proc
mount -t devtmpfs dev /dev
ip link set lo up
PATH=/bin ${program@Q} ${@@Q}
echo "exit status \$?"
poweroff -f
END
chmod +x init bin/mkfifo
find . | cpio --quiet --create --format newc >../initrd

qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on -smp 2 -m 2G -nic none -no-reboot \
    -display none -serial stdio -kernel "$images/linux" -initrd ../initrd \
    -append 'console=ttyAMA0 quiet panic=-1' </dev/null | tee ../output
grep -q '^exit status 0' ../output
