//! The sampler, on real threads. Each stall lasts until the sampler has seen enough of it.

#![cfg(all(feature = "stacks", target_os = "linux", target_arch = "x86_64"))]
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

use std::cell::Cell;
use std::hint::black_box;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use mainspring_sample::{Causes, Meter, Observations, Sampler, TICK, Usage};

const ENOUGH: u32 = 12;

/// Samples `stall` on a thread of its own until `is_enough`, and then calls `release`.
fn observe(
    stall: impl FnOnce() + Send,
    is_enough: impl Fn(&Observations) -> bool,
    release: impl FnOnce(),
) -> Causes {
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        let stalled = scope.spawn(move || {
            sender.send(Sampler::of_this_thread().unwrap()).unwrap();
            let meter = Meter::of_this_thread().unwrap();
            let before = meter.read_own().unwrap();
            stall();
            Usage::between(&before, &meter.read_own().unwrap())
        });
        let (mut sampler, mut seen) = (receiver.recv().unwrap(), Observations::default());
        let deadline = Instant::now() + Duration::from_secs(600);
        while !is_enough(&seen) && Instant::now() < deadline {
            thread::sleep(TICK);
            sampler.sample(&mut seen);
        }
        release();
        seen.usage.push(stalled.join().unwrap());
        sampler.rest(&mut seen);
        assert!(is_enough(&seen), "{seen:#?}");
        seen.causes(seen.usage[0].time.clone())
    })
}

fn blocked(stall: impl FnOnce() + Send, release: impl FnOnce()) -> Causes {
    observe(stall, |seen| seen.samples.iter().any(|it| it.count >= ENOUGH), release)
}

fn running(seen: &Observations) -> usize {
    seen.samples.iter().filter(|sample| sample.wait.is_none()).count()
}

fn functions(causes: &Causes) -> Vec<&str> {
    causes.stacks[0].0.frames().iter().map(|frame| &*frame.function).collect()
}

#[inline(always)]
fn inlined_spin(is_over: &AtomicBool) {
    while !black_box(is_over).load(SeqCst) {}
}

#[inline(never)]
fn descend(depth: u32, is_over: &AtomicBool) {
    if depth == 0 {
        inlined_spin(is_over)
    } else {
        descend(black_box(depth - 1), is_over)
    }
    black_box(depth);
}

#[test]
fn running_code_is_named_with_its_inlined_functions_and_lines() {
    let is_over = AtomicBool::new(false);
    let is_enough = |seen: &_| running(seen) >= ENOUGH as usize;
    let causes = observe(|| descend(40, &is_over), is_enough, || is_over.store(true, SeqCst));
    let frame = causes.function.as_ref().unwrap();
    assert!(frame.function.ends_with("inlined_spin"), "{causes:#?}");
    assert!(frame.file.as_ref().unwrap().ends_with("tests/sampling.rs") && frame.line.is_some());
    assert_eq!(functions(&causes).iter().filter(|it| **it == "sampling::descend").count(), 41);
}

#[test]
fn a_blocked_open_names_its_path_and_has_its_whole_stack() {
    #[inline(never)]
    fn open_preview(path: &std::path::Path) {
        black_box(fs::File::open(path).unwrap());
    }
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("preview.fifo");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    let causes = blocked(|| open_preview(&path), || _ = fs::File::create(&path));
    assert_eq!(causes.blocked_on, Some(format!("opening {}", path.display())));
    assert!(functions(&causes).iter().any(|it| it.contains("observe")), "{causes:#?}");
    assert!(functions(&causes).iter().any(|it| it.ends_with("open_preview")), "{causes:#?}");
}

#[test]
fn a_socket_is_named_by_its_peer() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (mut server, _) = listener.accept().unwrap();
    let causes =
        blocked(|| client.read_exact(&mut [0]).unwrap(), || server.write_all(&[1]).unwrap());
    assert_eq!(causes.blocked_on, Some(format!("reading TCP {}", listener.local_addr().unwrap())));

    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("server");
    let listener = UnixListener::bind(&path).unwrap();
    let mut client = UnixStream::connect(&path).unwrap();
    let (mut server, _) = listener.accept().unwrap();
    let causes =
        blocked(|| client.read_exact(&mut [0]).unwrap(), || server.write_all(&[1]).unwrap());
    assert_eq!(causes.blocked_on, Some(format!("reading the Unix socket {}", path.display())));
}

