//! A task that a descriptor, a timer or a frame wakes is as prompt as a callback.

use mainspring::task::{self, Watched};
use mainspring::{Hz, RunLoop};
use tokio::sync::oneshot;

use crate::fixtures::*;
use crate::support::*;

/// Fifty messages of 1 ms, from just after the tasks' first polls.
fn backlog(main: &RunLoop<Sim>) {
    (0..50).for_each(|_| _ = main.post(|sim, _| sim.work(1)).unwrap());
}

#[test]
fn tasks_that_await_input_a_time_or_a_frame_do_not_wait_for_the_backlog() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, peer) = socket_pair("");
    let (keys, frames) = (Watched::new(socket)?, main.frames(Hz(100), |_, _, _| {})?);
    let _input = spawn(&main, &sim, async move |sim| {
        keys.readable().await.unwrap();
        sim.note("key");
    });
    let _sleeper = spawn(&main, &sim, async |sim| {
        task::sleep(ms(20)).await;
        sim.note("slept");
        task::sleep_until(sim.instant(0)).await;
        sim.note("was due already");
    });
    let _animation = spawn(&main, &sim, async move |sim| {
        frames.next_frame().await;
        sim.note("frame");
    });
    backlog(&main);
    sim.at(4, move |_, _| write_bytes(&peer, "k"));

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["4 key", "10 frame", "20 slept", "21 was due already"]);
    Ok(())
}

#[test]
fn a_task_that_a_timers_callback_wakes_is_prompt_even_if_it_was_in_line_already() -> TestResult {
    let (main, mut sim) = simulated();
    let (tell, told) = oneshot::channel();
    let _task = spawn(&main, &sim, async move |sim| {
        let yielding = async {
            loop {
                task::yield_now().await;
            }
        };
        futures_lite::future::or(told, yielding).await.unwrap();
        sim.note("told");
    });
    backlog(&main);
    let mut tell = Some(tell);
    let _timer = main.timer(ms(5), move |_, _, _| tell.take().unwrap().send(()).unwrap());

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["5 told"]);
    Ok(())
}

#[test]
fn input_does_not_wait_for_a_flood_of_sleepers() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, peer) = socket_pair("");
    let keys = Watched::new(socket)?;
    let _input = spawn(&main, &sim, async move |sim| {
        keys.readable().await.unwrap();
        sim.note("key");
    });
    for _ in 0..1000 {
        let sleeper = spawn(&main, &sim, async |sim| {
            task::sleep(ms(1)).await;
            sim.work(1);
        });
        sleeper.detach();
    }
    sim.at(4, move |_, _| write_bytes(&peer, "k"));

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["4 key", "1001 Finished"]);
    Ok(())
}

#[test]
fn a_loop_around_an_open_gate_yields() -> TestResult {
    let (main, mut sim) = simulated();
    let gate = main.stage().gate("indexing");
    let _task = spawn(&main, &sim, async move |sim| {
        for _ in 0..100 {
            task::pass(&gate, HOUR).await;
            sim.work(1);
        }
    });
    let _timer = main.timer(ms(5), |sim, _, _| sim.note("timer"));

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["5 timer"]);
    Ok(())
}

#[test]
fn many_tasks_of_another_mode_do_not_hide_one_of_this_mode() -> TestResult {
    let (main, mut sim) = simulated();
    let _frames = main.frames(Hz(60), |_, _, _| {})?.with_modes([PRIVATE]);
    (0..1000).for_each(|_| main.spawn(async {}).detach());
    let _task = spawn(&main, &sim, async |sim| sim.note("polled")).with_modes([PRIVATE]);

    sim.run_in(&main, PRIVATE);
    assert_eq!(sim.log(), ["0 polled", "0 Finished"]);
    Ok(())
}

#[test]
fn a_local_poster_can_delay() -> TestResult {
    let (main, mut sim) = simulated();
    main.local_poster().post_after(ms(7), note("later"))?;
    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["7 later"]);
    Ok(())
}
