//! One empty piece of work at a time, which a task awaits.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use harness::median;
use mainspring::{Mode, RunLoop, pool};

const TRIPS: usize = 2_000;

async fn median_trip<F: Future<Output = Option<usize>>>(trip: impl Fn(usize) -> F) -> Result<f64> {
    let mut times = Vec::with_capacity(TRIPS);
    for number in 0..TRIPS {
        let start = Instant::now();
        let result = trip(number).await;
        times.push(start.elapsed().as_secs_f64() * 1e6);
        ensure!(result == Some(number), "a result was wrong");
    }
    Ok(median(&mut times))
}

pub fn ours() -> Result<f64> {
    let (main, result) = (RunLoop::<()>::new()?, Rc::new(Cell::new(None)));
    let slot = result.clone();
    let _task = main.spawn(async move {
        slot.set(Some(median_trip(|n| async move { pool::offload(move |_| n).await.ok() }).await));
    });
    main.run_in(&mut (), Mode::DEFAULT)?;
    result.take().context("the task did not end")?
}

pub fn tokio() -> Result<f64> {
    // With no I/O driver it parks on a futex, which is its quickest way.
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    runtime
        .block_on(median_trip(|n| async move { tokio::task::spawn_blocking(move || n).await.ok() }))
}
