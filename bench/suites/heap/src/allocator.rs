//! The system's allocator, which a workload can replace or wrap without taxing the others.

#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::CStr;
use std::sync::LazyLock;

use mainspring_heap::PacedAllocator;
use mimalloc::MiMalloc;

/// A run uses mimalloc if the first of these is in its environment, and the wrapper if the second is.
pub const MIMALLOC: &CStr = c"BENCH_MIMALLOC";
pub const PACED: &CStr = c"BENCH_PACED";

// The first allocation decides, so every block goes back to the allocator that it came from.
static IS_MIMALLOC: LazyLock<bool> = LazyLock::new(|| is_set(MIMALLOC));
static IS_PACED: LazyLock<bool> = LazyLock::new(|| is_set(PACED));

fn is_set(name: &CStr) -> bool {
    // SAFETY: it is a C string, and nothing changes the environment. std's `var` would allocate.
    !unsafe { libc::getenv(name.as_ptr()) }.is_null()
}

static WRAPPER: PacedAllocator<Inner> = PacedAllocator::new(Inner);

#[global_allocator]
static ALLOCATOR: Outer = Outer;

struct Outer;
struct Inner;

macro_rules! choose {
    ($type:ty: if $flag:ident { $yes:expr } else { $no:expr }) => {
        // SAFETY: all calls of a process go to the same allocator.
        unsafe impl GlobalAlloc for $type {
            choose! {
                $flag, $yes, $no,
                alloc(layout: Layout) -> *mut u8;
                alloc_zeroed(layout: Layout) -> *mut u8;
                realloc(block: *mut u8, layout: Layout, size: usize) -> *mut u8;
                dealloc(block: *mut u8, layout: Layout) -> ();
            }
        }
    };
    ($flag:ident, $yes:expr, $no:expr, $($method:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[inline]
        unsafe fn $method(&self, $($arg: $type),*) -> $result {
            // SAFETY: the caller's promises are passed on.
            unsafe { if *$flag { $yes.$method($($arg),*) } else { $no.$method($($arg),*) } }
        }
    )*};
}

choose!(Outer: if IS_PACED { WRAPPER } else { Inner });
choose!(Inner: if IS_MIMALLOC { MiMalloc } else { System });
