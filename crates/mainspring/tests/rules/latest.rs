//! Messages that replace one another, and how many of them stay alive.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread;

use mainspring::{RunLoop, When};

use crate::support::*;

#[test]
fn a_busy_loop_sees_progress_all_along() -> TestResult {
    let (main, mut sim) = simulated();
    (0..10).for_each(|_| _ = flood(&main, ms(1)));
    let progress = main.handler(|sim, _, percent: u64| sim.note(percent)).detach();
    for time in 1..=30 {
        let progress = progress.clone();
        sim.at(time, move |_, _| _ = progress.send_latest(When::NOW, time).unwrap());
    }

    main.run_in(&mut sim, within(DEFAULT, 40))?;
    assert_eq!(sim.log(), ["10 10", "20 20", "30 30"]);
    Ok(())
}

#[test]
fn a_replacement_does_not_keep_a_place_that_is_later_than_its_own() -> TestResult {
    let (main, mut sim) = simulated();
    let handler = main.handler(|sim, _, text: &str| sim.note(text));
    handler.send_latest(When::after(ms(5)), "debounced")?;
    handler.send("ordinary")?;
    handler.send_latest(When::NOW, "now")?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 ordinary", "0 now", "0 Finished"]);
    Ok(())
}

#[test]
fn replaced_messages_do_not_pile_up_while_the_loop_is_stuck() -> TestResult {
    for when in [When::NOW, When::after(ms(10)), When::FRONT] {
        let (main, _clock) = RunLoop::<Vec<u32>>::simulated()?;
        let handler = main.handler_builder().capacity(NonZeroUsize::MIN);
        let sender =
            handler.build(|seen, _, (number, _): (u32, Arc<()>)| seen.push(number)).detach();
        let alive = Arc::new(());
        let send = |number| sender.send_latest(when, (number, alive.clone())).unwrap();
        let tickets: Vec<_> =
            thread::scope(|it| it.spawn(|| (0..1000).map(send).collect()).join().unwrap());
        assert!(Arc::strong_count(&alive) < 10);
        assert!(tickets[..999].iter().all(|&replaced| !main.cancel(replaced)));

        let mut seen = Vec::new();
        main.run_in(&mut seen, DEFAULT)?;
        assert_eq!((seen, Arc::strong_count(&alive)), (vec![999], 1));
    }
    Ok(())
}

#[test]
fn a_replacement_in_a_reused_slot_has_its_own_date_and_ticket_and_escapes_an_earlier_removal()
-> TestResult {
    let (main, mut sim) = simulated();
    let sender = main.handler(|sim, _, number: u64| sim.note(number)).detach();
    let debounce = |number| sender.send_latest(When::after(ms(number)), number).unwrap();
    let elsewhere = |code: &(dyn Fn() + Sync)| thread::scope(|scope| _ = scope.spawn(code));

    elsewhere(&|| (1..=20).for_each(|number| _ = debounce(number)));
    main.run_in(&mut sim, DEFAULT)?;
    elsewhere(&|| {
        (1..20).for_each(|number| _ = debounce(number));
        assert!(sender.cancel(debounce(20)));
    });
    main.run_in(&mut sim, DEFAULT)?;
    elsewhere(&|| {
        (1..=20).for_each(|number| _ = debounce(number));
        sender.remove_later(|_| true);
        debounce(7);
    });
    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["20 20", "27 7"]);
    Ok(())
}

#[test]
fn a_removal_does_not_cover_a_later_replacement_that_keeps_an_earlier_place() -> TestResult {
    let (main, mut sim) = simulated();
    let handler = main.handler(|sim, _, text: &str| sim.note(text));
    let sender = handler.sender();
    let worker = move || {
        sender.send_latest(When::NOW, "old")?;
        sender.remove_later(|_| true);
        sender.send_latest(When::NOW, "new")
    };
    thread::spawn(worker).join().unwrap()?;

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 new"]);
    Ok(())
}

#[test]
fn the_loop_drops_all_that_was_cancelled_during_a_long_callback_before_the_next() -> TestResult {
    let (main, mut sim) = simulated();
    let (sender, alive) = (main.handler(|_, _, _: Arc<()>| {}).detach(), Arc::new(()));
    let value = alive.clone();
    main.post(move |_, _| {
        let send_and_cancel =
            move |_| assert!(sender.cancel(sender.send_after(HOUR, value.clone()).unwrap()));
        thread::spawn(move || (0..5000).for_each(send_and_cancel)).join().unwrap();
    })?;
    main.post(move |sim, _| sim.note(Arc::strong_count(&alive)))?;

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 1"]);
    Ok(())
}

#[test]
fn a_throttle_sends_the_first_at_once_and_then_the_newest_of_each_interval() {
    let (main, mut sim) = simulated();
    let sender = main.handler(|sim, _, sent_at: u64| sim.note(sent_at)).detach();
    for time in [1, 2, 9, 12, 50] {
        let sender = sender.clone();
        sim.at(time, move |_, _| _ = sender.send_throttled(ms(10), time).unwrap());
    }

    sim.run(&main);
    assert_eq!(sim.log(), ["1 1", "11 9", "21 12", "50 50", "50 EndlessSleep"]);
}

#[test]
fn a_sender_knows_when_sending_has_become_pointless() {
    let (main, _sim) = simulated();
    let [first, second] = [(); 2].map(|()| main.handler(|_, _, ()| {}));
    let senders = [first.sender(), second.sender()];
    let closed = || senders.each_ref().map(|sender| sender.is_closed());
    assert_eq!(closed(), [false, false]);
    drop(first);
    assert_eq!(closed(), [true, false]);
    main.quit();
    assert_eq!(closed(), [true, true]);
}
