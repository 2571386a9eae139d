//! Hooks in the vtables of loaded fixtures.

use std::ffi::c_void;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Barrier, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{env, slice, thread};

use mainspring_native::{Error, Hook, Hooks, Patch, Slot};

use crate::fixture::Workshop;
use crate::loaded::{Loaded, Method};

/// A new hook, which appends a digit to the result of what is beneath it.
macro_rules! appending {
    ($digit:literal) => {{
        static HOOK: Hook<Method> = Hook::new(replacement);
        unsafe extern "C" fn replacement(this: *mut c_void, argument: i32) -> i32 {
            // SAFETY: These are the arguments that the method was called with.
            unsafe { HOOK.next()(this, argument) }.saturating_mul(10).saturating_add($digit)
        }
        &HOOK
    }};
}

fn try_install<const N: usize>(patches: [Patch; N]) -> Result<Hooks, Error> {
    // SAFETY: Every method of the fixture is a `Method`, and each test has its own copy for ever.
    unsafe { Hooks::install(patches) }
}

fn install(hook: &'static Hook<Method>, loaded: &Loaded, slot: Slot) -> Hooks {
    try_install([hook.at(&loaded.library, slot)]).unwrap()
}

/// The fixture, the slot of `Collect::run`, and a call through it that gives 1001.
fn collect(flags: &[&str]) -> Option<(Loaded, Slot, impl Fn() -> i32 + Copy + use<>)> {
    let loaded = Loaded::tasks(flags)?;
    let (slot, run) = (loaded.slot("demo::Collect::run", None), loaded.caller("run_collect"));
    Some((loaded, slot, move || run(1)))
}

#[test]
fn a_hook_calls_the_original_until_it_is_dropped() {
    let Some((loaded, slot, run)) = collect(&[]) else { return };
    let (hook, original) = (appending!(7), loaded.content(slot));
    for _again in 0..2 {
        let hooks = install(hook, &loaded, slot);
        assert_eq!((run(), hook.is_installed()), (10017, true));
        assert_eq!(loaded.slot("demo::Collect::run", None), slot, "a hooked slot is still found");
        assert_eq!(loaded.protection(slot), "r--");
        drop(hooks);
        assert_eq!((run(), hook.is_installed(), loaded.content(slot)), (1001, false, original));
        assert_eq!(loaded.protection(slot), "r--");
    }
    install(hook, &loaded, slot).detach();
    assert_eq!((run(), hook.is_installed()), (10017, true));
}

#[test]
fn a_stripped_library_away_from_its_own_address_is_hooked() {
    let Some(workshop) = Workshop::for_target(&format!("{}-linux-gnu", env::consts::ARCH)) else {
        return;
    };
    let [_, loaded] = ["first.so", "second.so"]
        .map(|name| Loaded::new(&workshop.android_tasks(name, &["-Wl,--image-base=0x50000000"])));
    assert_ne!(loaded.library.bias(), 0);
    let _hooks = install(appending!(7), &loaded, loaded.slot("demo::Collect::run", None));
    assert_eq!(loaded.caller("run_collect")(1), 10017);
}

#[test]
fn only_the_chosen_class_and_base_are_hooked() {
    let Some(loaded) = Loaded::tasks(&[]) else { return };
    let thunk = loaded.slot("non-virtual thunk to demo::Both::notify(int)", Some("demo::Both"));
    let inherited = loaded.slot("demo::Task::finish", Some("demo::Both"));
    let patches =
        [appending!(1).at(&loaded.library, thunk), appending!(2).at(&loaded.library, inherited)];
    let _hooks = try_install(patches).unwrap();
    assert_eq!(loaded.caller("notify_both")(6), 421, "`this` reaches the right member");
    assert_eq!(loaded.caller("finish_both")(-5), 52);
    assert_eq!(loaded.caller("finish_collect")(-5), 5);
    assert_eq!(loaded.caller("run_both")(1), 2001);
}

#[test]
fn hooks_stack_and_come_off_in_any_order() {
    let Some((loaded, slot, run)) = collect(&[]) else { return };
    let (hooks, original) = ([appending!(0), appending!(1), appending!(2)], loaded.content(slot));
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut guards = hooks.map(|hook| Some(install(hook, &loaded, slot)));
        let mut expected = "1001|012".to_owned();
        for leaving in order {
            assert_eq!(run().to_string(), expected.replace('|', ""));
            guards[leaving] = None;
            expected.remove(expected.rfind(&leaving.to_string()).unwrap());
        }
        assert_eq!((run(), loaded.content(slot)), (1001, original));
    }
}

#[test]
fn a_caller_that_is_inside_removed_hooks_reaches_the_original() {
    static HOOK: Hook<Method> = Hook::new(pausing);
    static PAUSE: Barrier = Barrier::new(2);
    unsafe extern "C" fn pausing(this: *mut c_void, argument: i32) -> i32 {
        PAUSE.wait();
        PAUSE.wait();
        // SAFETY: These are the arguments that the method was called with.
        unsafe { HOOK.next()(this, argument) }
    }
    let Some((loaded, slot, run)) = collect(&[]) else { return };
    let (beneath, above) = (install(appending!(7), &loaded, slot), install(&HOOK, &loaded, slot));
    let caller = thread::spawn(run);
    PAUSE.wait();
    drop((above, beneath));
    assert_eq!(run(), 1001);
    PAUSE.wait();
    assert_eq!(caller.join().unwrap(), 10017);
}

