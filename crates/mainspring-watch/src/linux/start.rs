//! Forking the watcher, and becoming the program.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{self, Command};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mainspring_sample::Sampler;
use rustix::process::{Resource, Rlimit, WaitOptions, child_subreaper, getrlimit, setrlimit, wait};

use super::procfs::Status;
use super::ptrace::{Tracee, release_standard_error};
use super::watcher::Watcher;

/// Before `main`, Rust ignores `SIGPIPE` and opens the standard descriptors that are closed. So
/// what this process inherited is noted even earlier.
static INHERITED_IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);
static INHERITED_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_inherited() {
        for (descriptor, is_closed) in (0..).zip(&INHERITED_CLOSED) {
            // SAFETY: the call takes no pointer, and changes nothing.
            is_closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0, Relaxed);
        }
        // SAFETY: the call only writes to `action`, for which zeroes are valid.
        let handler = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, null(), &mut action);
            action.sa_sigaction
        };
        INHERITED_IGNORED_SIGPIPE.store(handler == libc::SIG_IGN, Relaxed);
    }
    note_inherited
};

/// Forks a process that traces this one, runs `watch` and exits. Call [`exec`] next.
///
/// That process has a session of its own, so no signal that is meant for the program reaches it. No
/// `wait` in the program finds it. In it, every descriptor that the program
/// will inherit is open on `/dev/null`, except standard error. Those with `FD_CLOEXEC` stay.
///
/// # Errors
/// If this process has other threads, or tracing is refused.
pub fn start_watcher(watch: impl FnOnce(Watcher)) -> io::Result<()> {
    let program = Tracee(process::id());
    if !fs::read_link("/proc/self").is_ok_and(|it| it.as_os_str() == &*program.0.to_string()) {
        return Err(io::Error::other("/proc is missing, or is that of another pid namespace"));
    }
    if Status::of(program.0).field("Threads") != Some("1") {
        return Err(io::Error::other("this process has other threads"));
    }
    let (mut to_watcher, mut to_program) = UnixStream::pair()?;
    let adopts_orphans = program.0 == 1 || child_subreaper().is_ok_and(|it| it.is_some());
    // A child that sends no signal at its end is hidden from a plain `wait`. An orphan is not, so
    // this one stays as the watcher's parent if the program would adopt the watcher.
    // SAFETY: the process has one thread, so a child may do all that its parent may. The C library
    // has the wrong thread id in it, but it only forks, which mends that, and waits.
    match unsafe { libc::syscall(libc::SYS_clone, 0_usize, 0_usize, 0_usize, 0_usize, 0_usize) } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {
            drop(to_watcher);
            Sampler::block_signals();
            let is_released = release_inherited_descriptors().is_ok();
            // SAFETY: as above, and `setsid` takes no arguments.
            if is_released && unsafe { libc::setsid() > 0 && libc::fork() == 0 } {
                let attached = attach(program, &mut to_program);
                drop(to_program);
                if attached.is_ok() {
                    _ = catch_unwind(AssertUnwindSafe(|| watch(Watcher::new(program))));
                }
            } else if adopts_orphans {
                drop((to_program, watch));
                release_standard_error();
                _ = wait(WaitOptions::empty());
            }
            // SAFETY: it takes no pointer. The exit handlers are the parent's to run.
            unsafe { libc::_exit(0) }
        }
        _ if adopts_orphans => {}
        // SAFETY: no status is asked for.
        child => _ = unsafe { libc::waitpid(child as _, null_mut(), libc::__WALL) },
    }
    drop(to_program);
    let watcher = receive(&mut to_watcher)?;
    // Yama lets only an ancestor trace, unless it is told otherwise. Without Yama this fails.
    // SAFETY: the call takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, watcher as libc::c_ulong, 0, 0, 0) };
    send(&mut to_watcher, 0)?;
    match receive(&mut to_watcher)? {
        0 => Ok(()),
        code => Err(explain_refusal(io::Error::from_raw_os_error(code))),
    }
}

/// Runs the program in place of this process, and returns only if it cannot.
pub fn exec(command: &mut Command) -> io::Error {
    if INHERITED_IGNORED_SIGPIPE.load(Relaxed) {
        // SAFETY: `signal` may be called at any time, and is given no handler.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                Ok(())
            })
        };
    }
    for (descriptor, _) in (0..).zip(&INHERITED_CLOSED).filter(|(_, it)| it.load(Relaxed)) {
        // SAFETY: the call takes no pointer, and the descriptor stays open in this program.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    command.exec()
}

fn attach(program: Tracee, to_program: &mut UnixStream) -> io::Result<()> {
    // SAFETY: the calls are given no handler, and a string that ends in NUL.
    unsafe {
        // If it were ignored, no stop would send it.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::prctl(libc::PR_SET_NAME, c"mainspring".as_ptr(), 0, 0, 0);
    }
    // It keeps some files open for each process of a script.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    send(to_program, process::id().cast_signed())?;
    receive(to_program)?;
    let seized = program.seize();
    send(to_program, seized.as_ref().err().and_then(io::Error::raw_os_error).unwrap_or(0))?;
    seized
}

/// Otherwise a pipe that the program closes would stay open.
fn release_inherited_descriptors() -> io::Result<()> {
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    let open = fs::read_dir("/proc/self/fd")?.flatten();
    let open: Vec<i32> = open.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&it| it != libc::STDERR_FILENO) {
        // SAFETY: the descriptor stays open for whoever owns it. Rust opens its own with a flag.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::dup2(nothing.as_raw_fd(), descriptor);
            }
        }
    }
    Ok(())
}

fn explain_refusal(error: io::Error) -> io::Error {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let cause = match (Status::of(process::id()).field("TracerPid"), scope.trim()) {
        (Some(tracer), _) if tracer != "0" => format!("process {tracer} is tracing it already"),
        (_, scope @ ("2" | "3")) => format!("kernel.yama.ptrace_scope is {scope}"),
        _ => format!("{error}, perhaps by a container or a security policy"),
    };
    io::Error::new(error.kind(), format!("ptrace was refused: {cause}"))
}

fn send(stream: &mut UnixStream, number: i32) -> io::Result<()> {
    stream.write_all(&number.to_ne_bytes())
}

fn receive(stream: &mut UnixStream) -> io::Result<i32> {
    let mut bytes = [0; 4];
    stream.read_exact(&mut bytes).map_err(|_| io::Error::other("the watcher could not start"))?;
    Ok(i32::from_ne_bytes(bytes))
}
