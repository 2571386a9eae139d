//! The pool's threads and the process's cores. Each test has a process, and so a stage, of its own.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{RwLock, mpsc};
use std::time::Duration;

use mainspring::pool::{Offload, Outlet, ReserveError, Worker};
use mainspring::process::{ChildEvent, Split};
use mainspring::record::OffloadState;
use mainspring::{LoopThread, RunLoop};
use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::support::{DEFAULT, HOUR, TestResult, in_child_process, real, wait_until};

fn cores_of(thread: Option<Pid>) -> u32 {
    sched_getaffinity(thread).unwrap().count()
}

fn pool_threads() -> usize {
    let name = |task: fs::DirEntry| fs::read_to_string(task.path().join("comm")).ok();
    let names = fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(name);
    names.filter(|name| name.starts_with("mainspring-")).count()
}

#[test]
fn running_work_keeps_off_a_core_during_scenes_unless_it_is_urgent() -> TestResult {
    in_child_process(|| {
        let (main, all, (news, log)) = (real::<()>(), cores_of(None), mpsc::channel());
        if std::thread::available_parallelism().unwrap().get() == 1 {
            return Ok(());
        }
        let work = move |worker: &mut Worker| {
            news.send(gettid()).unwrap();
            worker.sleep(HOUR);
        };
        let (offload, worker) = (main.offload(work, |(), _, _| {}), log.recv().ok());
        assert_eq!(cores_of(worker), all);
        let scene = main.stage().scene("scroll", HOUR);
        wait_until(|| cores_of(worker) < all);
        offload.set_urgent(true);
        wait_until(|| cores_of(worker) == all);
        offload.set_urgent(false);
        wait_until(|| cores_of(worker) < all);
        assert_eq!(cores_of(None), all);
        drop(scene);
        wait_until(|| cores_of(worker) == all);
        Ok(())
    })
}

#[test]
fn with_one_core_nothing_is_reserved_and_work_is_paced_between_offloads() -> TestResult {
    in_child_process(|| {
        let mut one = CpuSet::new();
        one.set(sched_getcpu());
        sched_setaffinity(None, &one).unwrap();
        let main = real::<u32>();
        assert!(matches!(main.reserve_core(), Err(ReserveError::OneCore)));

        let (recorder, _scene) = (main.record(4096).unwrap(), main.stage().scene("scroll", HOUR));
        let time = || rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
        let compute = move |_: &mut Worker| {
            let start = time();
            while Duration::try_from(time() - start).unwrap() < Duration::from_millis(5) {}
        };
        (0..10).for_each(|_| main.offload(compute, |ended, _, _| *ended += 1).detach());
        let mut ended = 0;
        main.run_in(&mut ended, DEFAULT).unwrap();
        assert_eq!(ended, 10);
        assert!(main.stage().gate("offload").held().count() > 0);
        assert!(recorder.read().offloads().iter().all(|it| it.state() != OffloadState::Queued));
        Ok(())
    })
}

#[test]
fn threads_start_with_the_first_offload_and_end_when_idle_or_with_the_loop() -> TestResult {
    in_child_process(|| {
        let use_pool = |main: &RunLoop<()>| {
            assert_eq!(pool_threads(), 0);
            let _offload = main.offload(|_| (), |(), _, _| {});
            main.run_in(&mut (), DEFAULT).unwrap();
            assert!(pool_threads() > 0);
        };
        let await_end = || {
            wait_until(|| {
                std::thread::sleep(Duration::from_millis(20));
                pool_threads() == 0
            });
        };
        let main = real();
        use_pool(&main);
        await_end();
        use_pool(&main);
        drop(main);
        await_end();
        Ok(())
    })
}

