//! Drives Debian's libart, which cannot boot but whose task machinery runs.

use std::ffi::c_void;
use std::path::PathBuf;
use std::process::Command;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::thread;

use mainspring_native::{Hook, Hooks, Library};
use mainspring_vm::Task;

use crate::support::{exported, load, needed};

type Object = *mut c_void;
type Method = unsafe extern "C" fn(Object, Object);

/// The tasks that have reached the hooks of [`record_instead_of_running`].
static RAN: Mutex<Vec<Task>> = Mutex::new(Vec::new());

pub fn path() -> Option<PathBuf> {
    needed("dexdump", Command::new("dpkg").args(["--listfiles", "dexdump"]))?;
    let files = needed("libart", Command::new("dpkg").args(["--listfiles", "android-libart"]))?;
    files.lines().find(|file| file.ends_with("/libart.so.0")).map(PathBuf::from)
}

/// It is under-linked, so what it needs is loaded first.
pub fn load_libart() {
    let libart = path().unwrap();
    for name in
        ["log", "base", "backtrace", "ziparchive", "sigchain", "nativebridge", "nativeloader"]
    {
        load(&libart.with_file_name(format!("lib{name}.so.0")));
    }
    for library in ["liblz4.so.1".into(), "libz.so.1".into(), libart] {
        load(&library);
    }
}

fn class(task: Task) -> &'static str {
    match task {
        Task::Collection => "3art2gc4Heap16ConcurrentGCTask",
        Task::Trim => "3art2gc4Heap12HeapTrimTask",
        Task::Transition => "3art2gc4Heap23CollectorTransitionTask",
        _ => "3art3jit14JitCompileTask",
    }
}

fn vtable(task: Task) -> *const Method {
    // SAFETY: a vtable is an array of words.
    unsafe { exported(&format!("_ZTVN{}E", class(task))) }
}

/// What the slot of the task's `Run` holds now.
pub fn run_slot(task: Task) -> Method {
    // SAFETY: `Run` is word 4 of 6.
    unsafe { vtable(task).add(4).read_volatile() }
}

/// Calls `Run` through its slot, once [`record_instead_of_running`] has made that harmless.
pub fn run_here(task: Task) {
    // SAFETY: none of the hooks looks at the arguments.
    unsafe { run_slot(task)(null_mut(), null_mut()) }
}

/// Puts hooks beneath the gate that stand for the originals, which need a runtime that has booted.
pub fn record_instead_of_running() {
    let library = Library::find("libart.so").unwrap();
    macro_rules! recorders {
        ($($task:ident)*) => {[$({
            static HOOK: Hook<Method> = Hook::new(record);
            unsafe extern "C" fn record(_: Object, _: Object) {
                RAN.lock().unwrap().push(Task::$task);
            }
            let run = library.file().find(&format!("_ZN{}3RunEPNS_6ThreadE", class(Task::$task)));
            HOOK.at(&library, library.file().slot(&run.unwrap(), None).unwrap())
        }),*]};
    }
    let patches = recorders!(Collection Trim Transition Compilation);
    // SAFETY: each slot is that of a `Run(Thread*)`.
    unsafe { Hooks::install(patches) }.unwrap().detach();
}

pub fn ran() -> Vec<Task> {
    RAN.lock().unwrap().clone()
}

fn zeroes(size: usize) -> *mut u8 {
    // SAFETY: any size may be asked for.
    unsafe { libc::calloc(1, size).cast() }
}

/// ART's own `TaskProcessor`, with a thread that stands for HeapTaskDaemon. Both are left to the
/// end of the process.
#[derive(Clone, Copy)]
pub struct Daemon {
    processor: usize,
}

impl Daemon {
    pub fn start() -> Self {
        let daemon = Self { processor: zeroes(1024).expose_provenance() };
        daemon.call("C1Ev", null_mut());
        daemon.call("5StartEPNS_6ThreadE", null_mut());
        thread::spawn(move || daemon.call("11RunAllTasksEPNS_6ThreadE", null_mut()));
        daemon
    }

    /// Queues a heap task that is due at once. ART frees it.
    pub fn add(self, task: Task) {
        let object = zeroes(32).cast::<*const Method>();
        // SAFETY: an object begins with the address of word 2 of its vtable.
        unsafe { object.write(vtable(task).add(2)) };
        self.call("7AddTaskEPNS_6ThreadEPNS0_8HeapTaskE", object.cast());
    }

    fn call(self, method: &str, task: Object) {
        type Any = unsafe extern "C" fn(Object, Object, Object);
        let this = std::ptr::with_exposed_provenance_mut(self.processor);
        // SAFETY: these methods accept a null `Thread*`, and ignore arguments beyond their own.
        unsafe {
            exported::<Any>(&format!("_ZN3art2gc13TaskProcessor{method}"))(this, null_mut(), task)
        }
    }
}