#[test]
fn hooks_come_and_go_while_threads_call_through_the_slot() {
    let Some((loaded, slot, run)) = collect(&[]) else { return };
    let original = loaded.content(slot);
    let (is_done, hooked_calls) = (AtomicBool::new(false), AtomicU32::new(0));
    let call = || {
        while !is_done.load(SeqCst) {
            // A slow caller may meet a hook that has moved again, so digits can repeat.
            let result = run();
            assert!(result == i32::MAX || result.to_string().starts_with("1001"), "{result}");
            hooked_calls.fetch_add((result != 1001).into(), SeqCst);
        }
    };
    let churn = |seed, hooks: [&'static Hook<Method>; 2], library| {
        let (mut random, mut guards) = (fastrand::Rng::with_seed(seed), [None, None]);
        for _ in 0..300 {
            let which = random.usize(..2);
            if guards[which].take().is_none() {
                guards[which] = Some(try_install([hooks[which].at(library, slot)]).unwrap());
            }
        }
    };
    thread::scope(|scope| {
        let callers = [scope.spawn(call), scope.spawn(call)];
        let first = install(appending!(9), &loaded, slot);
        while hooked_calls.load(SeqCst) == 0 && !callers[0].is_finished() {
            thread::yield_now();
        }
        let library = &loaded.library;
        let churners = [(1, [appending!(2), appending!(3)]), (2, [appending!(4), appending!(5)])]
            .map(|(seed, hooks)| scope.spawn(move || churn(seed, hooks, library)));
        drop(first);
        let outcomes = churners.map(|churner| churner.join());
        is_done.store(true, SeqCst);
        assert!(outcomes.iter().all(Result::is_ok));
    });
    assert_eq!((loaded.content(slot), &*loaded.protection(slot)), (original, "r--"));
}

#[test]
fn another_copy_of_this_crate_may_patch_the_same_page_at_the_same_time() {
    /// What each copy does, under the one lock that they share.
    unsafe extern "C" fn patch(_: *mut libc::dl_phdr_info, _: usize, slot: *mut c_void) -> i32 {
        // SAFETY: The slot's page is read-only data, and the slot keeps its value.
        unsafe {
            let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let page = slot.map_addr(|at| at - at % size);
            libc::mprotect(page, size, libc::PROT_READ | libc::PROT_WRITE);
            thread::yield_now();
            AtomicUsize::from_ptr(slot.cast()).fetch_add(0, SeqCst);
            libc::mprotect(page, size, libc::PROT_READ);
        }
        1
    }
    let Some((loaded, slot, run)) = collect(&[]) else { return };
    let (hook, library) = (appending!(7), &loaded.library);
    thread::scope(|scope| {
        let churn = move || (0..200).for_each(|_| drop(try_install([hook.at(library, slot)])));
        let churner = scope.spawn(churn);
        while !churner.is_finished() {
            // SAFETY: The callback takes its argument for the slot that it is.
            unsafe { libc::dl_iterate_phdr(Some(patch), loaded.pointer_to(slot).cast()) };
            thread::yield_now();
        }
    });
    assert_eq!((run(), &*loaded.protection(slot)), (1001, "r--"));
}

/// An app's `dlopen` waits for that lock, and its maps take milliseconds to read.
#[test]
fn the_maps_are_read_without_the_linkers_lock() {
    unsafe extern "C" fn run(_: *mut libc::dl_phdr_info, _: usize, work: *mut c_void) -> i32 {
        // SAFETY: This is the pointer that is passed below.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() };
        1
    }
    let Some((loaded, slot, _)) = collect(&[]) else { return };
    let (patch, start) = (appending!(7).at(&loaded.library, slot), Barrier::new(2));
    let (sender, counters) = mpsc::channel();
    let mut has_read = false;
    thread::scope(|scope| {
        scope.spawn(|| {
            sender.send(fs::canonicalize("/proc/thread-self").unwrap().join("io")).unwrap();
            start.wait();
            try_install([patch]).unwrap().detach();
        });
        let counters = counters.recv().unwrap();
        let bytes_read = || fs::read_to_string(&counters).unwrap().lines().next().map(String::from);
        let (before, deadline) = (bytes_read(), Instant::now() + Duration::from_secs(60));
        let mut while_locked: &mut dyn FnMut() = &mut || {
            start.wait();
            while !has_read && Instant::now() < deadline {
                thread::yield_now();
                has_read = bytes_read() != before;
            }
        };
        // SAFETY: The callback takes its argument for what it is.
        unsafe { libc::dl_iterate_phdr(Some(run), (&raw mut while_locked).cast()) };
    });
    assert!(has_read);
}

