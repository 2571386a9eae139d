//! The few instructions of aarch64 that say where a frame is, and who called whom.

use std::ops::Range;

use super::{Depth, code_of, read_bytes};

const FP: u32 = 29;
const SP: u32 = 31;
/// The opcodes of `b` and `bl`, in the top six bits.
const JUMP: u32 = 0b00_0101;
const CALL: u32 = 0b10_0101;
const BTI_C: u32 = 0xd503_245f;

fn instructions(code: &[u8]) -> Vec<u32> {
    code.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)).collect()
}

/// None if the function keeps no frame pointer.
pub(super) fn depth(code: &[u8]) -> Option<Depth> {
    let code = instructions(code);
    let start = code.iter().position(|&it| matches!(addition(it), Some((FP, SP, 0..))))?;
    let length = code[start..].iter().take_while(|&&it| !is_branch(it)).count();
    let (prologue, body) = code[start..].split_at(length);
    let mut least = addition(code[start])?.2.unsigned_abs();
    // A loop that probes a large frame lowers the stack pointer many times.
    let mut is_fixed =
        !body.first().is_some_and(|&it| is_loop(it)) && !body.iter().any(|&it| lowers_stack(it));
    for &instruction in prologue {
        match addition(instruction) {
            Some((SP, SP, by @ ..0)) => least += by.unsigned_abs(),
            _ => is_fixed &= !lowers_stack(instruction),
        }
    }
    Some(Depth { least, is_fixed })
}

/// `add` or `sub` with a constant: its target, its source, and what it adds.
fn addition(instruction: u32) -> Option<(u32, u32, i64)> {
    let constant = i64::from(instruction >> 10 & 0xfff) << (12 * (instruction >> 22 & 1));
    let constant = match instruction & 0xff80_0000 {
        0x9100_0000 => constant,
        0xd100_0000 => -constant,
        _ => return None,
    };
    Some((instruction & 31, instruction >> 5 & 31, constant))
}

fn lowers_stack(instruction: u32) -> bool {
    match addition(instruction) {
        Some((SP, SP, by)) => by < 0,
        // An epilogue takes the stack pointer from the frame pointer.
        Some((target, source, _)) => target == SP && source != FP,
        // `sub sp` with a register, `and sp`, SVE's `addvl sp`, and a store that lowers `sp` first
        None => {
            instruction & 0xffe0_001f == 0xcb20_001f
                || instruction & 0xff80_001f == 0x9200_001f
                || instruction & 0xffe0_fc1f == 0x0420_541f
                || instruction & 0x3be0_03e0 == 0x29a0_03e0
                || instruction & 0x3b70_0fe0 == 0x3810_0fe0
        }
    }
}

/// Of any kind, or a system call. Hints and barriers share their group.
fn is_branch(instruction: u32) -> bool {
    instruction >> 26 & 0b111 == 0b101 && instruction >> 24 != 0xd5
}

/// `b.cond` to an earlier address.
fn is_loop(instruction: u32) -> bool {
    instruction & 0xff80_0010 == 0x5480_0000
}

/// The function that was called just before a return address, unless a register named it.
pub(in crate::linux) fn callee(pid: u32, address: u64) -> Option<u64> {
    let at = address.checked_sub(4)?;
    let instruction = *instructions(&read_bytes(pid, at, 4)).first()?;
    target(CALL, at, instruction).map(|it| through_linkage_table(pid, it))
}

/// The return address of each call that a function makes by name.
pub(in crate::linux) fn calls(pid: u32, function: &Range<u64>) -> Vec<u64> {
    branches(pid, function, CALL).map(|(at, _)| at + 4).collect()
}

/// The functions that it ends by jumping to, which then return to its caller.
pub(in crate::linux) fn jumps(pid: u32, function: &Range<u64>) -> Vec<u64> {
    let outside = branches(pid, function, JUMP).filter(|(_, to)| !function.contains(to));
    outside.map(|(_, to)| through_linkage_table(pid, to)).collect()
}

/// Each with its address and its target.
fn branches(pid: u32, function: &Range<u64>, opcode: u32) -> impl Iterator<Item = (u64, u64)> {
    let code = function.clone().step_by(4).zip(instructions(&code_of(pid, function)));
    code.filter_map(move |(at, instruction)| Some((at, target(opcode, at, instruction)?)))
}

fn target(opcode: u32, at: u64, instruction: u32) -> Option<u64> {
    let offset = (instruction << 6).cast_signed() >> 4;
    (instruction >> 26 == opcode).then(|| at.wrapping_add_signed(offset.into()))
}

/// An entry of the procedure linkage table begins with `adrp x16` and `ldr x17, [x16, offset]`.
fn through_linkage_table(pid: u32, address: u64) -> u64 {
    let pointer = |at: u64, page: u32, load: u32| {
        let is_entry = page & 0x9f00_001f == 0x9000_0010 && load & 0xffc0_03ff == 0xf940_0211;
        let pages = (page >> 5 << 13 | page >> 29 << 11 & 0x1800).cast_signed() >> 11;
        let base = (at & !0xfff).wrapping_add_signed(i64::from(pages) << 12);
        let slot = is_entry.then(|| base.wrapping_add(u64::from(load >> 10 & 0xfff) * 8))?;
        read_bytes(pid, slot, 8).try_into().ok().map(u64::from_le_bytes)
    };
    let found = match *instructions(&read_bytes(pid, address, 12)) {
        [BTI_C, page, load] => pointer(address + 4, page, load),
        [page, load, ..] => pointer(address, page, load),
        _ => None,
    };
    found.unwrap_or(address)
}
