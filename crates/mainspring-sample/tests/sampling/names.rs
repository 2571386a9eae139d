//! From an address to its functions and lines.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::CString;
use std::fs;
use std::process::Command;

use mainspring_sample::{Registers, Sampler, Stack};

/// `locate` returns the address of its call, which is two inlined functions deep.
const SOURCE: &str = "
#define INLINE static inline __attribute__((always_inline))
__attribute__((noipa)) static char *here(void) { return __builtin_return_address(0); }
INLINE char *inner(void) { return here() - 1; }
INLINE char *outer(void) { return inner(); }
char *locate(void) { return outer(); }
";

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static ALLOCATED: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let (now, most) = ALLOCATED.get();
    ALLOCATED.set((now + bytes, most.max(now + bytes)));
}

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        unsafe { System.dealloc(block, layout) }
    }
}

fn stack_at(address: usize) -> Stack {
    let registers = Registers { pc: address as u64, sp: 0, fp: Some(0), lr: None };
    Sampler::of_this_thread().unwrap().stack_at(registers)
}

#[test]
fn naming_takes_little_from_the_allocator_which_would_keep_it() {
    let functions = [stack_at as *const (), std::process::abort as *const ()];
    let stacks = functions.map(|it| stack_at(it.addr()));
    ALLOCATED.set((0, 0));
    Stack::resolve(&stacks);
    let (_, most) = ALLOCATED.get();
    assert!(stacks.iter().all(|it| it.frames()[0].line.is_some()), "{stacks:#?}");
    assert!(most < 512 << 10, "{most} bytes");
}

#[test]
fn each_form_of_debug_information_gives_inlined_functions_and_lines() {
    let builds = [
        "cc $FLAGS -gdwarf-4",
        "cc $FLAGS -gdwarf-5",
        "cc $FLAGS -flto",
        "cc $FLAGS -gz=zlib",
        "cc $FLAGS -Wl,--compress-debug-sections=zstd",
        "cc $FLAGS -gdwarf-5 -gsplit-dwarf",
        "cc $FLAGS -gdwarf-4 -gsplit-dwarf && dwp -o a.so.dwp *.dwo && rm *.dwo",
    ];
    for build in builds {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("a.c"), SOURCE).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", build]).env("FLAGS", "-g -O2 -shared -fPIC -o a.so a.c");
        assert!(shell.current_dir(&home).status().unwrap().success(), "{build}");

        let path = CString::new(home.path().join("a.so").to_str().unwrap()).unwrap();
        let locate: extern "C" fn() -> usize = unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            std::mem::transmute(libc::dlsym(library, c"locate".as_ptr()).as_mut().unwrap())
        };
        let stack = stack_at(locate());
        let found: Vec<_> = stack.frames().iter().map(ToString::to_string).collect();
        let file = home.path().canonicalize().unwrap().join("a.c");
        let expected = [("inner", 4), ("outer", 5), ("locate", 6)]
            .map(|(function, line)| format!("{function} ({}:{line})", file.display()));
        assert_eq!(found, expected, "{build}");
    }
}