#[test]
fn a_child_is_named() {
    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let input = child.stdin.take();
    let causes = blocked(|| _ = child.wait(), || drop(input));
    assert_eq!(causes.blocked_on.unwrap(), "waiting for the child cat");
}

#[test]
fn a_lock_of_glibc_names_its_holder_and_one_of_rust_is_called_a_lock() {
    static mut MUTEX: libc::pthread_mutex_t = libc::PTHREAD_MUTEX_INITIALIZER;
    let holder = thread::Builder::new().name("holder".into()).spawn(|| {
        let lock = || _ = unsafe { libc::pthread_mutex_lock(&raw mut MUTEX) };
        lock();
        blocked(lock, || _ = unsafe { libc::pthread_mutex_unlock(&raw mut MUTEX) })
    });
    assert_eq!(
        holder.unwrap().join().unwrap().blocked_on.unwrap(),
        "on a lock held by thread holder"
    );

    let mutex = Mutex::new(());
    let guard = mutex.lock();
    let text = blocked(|| drop(mutex.lock()), || drop(guard)).blocked_on.unwrap();
    assert!(text == "on a lock" || text.starts_with("on a lock, probably held by"), "{text}");
}

#[test]
fn no_call_fails_or_comes_back_short() {
    let is_over = AtomicBool::new(false);
    let victim = || {
        let (mut zeros, mut buffer) = (fs::File::open("/dev/zero").unwrap(), vec![0; 4 << 20]);
        while !is_over.load(SeqCst) {
            // Each of these gives up at a pending signal, with or without `SA_RESTART`.
            assert_eq!(zeros.read(&mut buffer).unwrap(), buffer.len());
            assert_eq!(unsafe { libc::getrandom(buffer.as_mut_ptr().cast(), 1 << 17, 0) }, 1 << 17);
            assert_eq!(unsafe { libc::usleep(1) }, 0);
        }
    };
    observe(victim, |seen| running(seen) >= 100, || is_over.store(true, SeqCst));
}

#[test]
fn sampling_survives_malloc_dlopen_panics_and_fork() {
    let is_over = AtomicBool::new(false);
    let victim = || {
        while !is_over.load(SeqCst) {
            black_box((0..200).map(|size| vec![1_u8; size * 97]).collect::<Vec<_>>());
            let library = unsafe { libc::dlopen(c"libresolv.so.2".as_ptr(), libc::RTLD_NOW) };
            assert_eq!(unsafe { libc::dlclose(library.as_mut().unwrap()) }, 0);
            std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).unwrap_err();
            let mut status = 0;
            match unsafe { libc::fork() } {
                0 => unsafe { libc::_exit(7) },
                child => assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child),
            }
            assert_eq!(libc::WEXITSTATUS(status), 7);
        }
    };
    let wanted = std::env::var("MAINSPRING_SOAK_SAMPLES").map_or(100, |it| it.parse().unwrap());
    let causes = observe(victim, |seen| running(seen) >= wanted, || is_over.store(true, SeqCst));
    let is_whole = |stack: &mainspring_sample::Stack| {
        stack.frames().iter().any(|frame| frame.function.contains("observe"))
    };
    let samples = |wanted| {
        causes.stacks.iter().filter(|it| is_whole(&it.0) == wanted).map(|it| it.1).sum::<u64>()
    };
    assert!(samples(true) > samples(false), "{causes:#?}");
}

/// Whether this is the test's own process. If not, it has run the test in one.
fn is_alone() -> bool {
    if std::env::var_os("MAINSPRING_TEST_CHILD").is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]).env("MAINSPRING_TEST_CHILD", "1");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    false
}

