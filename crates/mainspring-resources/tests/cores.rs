//! The reserved core. It acts on the whole process, so the tests take turns.

#![cfg(target_os = "linux")]

use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use mainspring_resources::{
    ReserveError, ReservedCore, Tid, exempt_from_reservation, make_way_for, reserve_core,
    with_every_core,
};
use mainspring_scene::{Scene, Stage};
use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

fn cores(thread: i32) -> Vec<usize> {
    let set = sched_getaffinity(Pid::from_raw(thread)).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&core| set.is_set(core)).collect()
}

fn pin(thread: i32, cores: &[usize]) {
    let mut set = CpuSet::new();
    cores.iter().for_each(|&core| set.set(core));
    sched_setaffinity(Pid::from_raw(thread), &set).unwrap();
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60));
        thread::sleep(Duration::from_millis(1));
    }
}

fn has_keeper() -> bool {
    let name = |task: fs::DirEntry| fs::read_to_string(task.path().join("comm")).ok();
    let mut names = fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(name);
    names.any(|name| name == "mainspring-core\n")
}

/// A thread that runs what it is given.
struct Other {
    id: i32,
    work: mpsc::Sender<Box<dyn FnOnce() + Send>>,
}

impl Other {
    fn new() -> Self {
        let (work, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        thread::spawn(move || queue.into_iter().for_each(|work| work()));
        let other = Self { id: 0, work };
        Self { id: other.run(|| Tid::current().0), ..other }
    }

    fn run<R: Send + 'static>(&self, work: impl FnOnce() -> R + Send + 'static) -> R {
        let (sender, result) = mpsc::channel();
        self.work.send(Box::new(move || _ = sender.send(work()))).unwrap();
        result.recv().unwrap()
    }

    fn cores(&self) -> Vec<usize> {
        cores(self.id)
    }
}

struct Test {
    all: Vec<usize>,
    other: Other,
    _turn: MutexGuard<'static, ()>,
}

impl Test {
    /// Returns `None` on a machine with one core.
    fn new() -> Option<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        wait_until(|| !has_keeper());
        let all = cores(0);
        (all.len() > 1).then(|| Self { all, other: Other::new(), _turn: turn })
    }

    /// Opens a scene, and waits for the fence.
    fn scene(&self) -> Scene {
        let scene = Stage::real().scene("scroll", Duration::MAX);
        wait_until(|| self.other.cores() != self.all);
        scene
    }

    /// Returns once the keeper has looked at every thread again.
    fn await_sweep(&self) {
        for _ in 0..2 {
            let late = Other::new();
            wait_until(|| late.cores() != self.all);
        }
    }
}

fn reserve() -> ReservedCore {
    reserve_core(&Stage::real(), Tid::current()).unwrap()
}

/// It ends when its input is closed.
fn child() -> Child {
    Command::new("cat").stdin(Stdio::piped()).spawn().unwrap()
}

#[test]
fn other_threads_keep_off_one_core_during_each_scene() {
    let Some(test) = Test::new() else { return };
    let _core = reserve();
    for _ in 0..3 {
        assert_eq!(test.other.cores(), test.all);
        let scene = test.scene();
        assert!(2 * test.other.cores().len() >= test.all.len());
        test.await_sweep();
        assert_eq!(cores(0), test.all);
        drop(scene);
        wait_until(|| test.other.cores() == test.all);
    }
}

#[test]
fn the_cores_come_back_when_the_scene_expires() {
    let Some(test) = Test::new() else { return };
    let _core = reserve();
    let scene = Stage::real().scene("leaked", Duration::from_millis(30));
    wait_until(|| {
        scene.renew();
        test.other.cores() != test.all
    });
    scene.detach();
    wait_until(|| test.other.cores() == test.all);
}

#[test]
fn the_cores_come_back_when_the_owner_panics_or_ends() {
    let Some(test) = Test::new() else { return };
    let _scene = Stage::real().scene("scroll", Duration::MAX);
    for is_detached in [false, true] {
        let owner = || {
            let core = reserve();
            let mut core = Some(core);
            core.take_if(|_| is_detached).into_iter().for_each(ReservedCore::detach);
            wait_until(|| test.other.cores() != test.all);
            std::panic::resume_unwind(Box::new(()));
        };
        assert!(thread::scope(|scope| scope.spawn(owner).join()).is_err());
        wait_until(|| !has_keeper() && test.other.cores() == test.all);
    }
}

#[test]
fn what_inherited_the_fence_gets_its_cores_back() {
    let Some(test) = Test::new() else { return };
    let core = reserve();
    let _scene = test.scene();
    let (heir, mut process) = test.other.run(|| (Other::new(), child()));
    let mut free = [child(), test.other.run(|| with_every_core(child))];
    assert_ne!(heir.cores(), test.all);
    assert_ne!(cores(process.id() as i32), test.all);
    assert!(free.iter().all(|child| cores(child.id() as i32) == test.all));

    drop(core);
    assert_eq!(heir.cores(), test.all);
    assert_eq!(cores(process.id() as i32), test.all);
    assert!(free.iter_mut().chain([&mut process]).all(|child| child.wait().is_ok()));
}

