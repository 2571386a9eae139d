//! The functions that go into the runtime's slots.

use std::ffi::{c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::panic::{RefUnwindSafe, catch_unwind};
use std::ptr;

use mainspring_native::{Error, Hook, Hooks, Library, Patch, Slot};

use super::art;
use super::session::{self, ActiveTask};
use crate::profile::Site;

type Object = *mut c_void;

/// Hooks each site. The slots must be those that the probe found for them in `library`.
pub(super) fn install(library: &Library, slots: &[(Site, Slot)]) -> Result<Hooks, Error> {
    // A JVM unloads a library with its class loader, perhaps while one of its threads has yet to
    // return through a removed hook.
    keep_loaded(keep_loaded as *const c_void);
    // An embedder may close the runtime before the hooks are dropped. An Android app can neither
    // open nor close it.
    if let (false, Some((_, slot))) = (cfg!(target_os = "android"), slots.first()) {
        keep_loaded(ptr::without_provenance(library.bias().wrapping_add(slot.address() as usize)));
    }
    let patches = slots.iter().map(|&(site, slot)| patch(site, library, slot));
    // SAFETY: each slot holds a method whose mangled name spells the parameters that `patch` gives
    // its site, and all of them return nothing. The hooks may run on any thread. Nothing unwinds
    // through them, as neither runtime uses C++ exceptions or cancels threads. Both ends stay loaded.
    unsafe { Hooks::install(patches) }
}

fn patch(site: Site, library: &Library, slot: Slot) -> Patch {
    /// A hook of its own for `$site`, whose method takes these parameters after `this`.
    /// `$is_exiting` is asked while the task waits.
    macro_rules! hook {
        ($site:ident($($name:ident: $type:ty),*), $is_exiting:expr) => {{
            static HOOK: Hook<unsafe extern "C" fn(Object $(, $type)*)> = Hook::new(replacement);
            unsafe extern "C" fn replacement(this: Object $(, $name: $type)*) {
                // Under another library's hook, a removed one can stay in the chain.
                let _active = HOOK.is_installed().then(|| enter(Site::$site, &|| $is_exiting));
                // SAFETY: this is the call that the runtime made, with the same arguments.
                unsafe { HOOK.next()(this $(, $name)*) }
            }
            HOOK.at(library, slot)
        }};
    }
    macro_rules! art_hook {
        ($site:ident) => {
            // SAFETY: this is inside `Run`, and that is its argument.
            hook!($site(thread: Object), unsafe { art::is_shutting_down(thread) })
        };
    }
    /// HotSpot's exit is announced by the hook of `G1Stop`.
    macro_rules! hotspot_hook {
        ($site:ident($($parameters:tt)*)) => { hook!($site($($parameters)*), false) };
    }
    match site {
        Site::ArtCollection => art_hook!(ArtCollection),
        Site::ArtTrim => art_hook!(ArtTrim),
        Site::ArtTransition => art_hook!(ArtTransition),
        Site::ArtJit => art_hook!(ArtJit),
        Site::G1Marking => hotspot_hook!(G1Marking(worker: c_uint)),
        Site::G1Rebuilding => hotspot_hook!(G1Rebuilding(worker: c_uint)),
        Site::G1Stop => hotspot_hook!(G1Stop()),
        Site::C1 => {
            hotspot_hook!(C1(env: Object, method: Object, at: c_int, keep: bool, rules: Object))
        }
        Site::C2 => {
            hotspot_hook!(C2(env: Object, method: Object, at: c_int, keep: bool, rules: Object))
        }
    }
}

/// What comes before the original. That runs even if this panics, as somebody's waker might.
fn enter(site: Site, is_exiting: &(dyn Fn() -> bool + RefUnwindSafe)) -> Option<ActiveTask> {
    let entered = catch_unwind(|| match site.task() {
        Some(task) => session::wait(task, is_exiting),
        None => {
            session::release_all();
            None
        }
    });
    entered.ok()?
}

/// Keeps the library at `address` in memory for good.
fn keep_loaded(address: *const c_void) {
    let mut object = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` fills `object` if it succeeds, with a name that lasts as long as the library.
    // `RTLD_NOLOAD` runs no initializer. It may fail for a program, which is never unloaded anyway.
    unsafe {
        if libc::dladdr(address, object.as_mut_ptr()) != 0 {
            libc::dlopen(object.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        }
    }
}
