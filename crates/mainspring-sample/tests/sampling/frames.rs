//! A stack has its frames, and no others.

use std::hint::black_box;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Barrier, Mutex, RwLock, mpsc};

use crate::{ENOUGH, blocked, descend, functions, observe, running};

#[test]
fn running_code_is_named_with_its_inlined_functions_and_lines() {
    let is_over = AtomicBool::new(false);
    let is_enough = |seen: &_| running(seen) >= ENOUGH as usize;
    let causes = observe(|| descend(40, &is_over), is_enough, || is_over.store(true, SeqCst));
    let frame = causes.function.as_ref().unwrap();
    assert!(frame.function.ends_with("inlined_spin"), "{causes:#?}");
    assert!(frame.file.as_ref().unwrap().ends_with("sampling/main.rs") && frame.line.is_some());
    assert_eq!(functions(&causes).iter().filter(|it| **it == "sampling::descend").count(), 41);
}

// Two functions that can be left only through the frame pointer, and that leave their frames as they find
// them. The size of the second's depends on where the stack was.
#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".macro framed name, extra:vararg",
    ".globl \\name; .type \\name, @function; \\name: .cfi_startproc",
    "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
    "mov rbp, rsp; .cfi_def_cfa_register rbp",
    "sub rsp, 512; \\extra",
    "mov eax, 0; mov edx, 1; syscall",
    "leave; .cfi_def_cfa rsp, 8; ret",
    ".cfi_endproc; .size \\name, . - \\name",
    ".endm",
    "framed read_in_fixed_frame, nop",
    "framed read_in_aligned_frame, and rsp, -256",
    // Above this, a walk with a wrong `rbp` is right again, as in optimised code.
    ".globl call_with_frame; call_with_frame: .cfi_startproc",
    "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
    "call rdx; pop rbp; .cfi_def_cfa_offset 8; ret",
    ".cfi_endproc",
);

// The same, and a third whose system call is in a function that keeps nothing on the stack.
#[cfg(target_arch = "aarch64")]
std::arch::global_asm!(
    ".macro framed name, wait, extra:vararg",
    ".globl \\name; .type \\name, @function; \\name: .cfi_startproc",
    "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8",
    "mov x29, sp; .cfi_def_cfa_register x29",
    "sub sp, sp, #512; mov x9, sp; \\extra",
    "mov x2, #1; mov x8, #63; \\wait",
    "mov sp, x29; ldp x29, x30, [sp], #16; ret",
    ".cfi_endproc; .size \\name, . - \\name",
    ".endm",
    "framed read_in_fixed_frame, \"svc 0\", nop",
    "framed read_in_aligned_frame, \"svc 0\", and sp, x9, #-256",
    "framed read_through_leaf, \"bl read_in_leaf\", nop",
    ".type read_in_leaf, @function; read_in_leaf: .cfi_startproc",
    "svc 0; ret; .cfi_endproc; .size read_in_leaf, . - read_in_leaf",
    ".globl call_with_frame; call_with_frame: .cfi_startproc",
    "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8",
    "mov x29, sp; blr x2; ldp x29, x30, [sp], #16; ret",
    ".cfi_endproc",
);

unsafe extern "C" {
    fn call_with_frame(first: usize, second: i32, function: extern "C" fn(usize, i32));
    fn read_in_fixed_frame(descriptor: i32, byte: &mut u8);
    fn read_in_aligned_frame(descriptor: i32, byte: &mut u8);
    #[cfg(target_arch = "aarch64")]
    fn read_through_leaf(descriptor: i32, byte: &mut u8);
}

#[test]
fn a_blocked_stack_has_no_frame_of_a_call_that_has_returned() {
    #[inline(never)]
    extern "C" fn caller(case: usize, descriptor: i32) {
        let mut byte = 0;
        descend(40, &AtomicBool::new(true));
        match case {
            0 => unsafe { read_in_fixed_frame(descriptor, &mut byte) },
            #[cfg(target_arch = "aarch64")]
            2 => unsafe { read_through_leaf(descriptor, &mut byte) },
            _ => unsafe { read_in_aligned_frame(descriptor, &mut byte) },
        }
        black_box(byte);
    }
    let cases: &[&[&str]] = &[
        &["read_in_fixed_frame"],
        &["read_in_aligned_frame"],
        #[cfg(target_arch = "aarch64")]
        &["read_in_leaf", "read_through_leaf"],
    ];
    for (case, &innermost) in cases.iter().enumerate() {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let stall = || unsafe { call_with_frame(case, ours.as_raw_fd(), caller) };
        let causes = blocked(stall, || drop(theirs));
        let mut stacks = causes.stacks.iter().map(|(stack, _)| stack.frames());
        let frames = stacks.find(|it| it[0].function.starts_with("read_in_")).unwrap();
        let names: Vec<_> = frames.iter().map(|it| &*it.function).collect();
        let outer = names.strip_prefix(innermost).unwrap_or_else(|| panic!("{names:#?}"));
        assert!(outer.first().is_some_and(|it| it.ends_with("caller")), "{names:#?}");
        assert!(outer.iter().any(|it| it.contains("observe")), "{names:#?}");
    }
}

#[test]
fn the_standard_librarys_waits_have_their_whole_stacks() {
    #[inline(never)]
    fn waiter(wait: impl FnOnce()) {
        descend(40, &AtomicBool::new(true));
        wait();
        black_box(());
    }
    fn check(wait: impl FnOnce() + Send, release: impl FnOnce()) {
        let causes = blocked(|| waiter(wait), release);
        let has = |name| functions(&causes).iter().any(|it| it.contains(name));
        assert!(has("waiter") && has("observe") && !has("descend"), "{causes:#?}");
    }
    let (mutex, lock, barrier) = (Mutex::new(()), RwLock::new(()), Barrier::new(2));
    let (locked, written, (sender, receiver)) = (mutex.lock(), lock.write(), mpsc::channel::<()>());
    check(|| drop(mutex.lock()), || drop(locked));
    check(|| drop(lock.read()), || drop(written));
    check(|| _ = barrier.wait(), || _ = barrier.wait());
    check(move || _ = receiver.recv(), || drop(sender));
}
