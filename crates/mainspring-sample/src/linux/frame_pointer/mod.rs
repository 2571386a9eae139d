//! Finds the frame pointer of a blocked thread, which `/proc` does not give.
//!
//! It points just below its function's return address. But a frame's unused parts still hold the
//! return addresses of earlier calls, so a place counts only if the machine code vouches for it.

use std::ops::Range;

use super::system::read_bytes;

cfg_if::cfg_if! {
    if #[cfg(target_arch = "x86_64")] {
        mod x86_64;
        use x86_64 as arch;
    } else {
        mod aarch64;
        use aarch64 as arch;
        pub(super) use aarch64::{callee, calls, jumps};
    }
}

/// How much of a function's code is read.
const MOST_CODE: u64 = 64 << 10;
/// How many return addresses are looked at in a frame of unknown size.
pub(super) const MOST_TRIED: usize = 64;

/// How far a function's frame pointer is above its stack pointer.
struct Depth {
    least: u64,
    /// Whether it is never more.
    is_fixed: bool,
}

/// The frame pointer of `function`, whose stack pointer is `sp`. `candidates` are the places from
/// there up that lie below an address of code, each with that address.
pub(super) fn find(
    pid: u32,
    function: Range<u64>,
    sp: u64,
    candidates: impl Iterator<Item = (u64, u64)>,
) -> Option<u64> {
    let Depth { least, is_fixed } = depth(pid, &function)?;
    let least = sp.checked_add(least)?;
    let is_vouched_for = |&(place, address): &(u64, u64)| {
        is_fixed && place == least || arch::callee(pid, address) == Some(function.start)
    };
    let candidates = candidates.skip_while(|&(place, _)| place < least);
    candidates.take(MOST_TRIED).find(is_vouched_for).map(|(place, _)| place)
}

/// The same, if the code alone tells it.
#[cfg(target_arch = "aarch64")]
pub(super) fn of_fixed_frame(pid: u32, function: &Range<u64>, sp: u64) -> Option<u64> {
    sp.checked_add(depth(pid, function).filter(|it| it.is_fixed)?.least)
}

fn depth(pid: u32, function: &Range<u64>) -> Option<Depth> {
    let code = code_of(pid, function);
    let depth = arch::depth(&code)?;
    let is_whole = code.len() as u64 == function.end - function.start;
    Some(Depth { is_fixed: depth.is_fixed && is_whole, ..depth })
}

fn code_of(pid: u32, function: &Range<u64>) -> Vec<u8> {
    read_bytes(pid, function.start, (function.end - function.start).min(MOST_CODE) as usize)
}
