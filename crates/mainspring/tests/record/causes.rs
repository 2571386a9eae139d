//! What scheduled each piece of work.

use std::thread;

use mainspring::record::Kind;
use mainspring::{Hz, RunLoop, Signal, task};

use crate::support::*;
use crate::{all_of, the};

#[test]
fn whatever_a_callback_schedules_names_that_callback_and_the_moment() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let (signal, frames) = (Signal::new(), main.frames(Hz(100), |_, _, _| {})?);
    let _source = main.source(&signal, |_, _, _| {});
    let sender = main.handler(|_, _, ()| {}).detach();
    let _parent = main.idle_handler(move |sim, main, _| {
        if sim.clock.now() == sim.instant(0) {
            sim.work(3);
            main.post(|_, _| {}).unwrap();
            main.post_after(ms(20), |_, _| {}).unwrap();
            sender.send(()).unwrap();
            main.perform(DEFAULT, |_, _| {}).unwrap();
            main.poster().perform(DEFAULT, |_, _| {}).unwrap();
            main.timer(ms(1), |_, _, _| {}).detach();
            main.spawn(async {}).detach();
            main.handle().spawn(async {}).unwrap().detach();
            signal.raise();
            frames.request();
            sim.work(3);
        }
    });
    sim.run_in(&main, within(DEFAULT, 50));

    let recording = recorder.read();
    let parent = all_of(&recorder, Kind::IdleHandler)[0];
    let children = recording
        .records()
        .iter()
        .filter(|it| ![Kind::IdleHandler, Kind::Run].contains(&it.kind()));
    assert_eq!(children.clone().count(), 10);
    for child in children {
        let cause = child.cause().unwrap();
        let expected = (Some(parent.id()), sim.instant(3), recording.thread());
        assert_eq!((cause.record(), cause.time(), cause.thread()), expected, "{child}");
    }
    Ok(())
}

#[test]
fn a_send_from_another_thread_names_that_thread() -> TestResult {
    let (main, mut sim) = simulated();
    let (recorder, handle) = (main.record(64)?, main.handle());
    sim.work(5);
    thread::spawn(move || handle.post_after(ms(10), || {}).unwrap()).join().unwrap();
    sim.run_in(&main, DEFAULT);

    let message = the(&recorder, Kind::Message);
    let cause = message.cause().unwrap();
    assert_eq!((cause.record(), cause.time()), (None, sim.instant(5)));
    assert_ne!(cause.thread(), recorder.read().thread());
    assert_eq!(message.due(), Some(sim.instant(15)));
    Ok(())
}

#[test]
fn a_poll_is_caused_by_its_wake() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let _task = main.spawn(task::yield_now());
    sim.run_in(&main, DEFAULT);

    let polls = all_of(&recorder, Kind::Task);
    assert_eq!(polls[0].cause().unwrap().record(), None);
    assert_eq!(polls[1].cause().unwrap().record(), Some(polls[0].id()));
    Ok(())
}

#[test]
fn a_simulated_action_is_not_taken_for_the_callback_that_it_interrupts() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    main.post(|sim, _| sim.work(10))?;
    sim.at(5, |_, main| _ = main.post(|_, _| {}));
    sim.run_in(&main, DEFAULT);

    assert_eq!(all_of(&recorder, Kind::Message)[1].cause().unwrap().record(), None);
    Ok(())
}

#[test]
fn what_was_sent_while_nothing_recorded_has_no_cause_even_in_a_slot_that_had_one() -> TestResult {
    let (main, mut sim) = simulated();
    let post_many = || (0..1000).try_for_each(|_| main.post(|_, _| {}).map(drop));
    let earlier = main.record(64)?;
    post_many()?;
    sim.run_in(&main, DEFAULT);
    drop(earlier);

    post_many()?;
    let recorder = main.record(2000)?;
    sim.run_in(&main, DEFAULT);
    let messages = all_of(&recorder, Kind::Message);
    assert_eq!(messages.len(), 1000);
    assert!(messages.iter().all(|message| message.cause().is_none() && message.due().is_none()));
    Ok(())
}

/// In a chain of the shortest messages, each hundredth sleeps before it posts the next. It may then
/// nest a run for that.
fn check_posts_of_long_messages(nests: bool) -> TestResult {
    const LINKS: u32 = 1000;
    fn link(main: &RunLoop<bool>, number: u32) {
        let posted = main.post(move |nests, main| {
            let is_long = number % 100 == 99;
            if is_long {
                thread::sleep(ms(1));
            }
            if number < LINKS {
                link(main, number + 1);
            }
            if is_long && *nests {
                main.run_in(nests, DEFAULT).unwrap();
            }
        });
        posted.unwrap();
    }
    let main = real();
    let recorder = main.record(4096)?;
    link(&main, 0);
    main.run_in(&mut { nests }, DEFAULT)?;

    let mut messages = all_of(&recorder, Kind::Message);
    messages.sort_by_key(|message| message.id());
    for number in (99..LINKS as usize).step_by(100) {
        let (long, cause) = (messages[number], messages[number + 1].cause().unwrap());
        assert_eq!(cause.record(), Some(long.id()));
        assert!((long.start() + ms(1)..=long.end().unwrap()).contains(&cause.time()));
    }
    Ok(())
}

#[test]
fn a_post_at_the_end_of_a_long_message_has_not_waited_for_it() -> TestResult {
    check_posts_of_long_messages(false)?;
    check_posts_of_long_messages(true)
}
