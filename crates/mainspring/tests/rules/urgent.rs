//! Urgent handlers, closures, tasks and descriptors.

use mainspring::{Hz, When, task};

use crate::support::*;

#[test]
fn urgent_work_goes_ahead_of_a_backlog_and_a_barrier_in_its_own_order() -> TestResult {
    let (main, mut sim) = simulated();
    main.post(note("backlog"))?;
    let _barrier = main.barrier();
    let keys = main.handler_builder().urgent().build(|sim, _, key: &str| sim.note(key));
    keys.send("first")?;
    let log = sim.clone();
    let _task = main.spawn(async move { log.note("task") }).urgent();
    main.post_when(When::NOW.urgent(), note("closure"))?;
    let sender = keys.sender();
    std::thread::spawn(move || sender.send("last")).join().unwrap()?;

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 first", "0 task", "0 closure", "0 last", "0 backlog"]);
    Ok(())
}

#[test]
fn an_urgent_message_overtakes_a_batch_that_has_begun_and_waits_for_its_own_date() -> TestResult {
    let (main, mut sim) = simulated();
    (0..10).for_each(|_| _ = main.post(|sim, _| sim.work(1)).unwrap());
    let keys = main.handler_builder().urgent().build(|sim, _, key: &str| sim.note(key)).detach();
    keys.send_after(ms(6), "delayed")?;
    sim.at(3, move |_, _| _ = keys.send("typed").unwrap());

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["3 typed", "6 delayed", "10 Finished"]);
    Ok(())
}

#[test]
fn an_urgent_message_goes_ahead_of_a_flood_of_timers() -> TestResult {
    let (main, mut sim) = simulated();
    let _frames = main.frames(Hz(60), |_, _, _| {})?;
    (0..10).for_each(|_| main.timer(ms(0), |sim, _, _| sim.work(1)).detach());
    sim.at(3, |_, main| _ = main.post_when(When::NOW.urgent(), note("key")).unwrap());

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["3 key", "10 Finished"]);
    Ok(())
}

#[test]
fn endless_urgent_work_lets_an_ordinary_message_through_after_every_64() -> TestResult {
    let (main, mut sim) = simulated();
    let endless = main.handler_builder().urgent().build_cyclic(|me| {
        move |sim: &mut Sim, _: &_, ()| {
            sim.work(1);
            _ = me.send(());
        }
    });
    endless.send(())?;
    let _ticks = main.repeating_timer(ms(1), |_, _, _| {})?;
    main.post(note("first"))?;
    main.post(note("second"))?;

    main.run_in(&mut sim, within(DEFAULT, 200))?;
    assert_eq!(sim.log(), ["64 first", "128 second"]);
    Ok(())
}

#[test]
fn an_urgent_task_reaches_the_state_ahead_of_the_backlog() -> TestResult {
    let (main, mut sim) = simulated();
    (0..10).for_each(|_| _ = main.post(|sim, _| sim.work(1)).unwrap());
    let app = main.local_poster();
    let task = main.spawn(async move {
        task::sleep(ms(2)).await;
        app.call(note("first")).await?;
        app.call(note("second")).await
    });
    let _task = task.urgent();

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["2 first", "2 second"]);
    Ok(())
}

#[test]
fn an_urgent_descriptor_goes_first_and_starves_no_other() -> TestResult {
    let (main, mut sim) = simulated();
    let _frames = main.frames(Hz(60), |_, _, _| {})?;
    let mut kept = Vec::new();
    for name in ["a", "urgent", "b"] {
        let (socket, peer) = socket_pair("x");
        let input = main.readable(socket, move |sim, _, _| {
            sim.note(name);
            sim.work(1);
        })?;
        kept.push((if name == "urgent" { input.urgent() } else { input }, peer));
    }

    main.run_in(&mut sim, within(DEFAULT, 20))?;
    let log = sim.log();
    assert_eq!(log[0], "0 urgent");
    assert!([" a", " b"].iter().all(|name| log.iter().any(|line| line.ends_with(name))), "{log:?}");
    Ok(())
}

#[test]
fn quit_safely_runs_the_urgent_messages_that_are_due() -> TestResult {
    let (main, mut sim) = simulated();
    main.post_when(When::NOW.urgent(), note("due"))?;
    main.post_when(When::after(ms(1)).urgent(), note("later"))?;
    main.quit_safely();
    sim.run(&main);
    assert_eq!(sim.log(), ["0 due", "0 Quit"]);
    Ok(())
}
