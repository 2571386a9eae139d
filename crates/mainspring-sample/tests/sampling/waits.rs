//! What a thread waits for.

use std::hint::black_box;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::{fs, thread};

use mainspring_sample::Observations;

use crate::{ENOUGH, blocked, descend, functions, is_alone, observe};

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
}

#[test]
fn a_unix_socket_is_named_by_its_servers_path() {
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
fn a_joined_thread_has_the_name_that_it_took_after_the_wait_began() {
    let (sender, receiver) = mpsc::channel();
    let joined = thread::spawn(move || {
        for () in receiver {
            unsafe { libc::pthread_setname_np(libc::pthread_self(), c"renamed".as_ptr()) };
        }
    });
    let sender = Mutex::new(Some(sender));
    let is_enough = |seen: &Observations| {
        let wait = seen.samples.last().and_then(|it| Some(it.wait.as_ref()?.to_string()));
        if wait.as_ref().is_some_and(|it| it.ends_with(" to end")) {
            sender.lock().unwrap().iter().for_each(|it| it.send(()).unwrap());
        }
        seen.samples.iter().flat_map(|it| &it.wait).any(|it| it.to_string().contains("renamed"))
    };
    let causes = observe(|| joined.join().unwrap(), is_enough, || *sender.lock().unwrap() = None);
    assert_eq!(causes.blocked_on.unwrap(), "waiting for thread renamed to end");
}

#[test]
fn a_count_that_equals_a_threads_id_is_no_join() {
    let count = AtomicU32::new(std::process::id());
    let futex = |operation: i32, value: u32| unsafe {
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        libc::syscall(libc::SYS_futex, count.as_ptr(), operation, value, 0_usize);
    };
    let causes =
        blocked(|| futex(libc::FUTEX_WAIT, count.load(SeqCst)), || futex(libc::FUTEX_WAKE, 1));
    assert!(!causes.blocked_on.as_ref().unwrap().ends_with(" to end"), "{causes:#?}");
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
