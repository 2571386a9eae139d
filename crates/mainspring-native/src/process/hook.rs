//! Typed hooks, and the guard that keeps a set of them installed.

#![expect(unsafe_code)]

use std::ffi::c_void;
use std::{fmt, mem};

use super::chain::{self, Layer, Link};
use super::loader::exclusively;
use super::maps::Maps;
use crate::{Error, Library, Slot};

/// A replacement for a virtual method, and its way to the function that it replaced.
///
/// It lives in a `static`, so a thread that enters the replacement just as the hook comes off
/// meets no freed memory. For that thread's sake, a hook belongs for ever to the first slot that
/// it is installed in. It may be removed and installed there any number of times.
///
/// ```
/// use mainspring_native::{Error, Hook, Hooks, Library};
/// use std::ffi::c_void;
///
/// /// `virtual int Task::run(int)`, with `this` first.
/// type Run = unsafe extern "C" fn(*mut c_void, i32) -> i32;
///
/// static RUN: Hook<Run> = Hook::new(logged_run);
///
/// unsafe extern "C" fn logged_run(this: *mut c_void, steps: i32) -> i32 {
///     eprintln!("running {steps} steps");
///     // SAFETY: These are the arguments that the method was called with.
///     unsafe { RUN.next()(this, steps) }
/// }
///
/// fn log_runs() -> Result<Hooks, Error> {
///     let library = Library::find("libtasks.so")?;
///     let file = library.file();
///     let slot = file.slot(&file.find("_ZN4Task3runEi")?, file.find("_ZTV4Task").ok().as_ref())?;
///     // SAFETY: `Run` is the method's signature, and the library is never unloaded.
///     unsafe { Hooks::install([RUN.at(&library, slot)]) }
/// }
///
/// assert!(matches!(log_runs(), Err(Error::NotLoaded { .. })));
/// ```
pub struct Hook<F> {
    replacement: F,
    link: Link,
}

impl<F: Function> Hook<F> {
    /// A hook that is not yet installed.
    pub const fn new(replacement: F) -> Self {
        Self { replacement, link: Link::new() }
    }

    /// The function beneath this hook: an earlier hook, or the original method.
    ///
    /// It costs one atomic load, and still leads to the original once the hook is removed.
    ///
    /// # Panics
    ///
    /// If the hook has never been installed.
    #[inline]
    #[track_caller]
    pub fn next(&self) -> F {
        let next = self.link.next();
        assert!(!next.is_null(), "the hook has never been installed");
        // SAFETY: It came from the slot, which the installer promised to hold an `F`.
        unsafe { F::from_address(next) }
    }

    /// Whether a [`Hooks`] has it installed.
    ///
    /// The replacement can be called when this is false: by a thread that had just read the slot,
    /// or for as long as the hook cannot be taken out, as [`Hooks`] describes.
    #[inline]
    pub fn is_installed(&self) -> bool {
        self.link.is_installed()
    }

    /// Pairs the hook with a slot of `library`, for [`Hooks::install`].
    pub fn at(&'static self, library: &Library, slot: Slot) -> Patch {
        Patch(Layer {
            slot: library.in_memory(slot.address()),
            replacement: self.replacement.address().expose_provenance(),
            link: &self.link,
        })
    }
}

impl<F: Function> fmt::Debug for Hook<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hook")
            .field("replacement", &self.replacement.address())
            .field("is_installed", &self.is_installed())
            .finish_non_exhaustive()
    }
}

/// A [`Hook`] of any signature, and the slot that it is meant for.
#[derive(Debug)]
#[must_use = "it does nothing until it is passed to `Hooks::install`"]
pub struct Patch(Layer);

/// Keeps a set of [`Hook`]s installed, and removes them when it is dropped.
///
/// Hooks of one slot stack: the last to be installed is called first. Sets may be dropped in any
/// order, while other threads call through the slots.
///
/// A hook cannot be taken out if other code has since hooked the slot and kept its address, or if
/// `mprotect` refuses. It then stays in the chain, with [`Hook::is_installed`] false, and another
/// try is made whenever a hook of that slot comes or goes.
#[derive(Debug)]
#[must_use = "dropping it removes the hooks"]
pub struct Hooks(Vec<Layer>);

impl Hooks {
    /// Installs all of `patches`, or none.
    ///
    /// Every page is made writable before any slot changes, and gets its protection back after.
    /// Each slot is swapped atomically, but one after another. Calls that the compiler has made
    /// direct do not pass through a slot, and are not hooked.
    ///
    /// # Errors
    ///
    /// [`Error::Protect`], [`Error::BadSlot`], [`Error::HookInUse`], or [`Error::Io`] if
    /// `/proc/self/maps` cannot be read.
    ///
    /// # Safety
    ///
    /// For each patch:
    ///
    /// - The slot is one of that library's file, and the hook's type is the method's signature.
    /// - The replacement does what the method's callers rely on, on any thread that may call it.
    ///   No other hook of the slot has the same replacement.
    /// - The library stays loaded until the hooks are dropped, and the code of the replacement for
    ///   as long as the library does.
    /// - No other code changes the protection of the slot's page during this call or the drop.
    ///   Other copies of this crate in the process take turns with this one, except on musl.
    pub unsafe fn install(patches: impl IntoIterator<Item = Patch>) -> Result<Self, Error> {
        let layers: Vec<Layer> = patches.into_iter().map(|Patch(layer)| layer).collect();
        // This takes milliseconds in an app, and a `dlopen` on its main thread waits for the lock.
        let maps = Maps::read()?;
        // SAFETY: The caller makes the same promises.
        exclusively(|| unsafe { chain::install(&layers, &maps) })?;
        Ok(Self(layers))
    }

    /// Leaves the hooks installed for the life of the process.
    pub fn detach(mut self) {
        self.0.clear();
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            let maps = Maps::read().ok();
            // SAFETY: `install` installed them, and its caller's promises last until now.
            exclusively(|| unsafe { chain::remove(&self.0, maps.as_ref()) });
        }
    }
}

/// The signature of a virtual method: an `unsafe extern "C" fn` of `this` and up to 11 arguments.
///
/// Use `extern "C-unwind"` for a method that may throw. Take pointers rather than references.
pub trait Function: sealed::Pointer {}

mod sealed {
    use std::ffi::c_void;

    pub trait Pointer: Copy + Send + Sync + 'static {
        fn address(self) -> *mut c_void;

        /// # Safety
        ///
        /// `address` must be that of a function of this type.
        unsafe fn from_address(address: *mut c_void) -> Self;
    }
}

macro_rules! functions {
    () => {};
    ($first:ident $($rest:ident)*) => {
        functions!("C": $first $($rest)*);
        functions!("C-unwind": $first $($rest)*);
        functions!($($rest)*);
    };
    ($abi:literal: $($argument:ident)*) => {
        impl<R: 'static, $($argument: 'static),*> Function for unsafe extern $abi fn($($argument),*) -> R {}

        impl<R: 'static, $($argument: 'static),*> sealed::Pointer for unsafe extern $abi fn($($argument),*) -> R {
            fn address(self) -> *mut c_void {
                self as *mut c_void
            }

            unsafe fn from_address(address: *mut c_void) -> Self {
                // SAFETY: The caller vouches for it.
                unsafe { mem::transmute::<*mut c_void, Self>(address) }
            }
        }
    };
}

functions!(A B C D E F G H I J K L);