#[test]
fn no_thread_that_starts_as_the_fence_comes_down_stays_behind_it() {
    let Some(test) = Test::new() else { return };
    let _core = reserve();
    for _ in 0..10 {
        let scene = test.scene();
        let is_over = AtomicBool::new(false);
        let heirs = thread::scope(|scope| {
            let start = || (!is_over.load(Ordering::Relaxed)).then(Other::new);
            let parent =
                scope.spawn(move || std::iter::from_fn(start).take(300).collect::<Vec<_>>());
            test.await_sweep();
            drop(scene);
            wait_until(|| test.other.cores() == test.all);
            is_over.store(true, Ordering::Relaxed);
            parent.join().unwrap()
        });
        wait_until(|| heirs.iter().all(|heir| heir.cores() == test.all));
    }
}

#[test]
fn what_the_user_has_pinned_is_left_alone() {
    let Some(test) = Test::new() else { return };
    let core = reserve();
    let fence = (test.scene(), test.other.cores()).1;
    drop(core);
    wait_until(|| !has_keeper());
    let reserved: Vec<_> = test.all.iter().copied().filter(|it| !fence.contains(it)).collect();

    let [like_the_fence, on_the_core, meanwhile, freed] = [(); 4].map(|()| Other::new());
    let mut process = child();
    pin(like_the_fence.id, &fence);
    pin(process.id() as i32, &fence);
    pin(on_the_core.id, &reserved);
    let core = reserve();
    let _scene = test.scene();
    test.await_sweep();
    pin(meanwhile.id, &reserved);
    pin(freed.id, &test.all);
    test.await_sweep();
    assert_eq!(freed.cores(), test.all);
    drop(core);

    assert_eq!([like_the_fence.cores(), cores(process.id() as i32)], [&fence[..]; 2]);
    assert_eq!([on_the_core.cores(), meanwhile.cores()], [&reserved[..]; 2]);
    process.wait().unwrap();
}

#[test]
fn exempt_and_real_time_threads_are_left_alone() {
    let Some(test) = Test::new() else { return };
    let _core = reserve();
    let _scene = test.scene();
    let exemption = test.other.run(exempt_from_reservation);
    assert_eq!(test.other.cores(), test.all);
    test.await_sweep();
    assert_eq!(test.other.cores(), test.all);
    drop(exemption);
    assert_ne!(test.other.cores(), test.all);

    // This needs a privilege.
    let chrt = Command::new("chrt").args(["-f", "-p", "1", &test.other.id.to_string()]).output();
    if chrt.is_ok_and(|output| output.status.success()) {
        test.await_sweep();
        assert_eq!(test.other.cores(), test.all);
    }
}

#[test]
fn a_thread_that_makes_way_is_the_only_one_moved() {
    let Some(test) = Test::new() else { return };
    let (main, bystander) = (Tid::current(), Other::new());
    let way = test.other.run(move || make_way_for(main)).unwrap();
    let _scene = test.scene();
    assert_eq!([bystander.cores(), cores(0)], [&test.all[..]; 2]);

    let core = reserve();
    wait_until(|| bystander.cores() == test.other.cores());
    drop(core);
    assert_eq!(bystander.cores(), test.all);
    assert_ne!(test.other.cores(), test.all);
    drop(way);
    assert_eq!(test.other.cores(), test.all);
}

#[test]
fn the_fence_comes_down_while_the_owner_has_one_core() {
    let Some(test) = Test::new() else { return };
    let _core = reserve();
    let _scene = test.scene();
    pin(0, &test.all[..1]);
    wait_until(|| test.other.cores() == test.all);
    pin(0, &test.all);
    wait_until(|| test.other.cores() != test.all);
}

#[test]
fn where_it_cannot_work_it_says_why_and_starts_nothing() {
    let Some(test) = Test::new() else { return };
    pin(test.other.id, &test.all[..1]);
    let error = reserve_core(&Stage::real(), Tid(test.other.id)).unwrap_err();
    assert!(matches!(error, ReserveError::OneCore), "{error}");
    let error = reserve_core(&Stage::real(), Tid(-1)).unwrap_err();
    assert!(error.to_string().contains("cannot find the thread"), "{error}");
    let _simulated = reserve_core(&Stage::simulated().0, Tid::current()).unwrap();
    assert!(!has_keeper());
}

#[test]
fn a_thread_that_always_makes_way_stays_behind_when_a_scene_ends() {
    let Some(test) = Test::new() else { return };
    let (main, bystander, _core) = (Tid::current(), Other::new(), reserve());
    let way = test.other.run(move || make_way_for(main)).unwrap();
    way.set_always(true);
    wait_until(|| test.other.cores() != test.all);
    assert_eq!(bystander.cores(), test.all);

    let scene = test.scene();
    wait_until(|| bystander.cores() != test.all);
    let mut process = bystander.run(child);
    drop(scene);
    wait_until(|| bystander.cores() == test.all && cores(process.id() as i32) == test.all);
    assert_ne!(test.other.cores(), test.all);
    way.set_always(false);
    wait_until(|| test.other.cores() == test.all);
    process.wait().unwrap();
}