#[test]
fn the_programs_own_handler_gets_its_signals_and_no_others() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(_: libc::c_int) {
        CALLS.fetch_add(1, SeqCst);
    }
    if !is_alone() {
        return;
    }
    let install = || unsafe { libc::signal(libc::SIGURG, count as *const () as usize) };
    let spin_until = |is_enough: fn(&Observations) -> bool| {
        let is_over = AtomicBool::new(false);
        observe(|| descend(0, &is_over), is_enough, || is_over.store(true, SeqCst));
        unsafe { libc::raise(libc::SIGURG) };
    };
    install();
    spin_until(|seen| running(seen) >= 5);
    assert_eq!(CALLS.load(SeqCst), 1);
    install();
    spin_until(|seen| seen.missing.iter().any(|it| it.contains("its own handler")));
    assert_eq!(CALLS.load(SeqCst), 2);
}

#[test]
fn a_wait_for_a_core_names_the_threads_that_had_it() {
    if !is_alone() {
        return;
    }
    let core = unsafe { libc::sched_getcpu() } as usize;
    let is_over = Arc::new(AtomicBool::new(false));
    let spin_on_core = |is_over: Arc<AtomicBool>| {
        move || unsafe {
            let mut set = std::mem::zeroed();
            libc::CPU_SET(core, &mut set);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
            descend(0, &is_over);
        }
    };
    for _ in 0..4 {
        thread::Builder::new().name("hog".into()).spawn(spin_on_core(is_over.clone())).unwrap();
    }
    let is_enough = |seen: &Observations| seen.contention.len() >= ENOUGH as usize;
    let causes = observe(spin_on_core(is_over.clone()), is_enough, || is_over.store(true, SeqCst));
    assert!(causes.split.unwrap().waiting_for_core > causes.split.unwrap().running);
    assert!(causes.core_users.iter().any(|(name, _)| name == "thread hog"), "{causes:#?}");
}

// Two functions that can be left only through `rbp`, and that leave their frames as they find
// them. The size of the second's depends on where the stack was.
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
    ".globl call_saving_rbp; call_saving_rbp: .cfi_startproc",
    "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
    "call rdx; pop rbp; .cfi_def_cfa_offset 8; ret",
    ".cfi_endproc",
);

unsafe extern "C" {
    fn call_saving_rbp(first: bool, second: i32, function: extern "C" fn(bool, i32));
    fn read_in_fixed_frame(descriptor: i32, byte: &mut u8);
    fn read_in_aligned_frame(descriptor: i32, byte: &mut u8);
}

#[test]
fn a_blocked_stack_has_no_frame_of_a_call_that_has_returned() {
    #[inline(never)]
    extern "C" fn caller(is_fixed: bool, descriptor: i32) {
        let mut byte = 0;
        descend(40, &AtomicBool::new(true));
        match is_fixed {
            true => unsafe { read_in_fixed_frame(descriptor, &mut byte) },
            false => unsafe { read_in_aligned_frame(descriptor, &mut byte) },
        }
        black_box(byte);
    }
    for is_fixed in [true, false] {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let stall = || unsafe { call_saving_rbp(is_fixed, ours.as_raw_fd(), caller) };
        let causes = blocked(stall, || drop(theirs));
        let mut stacks = causes.stacks.iter().map(|(stack, _)| stack.frames());
        let frames = stacks.find(|it| it[0].function.starts_with("read_in_")).unwrap();
        assert!(frames[1].function.ends_with("caller"), "{frames:#?}");
        assert!(frames.iter().any(|it| it.function.contains("observe")), "{frames:#?}");
    }
}

#[test]
fn a_blocked_signal_is_noted_only_if_the_thread_runs_on_with_it() {
    let (sender, receiver) = mpsc::channel();
    let (is_over, early_notes) = (&AtomicBool::new(false), Cell::new(None));
    let stall = move || {
        Sampler::block_signals();
        receiver.recv().unwrap();
        descend(0, is_over);
    };
    let is_enough = |seen: &Observations| {
        if early_notes.get().is_none() {
            if seen.samples.last().is_some_and(|it| it.count >= ENOUGH) {
                early_notes.set(Some(seen.missing.len()));
                sender.send(()).unwrap();
            }
            return false;
        }
        seen.missing.iter().any(|it| it.contains("had SIGURG blocked"))
    };
    observe(stall, is_enough, || is_over.store(true, SeqCst));
    assert_eq!(early_notes.get(), Some(0));
}
