//! Frames that need 60% of a core, in a scene, beside work that would fill every core.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use bench_work::compute;
use mainspring::{Hz, RunLoop};

const PERIODS: u64 = 180;
const PERIOD: Duration = Duration::from_nanos(1_000_000_000 / 120);
const FRAME: Duration = Duration::from_millis(5);

#[derive(Default)]
struct Tally {
    periods: u64,
    on_time: u64,
}

/// Four pieces of work for each core, which compute until the round is over.
#[derive(Default)]
struct Load {
    is_over: AtomicBool,
    /// Milliseconds of work done.
    done: AtomicUsize,
    running: AtomicUsize,
}

impl Load {
    fn start(mut spawn: impl FnMut(Box<dyn FnOnce() + Send>)) -> Result<Arc<Self>> {
        let (load, cores) = (Arc::new(Self::default()), thread::available_parallelism()?.get());
        for _ in 0..4 * cores {
            let load = load.clone();
            spawn(Box::new(move || {
                load.running.fetch_add(1, Relaxed);
                while !load.is_over.load(Relaxed) {
                    compute(Duration::from_millis(1));
                    load.done.fetch_add(1, Relaxed);
                }
                load.running.fetch_sub(1, Relaxed);
            }));
        }
        while load.running.load(Relaxed) < cores {
            thread::sleep(Duration::from_millis(1));
        }
        Ok(load)
    }

    /// Opens the scene while the load runs, and counts the periods in which no frame ended on time.
    fn missed_frames(&self, main: &RunLoop<Tally>) -> Result<f64> {
        let frames = main.frames(Hz(120), |tally, main, frame| {
            compute(FRAME);
            tally.periods += 1 + frame.missed();
            tally.on_time +=
                u64::from(tally.periods <= PERIODS && main.now() <= frame.target() + PERIOD);
            if tally.periods < PERIODS { frame.frames().request() } else { main.stop() }
        })?;
        let (scene, mut tally) = (main.stage().scene("scroll", Duration::MAX), Tally::default());
        let before = self.done.load(Relaxed);
        frames.request();
        main.run(&mut tally)?;
        let done = self.done.load(Relaxed) - before;
        drop(scene);
        self.is_over.store(true, Relaxed);
        while self.running.load(Relaxed) > 0 {
            thread::sleep(Duration::from_millis(1));
        }
        ensure!(done >= 500, "the other work was starved: it had {done} ms in 1.5 s");
        Ok((PERIODS - tally.on_time) as f64)
    }
}

pub fn beside_offloads() -> Result<f64> {
    let main = RunLoop::new()?;
    Load::start(|work| main.offload(|_| work(), |_, _, _| {}).detach())?.missed_frames(&main)
}

pub fn beside_rayon() -> Result<f64> {
    Load::start(rayon::spawn)?.missed_frames(&RunLoop::new()?)
}

pub fn with_reserved_core() -> Result<f64> {
    let main = RunLoop::new()?;
    let _core = main.reserve_core()?;
    Load::start(rayon::spawn)?.missed_frames(&main)
}
