//! Many small pieces of work, until the last result has reached the loop.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench_work::compute;
use mainspring::RunLoop;

const PIECES: u64 = 10_000;

#[derive(Default)]
struct Tally {
    count: u64,
    sum: u64,
}

fn work(number: u64) -> u64 {
    compute(Duration::from_micros(100));
    number
}

fn receive(tally: &mut Tally, main: &RunLoop<Tally>, number: u64) {
    (tally.count, tally.sum) = (tally.count + 1, tally.sum + number);
    if tally.count == PIECES {
        main.stop();
    }
}

fn time(start_one: impl Fn(&RunLoop<Tally>, u64)) -> Result<f64> {
    let (main, mut tally) = (RunLoop::new()?, Tally::default());
    let start = Instant::now();
    (1..=PIECES).for_each(|number| start_one(&main, number));
    main.run(&mut tally)?;
    let time = start.elapsed();
    ensure!(tally.sum == PIECES * (PIECES + 1) / 2, "a result was wrong");
    Ok(time.as_secs_f64() * 1e3)
}

pub fn ours() -> Result<f64> {
    time(|main, number| {
        let on_result = |tally: &mut _, main: &_, result: Result<_, _>| {
            receive(tally, main, result.unwrap_or(0));
        };
        main.offload(move |_| work(number), on_result).detach();
    })
}

pub fn rayon() -> Result<f64> {
    time(|main, number| {
        let poster = main.poster();
        rayon::spawn(move || {
            let number = work(number);
            _ = poster.post(move |tally, main| receive(tally, main, number));
        });
    })
}
