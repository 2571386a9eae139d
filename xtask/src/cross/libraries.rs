//! Which library is checked for which system.

use super::emulated::Skip;
use super::{qemu, wine};

const ANDROID: &str = "aarch64-linux-android";
const ANDROID_32: &str = "armv7-linux-androideabi";
const MACOS: &str = "aarch64-apple-darwin";
const WINDOWS: &str = "x86_64-pc-windows-msvc";

/// The targets of the oldest supported Rust. conda-forge has no standard library for the others.
pub const OLDEST: &[&str] = &[ANDROID, MACOS, qemu::TARGET, WINDOWS];
const ALL: &[&str] = &[ANDROID, ANDROID_32, MACOS, qemu::TARGET, WINDOWS, wine::TARGET];
/// For a library that does nothing on Windows.
const ALL_BUT_WINE: &[&str] = &[ANDROID, ANDROID_32, MACOS, qemu::TARGET, WINDOWS];

const NEEDS_KERNEL: &str = "/proc describes the emulator; xtask/aarch64-machine.sh runs them";
const NEEDS_VFORK: &str = "the emulator's vfork shares no memory, so a failed exec is not reported";

pub struct Library {
    pub package: &'static str,
    /// Its tests are run for [`qemu::TARGET`] and [`wine::TARGET`].
    pub targets: &'static [&'static str],
    pub qemu_skips: &'static [Skip],
    pub wine_skips: &'static [Skip],
    /// So that a `cfg(unix)` cannot take most of its tests away unnoticed.
    pub least_under_wine: u32,
}

const fn library(package: &'static str) -> Library {
    Library { package, targets: ALL, qemu_skips: &[], wine_skips: &[], least_under_wine: 1 }
}

/// A crate joins by adding its entry.
pub const LIBRARIES: &[Library] = &[
    library("mainspring-scene"),
    library("mainspring-resources"),
    Library {
        qemu_skips: &[
            Skip { filter: "epoll::", reason: "strace would count the emulator's system calls" },
            Skip { filter: "children::a_program_that_cannot_start", reason: NEEDS_VFORK },
            Skip { filter: "children::a_missing_folder", reason: NEEDS_VFORK },
            Skip {
                filter: "the_programs_reach_every_case",
                reason: "it is slow there, and checks the model rather than the library",
            },
        ],
        least_under_wine: 600,
        ..library("mainspring")
    },
    Library {
        qemu_skips: &[Skip {
            filter: "process::fork::",
            reason: "qemu 7.2 aborts when a forked child starts a thread",
        }],
        ..library("mainspring-heap")
    },
    library("mainspring-inspect"),
    Library {
        qemu_skips: &[
            Skip { filter: "frames::", reason: NEEDS_KERNEL },
            Skip { filter: "signals::", reason: NEEDS_KERNEL },
            Skip { filter: "waits::", reason: NEEDS_KERNEL },
            Skip { filter: "names::", reason: "they load libraries built for the machine itself" },
        ],
        ..library("mainspring-sample")
    },
    Library {
        qemu_skips: &[Skip {
            filter: "[tty]",
            reason: "tmux would start them without the emulator",
        }],
        ..library("mainspring-terminal")
    },
    // On Linux its tests need an X server and its libraries, and on Android the app picks winit's glue.
    Library { targets: &[MACOS, WINDOWS, wine::TARGET], ..library("mainspring-winit") },
    library("mainspring-tokio"),
    // It works only on x86-64 Linux.
    Library { targets: &[ANDROID, ANDROID_32, MACOS, WINDOWS], ..library("mainspring-watch") },
    Library { targets: ALL_BUT_WINE, ..library("mainspring-native") },
    // Its tests need a JVM for the target.
    Library { targets: &[ANDROID, ANDROID_32], ..library("mainspring-jni") },
    Library {
        qemu_skips: &[Skip {
            filter: "kernel_policy::",
            reason: "the emulator passes on no seccomp filter, prctl or madvise",
        }],
        ..library("mainspring-reflect")
    },
    Library {
        qemu_skips: &[
            Skip { filter: "art::", reason: "the machine's libart is not for aarch64" },
            Skip { filter: "imitations::", reason: "they are built for the machine itself" },
        ],
        targets: ALL_BUT_WINE,
        ..library("mainspring-vm")
    },
];
