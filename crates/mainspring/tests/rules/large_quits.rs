//! A quit that has much to drop keeps a host's turns short, and is otherwise like any other.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;

use mainspring::{Hz, Outcome, RunLoop, Turn, When, task};

use crate::support::*;

/// More than one piece of receiving and of sweeping.
const MANY: u32 = 5000;

/// A value whose drop takes a millisecond, and is counted.
fn costly(sim: &Sim, dropped: &Rc<Cell<u32>>) -> impl Sized + use<> {
    let (sim, dropped) = (sim.clone(), dropped.clone());
    on_drop(move || {
        sim.work(1);
        dropped.update(|count| count + 1);
    })
}

/// Turns until the loop has quit. No turn may overrun by more than 1 ms and one callback.
fn turn_until_quit(main: &RunLoop<Sim>, sim: &mut Sim) {
    loop {
        let start = sim.clock.now();
        let turn = main.turn(sim, ms(5)).unwrap();
        assert!(sim.clock.now() - start <= ms(7), "a turn took {:?}", sim.clock.now() - start);
        match turn {
            Turn::Busy => {}
            turn => return assert_eq!(turn, Turn::Quit),
        }
    }
}

#[test]
fn turns_stay_short_while_a_quit_drops_messages_and_tasks() -> TestResult {
    let ((main, mut sim), dropped) = (simulated(), Rc::default());
    let handler = main.handler(|_, _, _| panic!("a quit drops it"));
    main.post(|_, main| main.quit())?;
    for number in 0..MANY {
        let when = [When::NOW, When::after(HOUR), When::NOW.asynchronous()][number as usize % 3];
        handler.send_when(when, costly(&sim, &dropped))?;
        let (value, message) = (costly(&sim, &dropped), costly(&sim, &dropped));
        main.spawn(async move { (pending::<()>().await, value) }).detach();
        handler.send(message)?;
    }
    let call = main.poster().call(|_, _| ());

    turn_until_quit(&main, &mut sim);
    assert_eq!(dropped.get(), 3 * MANY);
    assert!(call.wait().is_err());
    Ok(())
}

#[test]
fn a_safe_quit_runs_what_was_due_in_order_and_nothing_that_falls_due_later() -> TestResult {
    let ((main, mut sim), dropped) = (simulated(), Rc::default());
    _ = main.turn(&mut sim, ms(5))?;
    let next = Rc::new(Cell::new(0));
    let count = next.clone();
    let due = main.handler(move |_, _, number| assert_eq!(count.replace(number + 1), number));
    let later = main.handler(|_, _, _| panic!("it was not due at the quit"));
    for number in 0..MANY {
        due.send_after(ms(1), number)?;
        later.send_after(ms(2), costly(&sim, &dropped))?;
    }
    sim.work(1);
    main.quit_safely();

    turn_until_quit(&main, &mut sim);
    assert_eq!((next.get(), dropped.get()), (MANY, MANY));
    Ok(())
}

#[test]
fn a_query_finds_nothing_that_a_quit_has_yet_to_drop() -> TestResult {
    let (main, mut sim) = simulated();
    _ = main.turn(&mut sim, ms(5))?;
    let handler = main.handler(|_, _, _: u32| {});
    (0..MANY).try_for_each(|number| handler.send(number).map(drop))?;
    main.quit();
    assert!(!handler.has(|_| true));
    Ok(())
}

#[test]
fn a_run_with_frames_has_dropped_everything_when_it_returns() -> TestResult {
    let ((main, mut sim), dropped) = (simulated(), Rc::default());
    let _frames = main.frames(Hz(100), |_, _, _| {})?;
    let _timer = main.timer(ms(20), |_, _, _| panic!("no pass follows a quit"));
    main.post(|_, main| main.quit())?;
    for _ in 0..MANY {
        let value = costly(&sim, &dropped);
        main.post(move |_, _| {
            let _value = value;
            panic!("a quit drops it")
        })?;
    }

    assert_eq!(main.run(&mut sim)?, Outcome::Quit);
    assert_eq!(dropped.get(), MANY);
    Ok(())
}

#[test]
fn a_quit_drops_every_future_that_was_sent_before_it() -> TestResult {
    let (main, mut sim) = simulated();
    _ = main.turn(&mut sim, ms(5))?;
    let (handle, alive) = (main.handle(), Arc::new(()));
    for _ in 0..MANY {
        let alive = alive.clone();
        handle.spawn(async move { (pending::<()>().await, alive) })?.detach();
    }
    std::thread::spawn(move || handle.quit()).join().unwrap();

    turn_until_quit(&main, &mut sim);
    assert_eq!(Arc::strong_count(&alive), 1);
    Ok(())
}

#[test]
fn a_quit_drops_every_task_even_if_their_destructors_spawn_others() {
    let ((main, mut sim), alive) = (simulated(), Rc::new(()));
    for _ in 0..MANY {
        let held = (alive.clone(), on_drop(|| task::spawn(async {}).detach()));
        main.spawn(async move { (pending::<()>().await, held) }).detach();
    }
    main.quit();
    sim.run(&main);
    assert_eq!(Rc::strong_count(&alive), 1);
}
