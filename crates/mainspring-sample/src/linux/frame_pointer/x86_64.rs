//! The few instructions of x86-64 that say where a frame is, and who called whom.

use super::{Depth, read_bytes};

/// `mov rbp, rsp`
const SET_FRAME_POINTER: [u8; 3] = [0x48, 0x89, 0xe5];
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// None if the function keeps no frame pointer.
pub(super) fn depth(code: &[u8]) -> Option<Depth> {
    let start = code.windows(3).position(|it| it == SET_FRAME_POINTER)?;
    let (least, body) = prologue(&code[start + 3..]);
    Some(Depth { least, is_fixed: !resizes_frame(body) })
}

/// How far the instructions that open `code` lower the stack pointer, and the code after them.
fn prologue(mut code: &[u8]) -> (u64, &[u8]) {
    let mut size = 0;
    loop {
        let (lowered, length) = match *code {
            // `push`
            [0x50..=0x57, ..] => (8, 1),
            [0x41, 0x50..=0x57, ..] => (8, 2),
            // `sub rsp, constant`
            [0x48, 0x83, 0xec, by @ ..0x80, ..] => (by.into(), 4),
            [0x48, 0x81, 0xec, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]).into(), 7),
            // GCC puts a `mov` or `xor` of other registers among those.
            [0x31 | 0x89, 0xc0..=0xff, ..] => (0, 2),
            [0x40..=0x4f, 0x31 | 0x89, 0xc0..=0xff, ..] if !resizes_frame(&code[..3]) => (0, 3),
            _ => return (size, code),
        };
        (size, code) = (size + lowered, &code[length..]);
    }
}

/// Whether any bytes could be an instruction that takes more stack, as `alloca` does.
fn resizes_frame(code: &[u8]) -> bool {
    (0..code.len()).any(|start| match code[start..] {
        // This only aligns the arguments of one call.
        [0x48, 0x83, 0xec, 8, ..] => false,
        // `sub` or `and` with a constant, and `add rsp, -128`
        [0x48, 0x81 | 0x83, 0xec | 0xe4, ..] | [0x48, 0x83, 0xc4, 0x80, ..] => true,
        // `sub` or `mov` from a register
        [0x48 | 0x4c, 0x29 | 0x89, operands, ..] => operands & 0xc7 == 0xc4,
        _ => false,
    })
}

/// The function that was called just before a return address, unless a register named it.
pub(super) fn callee(pid: u32, address: u64) -> Option<u64> {
    let relative = |to: u64, offset| to.wrapping_add_signed(i32::from_le_bytes(offset).into());
    let pointer = |at| Some(u64::from_le_bytes(read_bytes(pid, at, 8).try_into().ok()?));
    let target = match *read_bytes(pid, address.checked_sub(6)?, 6) {
        [0xff, 0x15, a, b, c, d] => return pointer(relative(address, [a, b, c, d])),
        [_, 0xe8, a, b, c, d] => relative(address, [a, b, c, d]),
        _ => return None,
    };
    // An entry of the procedure linkage table jumps on, perhaps with a `bnd` prefix.
    let code = read_bytes(pid, target, 11);
    let jump = code.strip_prefix(&ENDBR64).unwrap_or(&code);
    match *jump.strip_prefix(&[0xf2]).unwrap_or(jump) {
        [0xff, 0x25, a, b, c, d, ref rest @ ..] => {
            pointer(relative(target + (code.len() - rest.len()) as u64, [a, b, c, d]))
        }
        _ => Some(target),
    }
}
