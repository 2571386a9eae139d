//! What scenes cost the other threads, and what a crowd and a reserved core cost the loop.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use bench_work::compute;
use harness::median;
use mainspring::{Hz, Mode, RunLoop};
use rayon::prelude::*;
use rustix::thread::{Pid, gettid, sched_getaffinity};

const PIECE: Duration = Duration::from_millis(1);
const PIECES: usize = 400;

fn main() -> Result<()> {
    let main = RunLoop::<()>::new()?;
    slowdown("offloads", &main, || {
        (0..PIECES).for_each(|_| main.offload(|_| compute(PIECE), |(), _, _| {}).detach());
        _ = main.run_in(&mut (), Mode::DEFAULT);
    });
    crowd(&main)?;
    let _core = main.reserve_core()?;
    slowdown("rayon, with a reserved core", &main, || {
        (0..PIECES).into_par_iter().for_each(|_| compute(PIECE));
    });
    for threads in [10, 1000] {
        scene_costs(&main, threads)?;
    }
    Ok(())
}

fn millis_of(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn slowdown(name: &str, main: &RunLoop<()>, work: impl Fn()) {
    let usual = median(&mut [(); 3].map(|()| millis_of(&work)));
    let _scene = main.stage().scene("endless", Duration::MAX);
    let in_scene = median(&mut [(); 3].map(|()| millis_of(&work)));
    println!(
        "{name}: {usual:.0} ms, and {in_scene:.0} ms in a scene: {:.2} times",
        in_scene / usual
    );
}

/// Frames of 5 ms at 60 Hz, in no scene, beside 100 offloads that sleep and then compute.
fn crowd(main: &RunLoop<()>) -> Result<()> {
    for _ in 0..5 {
        let counts = Rc::new(Cell::new((0, 0)));
        let counted = counts.clone();
        let frames = main.frames(Hz(60), move |(), _, frame| {
            counted.update(|(drawn, missed)| (drawn + 1, missed + frame.missed()));
            compute(5 * PIECE);
            frame.frames().request();
        })?;
        frames.request();
        // The last result ends the frames, and so the run.
        let frames = Rc::new(frames);
        for frames in std::iter::repeat_n(frames, 100) {
            let work = |_: &mut _| {
                thread::sleep(100 * PIECE);
                compute(30 * PIECE);
            };
            main.offload(work, move |(), _, _| drop(frames)).detach();
        }
        let time = millis_of(|| _ = main.run_in(&mut (), Mode::DEFAULT));
        let (drawn, missed) = counts.get();
        println!("a crowd: {drawn} frames drawn and {missed} missed in {time:.0} ms");
    }
    Ok(())
}

/// A thread that sleeps until the sender is dropped.
fn sleeper() -> Result<(Pid, mpsc::Sender<()>)> {
    let ((report, id), (keep, end)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || report.send(gettid()).map(|()| end.recv()));
    Ok((id.recv()?, keep))
}

fn scene_costs(main: &RunLoop<()>, threads: usize) -> Result<()> {
    let _sleepers = (0..threads).map(|_| sleeper()).collect::<Result<Vec<_>>>()?;
    let all = sched_getaffinity(None)?;
    let [mut opening, mut renewing, mut catching] = [(); 3].map(|()| Vec::new());
    for round in 0..21 {
        let mut scene = None;
        opening.push(millis_of(|| scene = Some(main.stage().scene("scroll", Duration::MAX))));
        thread::sleep(Duration::from_micros(30_000 + 500 * round));
        renewing.push(millis_of(|| scene.iter().for_each(|scene| scene.renew())));
        let (id, _late) = sleeper()?;
        catching.push(millis_of(|| while sched_getaffinity(Some(id)) == Ok(all) {}));
        drop(scene);
        thread::sleep(Duration::from_millis(100));
    }
    let [opening, renewing] = [opening, renewing].map(|mut times| median(&mut times) * 1e3);
    let (usual, worst) = (median(&mut catching), catching[catching.len() - 1]);
    println!(
        "{threads} threads: opening {opening:.1} µs, renewing {renewing:.1} µs; \
         a new thread is caught in {usual:.1} ms, at worst {worst:.1} ms"
    );
    Ok(())
}