#[test]
fn a_page_that_other_code_has_left_writable_stays_so() {
    let Some((loaded, slot, run)) = collect(&[]) else { return };
    // SAFETY: No access is taken away.
    unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = loaded.pointer_to(slot).cast::<c_void>().map_addr(|at| at - at % size);
        libc::mprotect(page, size, libc::PROT_READ | libc::PROT_WRITE);
    }
    let _hooks = install(appending!(7), &loaded, slot);
    assert_eq!((run(), &*loaded.protection(slot)), (10017, "rw-"));
}

/// Swaps the slot's page for a copy that `mprotect` will not make writable.
fn seal(loaded: &Loaded, slot: Slot) {
    let workshop = Workshop::native().unwrap();
    // SAFETY: The page is readable, and is replaced by the same bytes with the same protection.
    unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = loaded.pointer_to(slot).cast::<u8>().map_addr(|at| at - at % size);
        let copy = File::open(workshop.write("page", slice::from_raw_parts(page, size))).unwrap();
        let flags = libc::MAP_SHARED | libc::MAP_FIXED;
        let mapped = libc::mmap(page.cast(), size, libc::PROT_READ, flags, copy.as_raw_fd(), 0);
        assert_eq!(mapped, page.cast());
    }
}

#[test]
fn a_refused_mprotect_installs_none_of_the_set() {
    let (Some((open, slot, run)), Some((sealed, ..))) = (collect(&[]), collect(&[])) else {
        return;
    };
    seal(&sealed, slot);
    let first = appending!(1);
    let refused =
        try_install([first.at(&open.library, slot), appending!(2).at(&sealed.library, slot)]);
    assert!(
        matches!(refused, Err(Error::Protect { address, .. }) if address == sealed.pointer_to(slot).addr())
    );
    assert_eq!((run(), first.is_installed(), &*open.protection(slot)), (1001, false, "r--"));

    let _is_not_bound_yet = install(first, &open, open.slot("demo::Both::run", None));
}

#[test]
fn a_hook_that_cannot_be_taken_out_says_that_it_is_removed() {
    let Some((loaded, slot, run)) = collect(&[]) else { return };
    let hook = appending!(7);
    let hooks = install(hook, &loaded, slot);
    seal(&loaded, slot);
    drop(hooks);
    assert_eq!((run(), hook.is_installed()), (10017, false));
}

#[test]
fn a_hook_belongs_to_one_slot_and_one_set() {
    let Some((loaded, slot, run)) = collect(&[]) else { return };
    let (hook, other_slot) = (appending!(7), loaded.slot("demo::Both::run", None));
    let at = |slot| hook.at(&loaded.library, slot);
    let is_in_use = |result| matches!(result, Err(Error::HookInUse { .. }));
    assert!(is_in_use(try_install([at(slot), at(other_slot)])));
    assert_eq!(run(), 1001);

    let hooks = install(hook, &loaded, slot);
    assert!(is_in_use(try_install([at(slot)])));
    drop(hooks);
    assert!(is_in_use(try_install([at(other_slot)])));
}

#[test]
fn a_hook_of_other_code_on_top_is_left_working() {
    static BENEATH: OnceLock<Method> = OnceLock::new();
    unsafe extern "C" fn foreign(this: *mut c_void, argument: i32) -> i32 {
        // SAFETY: These are the arguments that the method was called with.
        -unsafe { BENEATH.get().unwrap()(this, argument) }
    }
    let Some(loaded) = Loaded::tasks(&["-Wl,-z,norelro"]) else { return };
    let slot = loaded.slot("demo::Collect::run", Some("demo::Collect"));
    let (hook, run, original) = (appending!(7), loaded.caller("run_collect"), loaded.content(slot));
    let hooks = install(hook, &loaded, slot);
    assert_eq!(loaded.protection(slot), "rw-", "a writable page stays so");
    // SAFETY: The page is writable, and no other thread uses it.
    let swap = |method: Method| unsafe { loaded.pointer_to(slot).replace(method) };
    BENEATH.set(swap(foreign)).unwrap();

    drop(hooks);
    assert_eq!((run(1), hook.is_installed()), (-10017, false));
    let hooks = install(hook, &loaded, slot);
    assert_eq!((run(1), hook.is_installed()), (-10017, true), "it is in the chain once");
    swap(*BENEATH.get().unwrap());
    drop(hooks);
    assert_eq!(loaded.content(slot), original);
}

#[test]
fn a_slot_that_does_not_point_to_code_is_refused() {
    let Some(loaded) = Loaded::tasks(&["-Wl,-z,norelro"]) else { return };
    let slot = loaded.slot("demo::Collect::run", Some("demo::Collect"));
    // SAFETY: The page is writable, and nothing calls through the slot.
    unsafe { loaded.pointer_to(slot).cast::<usize>().write(0) };
    let refused = try_install([appending!(7).at(&loaded.library, slot)]);
    assert!(matches!(refused, Err(Error::BadSlot { .. })));
}

#[test]
#[should_panic = "the hook has never been installed"]
fn a_hook_has_no_next_before_it_is_installed() {
    appending!(7).next();
}
