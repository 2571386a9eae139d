//! Running tests that are built for aarch64 Linux under qemu-user.

use std::process::Command;

use super::emulated;

pub const TARGET: &str = "aarch64-unknown-linux-gnu";
pub const PACKAGES: &[&str] = &["qemu-user", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"];

const EMULATOR: &str = "qemu-aarch64";

/// Makes `cargo` run the tests of [`TARGET`] under qemu.
pub fn configure(cargo: &mut Command) {
    emulated::configure(cargo, TARGET, "aarch64-linux-gnu-gcc", EMULATOR);
    cargo
        .env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu")
        // Debian 12's qemu can deadlock in GLib's slice allocator when a test starts a child.
        .env("G_SLICE", "always-malloc")
        // For the tests that start their own binary again.
        .env("MAINSPRING_TEST_EMULATOR", EMULATOR);
}