#[test]
fn a_pool_that_starts_behind_the_fence_counts_every_core() -> TestResult {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    in_child_process(|| {
        let (main, all) = (real::<()>(), cores_of(None));
        let cores = std::thread::available_parallelism().unwrap().get().min(192);
        let Ok(_core) = main.reserve_core() else {
            assert_eq!(all, 1);
            return Ok(());
        };
        let _scene = main.stage().scene("scroll", HOUR);
        let (_thread, (other, id)) =
            LoopThread::spawn("other", |main| Ok(((), (main.poster(), gettid())))).unwrap();
        wait_until(|| cores_of(Some(id)) < all);

        let hog = |worker: &mut Outlet<'_, ()>| {
            STARTED.fetch_add(1, SeqCst);
            while !worker.is_cancelled() {}
        };
        let start = move |(): &mut (), main: &RunLoop<()>| {
            (0..cores).for_each(|_| main.offload_stream(1, hog, |(), _, _| {}).detach());
        };
        other.post(start).unwrap();
        wait_until(|| STARTED.load(SeqCst) == cores);
        Ok(())
    })
}

#[test]
fn a_child_of_a_fenced_loop_sees_every_core() -> TestResult {
    in_child_process(|| {
        let (main, all) = (real::<()>(), cores_of(None));
        let Ok(_core) = main.reserve_core() else {
            assert_eq!(all, 1);
            return Ok(());
        };
        let _scene = main.stage().scene("scroll", HOUR);
        let (_thread, (other, id)) =
            LoopThread::spawn("other", |main| Ok(((), (main.poster(), gettid())))).unwrap();
        wait_until(|| cores_of(Some(id)) < all);

        let (news, log) = mpsc::channel();
        let start = move |(): &mut (), main: &RunLoop<()>| {
            let on_event = move |(): &mut (), _: &_, event| {
                if let ChildEvent::Stdout(line) = event {
                    news.send(line).unwrap();
                }
            };
            main.spawn_child(&mut Command::new("nproc"), Split::Lines, on_event).unwrap().detach();
        };
        other.post(start).unwrap();
        assert_eq!(log.recv().unwrap(), all.to_string().as_bytes());
        Ok(())
    })
}

/// Starts offloads that block until the lock is released, and then compute until they are cancelled.
fn block_then_compute(
    main: &RunLoop<()>,
    lock: &'static RwLock<()>,
    count: usize,
) -> (Vec<Offload>, Vec<Pid>) {
    let (news, log) = mpsc::channel();
    let start = |_| {
        let news = news.clone();
        let work = move |worker: &mut Worker| {
            news.send(gettid()).unwrap();
            drop(lock.read());
            while !worker.is_cancelled() {}
        };
        main.offload(work, |(), _, _| {})
    };
    ((0..count).map(start).collect(), log.iter().take(count).collect())
}

#[test]
fn of_a_crowd_that_waited_and_now_computes_only_one_shares_the_loops_core() -> TestResult {
    static LOCK: RwLock<()> = RwLock::new(());
    in_child_process(|| {
        let (main, all) = (real::<()>(), cores_of(None));
        let cores = std::thread::available_parallelism().unwrap().get();
        if !(2..64).contains(&cores) {
            return Ok(());
        }
        let closed = LOCK.write();
        let (mut offloads, threads) = block_then_compute(&main, &LOCK, 3 * cores);
        let free = || threads.iter().filter(|&&id| cores_of(Some(id)) == all).count();
        wait_until(|| free() == threads.len());
        drop(closed);
        wait_until(|| free() == 1);
        assert_eq!(cores_of(None), all);
        offloads.truncate(1);
        wait_until(|| free() == threads.len());
        Ok(())
    })
}

#[test]
fn while_frames_are_drawn_a_crowd_is_moved_before_it_wakes() -> TestResult {
    static LOCK: RwLock<()> = RwLock::new(());
    in_child_process(|| {
        let (main, all) = (real::<()>(), cores_of(None));
        let cores = std::thread::available_parallelism().unwrap().get();
        if !(2..64).contains(&cores) {
            return Ok(());
        }
        let _closed = LOCK.write();
        let (_offloads, threads) = block_then_compute(&main, &LOCK, cores + 1);
        wait_until(|| {
            main.stage().note_frame(main.now());
            threads.iter().all(|&id| cores_of(Some(id)) < all)
        });
        wait_until(|| threads.iter().all(|&id| cores_of(Some(id)) == all));
        Ok(())
    })
}
