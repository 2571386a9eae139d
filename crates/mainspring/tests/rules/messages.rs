//! Sending, querying, replacing and removing messages.

use std::thread;

use mainspring::{Handler, Refusal, RunLoop, Sender, When};

use crate::support::*;

fn noting(main: &RunLoop<Sim>) -> Handler<&'static str> {
    main.handler(|sim, _, text| sim.note(text))
}

/// Calls `action` on another thread, and waits for it.
fn elsewhere<T: Send>(action: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(action).join().unwrap())
}

#[test]
fn every_way_in_sends_now_after_a_delay_at_a_time_or_to_the_front() {
    type WayIn = fn(&RunLoop<Sim>, &Sender<&'static str>, When, &'static str) -> bool;
    let ways_in: [WayIn; 5] = [
        |main, _, when, text| main.post_when(when, note(text)).is_ok(),
        |_, sender, when, text| sender.send_when(when, text).is_ok(),
        |_, sender, when, text| elsewhere(|| sender.send_when(when, text).is_ok()),
        |_, sender, when, text| elsewhere(|| sender.send_blocking(when, text).is_ok()),
        |main, _, when, text| {
            let poster = main.poster();
            elsewhere(|| poster.post_when(when, note(text)).is_ok())
        },
    ];
    for send in ways_in {
        let (main, mut sim) = simulated();
        let handler = noting(&main);
        sim.work(5);
        assert!(send(&main, &handler, When::after(ms(10)), "after"));
        assert!(send(&main, &handler, When::at(sim.instant(10)), "at"));
        assert!(send(&main, &handler, When::NOW, "now"));
        assert!(send(&main, &handler, When::at(sim.instant(1)), "past"));
        assert!(send(&main, &handler, When::FRONT, "front"));

        sim.run_in(&main, DEFAULT);
        assert_eq!(sim.log(), ["5 front", "5 past", "5 now", "10 at", "15 after", "15 Finished"]);
    }
}

#[test]
fn messages_of_one_date_keep_their_sending_order_whatever_their_way_in() -> TestResult {
    let (main, mut sim) = simulated();
    let handler = noting(&main);
    main.post_after(ms(10), note("a"))?;
    handler.send_when(When::at(sim.instant(10)), "b")?;
    sim.work(10);
    main.poster().post(note("c"))?;
    main.post(note("d"))?;
    handler.send("e")?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 a", "10 b", "10 c", "10 d", "10 e", "10 Finished"]);
    Ok(())
}

#[test]
fn large_and_strictly_aligned_messages_arrive_intact() -> TestResult {
    #[repr(align(128))]
    struct Aligned(u8);

    let (main, mut sim) = simulated();
    let large = main.handler(|sim, _, words: [u64; 100]| sim.note(words.iter().sum::<u64>()));
    let aligned = main.handler(|sim, _, Aligned(byte)| sim.note(byte));
    large.send([3; 100])?;
    aligned.send(Aligned(7))?;
    assert!(aligned.has(|message| std::ptr::from_ref(message).is_aligned()));

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 300", "0 7", "0 Finished"]);
    Ok(())
}

#[test]
fn an_interceptor_consumes_a_message_or_passes_it_on() -> TestResult {
    let (main, mut sim) = simulated();
    let handler = main
        .handler_builder()
        .interceptor(|sim: &mut Sim, _, number: u32| {
            sim.note(format_args!("saw {number}"));
            (number != 1).then_some(number * 10)
        })
        .build(|sim, _, number| sim.note(format_args!("got {number}")));
    handler.send(1)?;
    handler.send(2)?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 saw 1", "0 saw 2", "0 got 20", "0 Finished"]);
    Ok(())
}

#[test]
fn a_handler_can_be_built_with_its_own_sender_and_use_it_at_once() {
    let (main, mut sim) = simulated();
    let _countdown = main.handler_builder().build_cyclic(|me: Sender<u32>| {
        me.send(2).unwrap();
        move |sim, _, count| {
            sim.note(count);
            if count > 0 {
                me.send_after(ms(10), count - 1).unwrap();
            }
        }
    });

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 2", "10 1", "20 0", "20 Finished"]);
}

#[test]
fn queries_and_removals_see_all_and_only_their_handlers_messages() -> TestResult {
    let (main, mut sim) = simulated();
    let (handler, other) = (noting(&main), noting(&main));
    other.send("other's x")?;
    assert!(!handler.has(|_| true));
    handler.send("kept")?;
    handler.send_after(HOUR, "delayed x")?;
    let sender = handler.sender();
    elsewhere(|| sender.send("remote x"))?;

    assert!(handler.has(|&text| text == "remote x"));
    assert_eq!(handler.remove(|text| text.ends_with('x')), 2);
    assert!(!handler.has(|text| text.ends_with('x')));
    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 other's x", "0 kept", "0 Finished"]);
    assert!(!handler.has(|_| true));
    Ok(())
}

#[test]
fn a_cancel_says_whether_the_message_was_pending() -> TestResult {
    let (main, mut sim) = simulated();
    let (cancelled, ran) = (main.post(note("cancelled"))?, main.post(note("ran"))?);
    assert!(main.cancel(cancelled));
    assert!(!main.cancel(cancelled));

    sim.run_in(&main, DEFAULT);
    assert!(!main.cancel(ran));
    assert_eq!(sim.log(), ["0 ran", "0 Finished"]);
    Ok(())
}

#[test]
fn another_thread_cancels_by_ticket_and_the_value_is_dropped_at_home() -> TestResult {
    let (main, mut sim) = simulated();
    let (handle, token) = (main.handle(), sim.token("closure"));
    let ticket = main.post_after(HOUR, move |_, _| drop(token))?;

    assert_eq!(elsewhere(|| [handle.cancel(ticket), handle.cancel(ticket)]), [true, false]);
    assert!(sim.log().is_empty());
    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 closure dropped", "0 Finished"]);
    Ok(())
}

#[test]
fn a_predicate_from_another_thread_removes_only_messages_sent_earlier() -> TestResult {
    let (main, mut sim) = simulated();
    let sender = noting(&main).detach();
    elsewhere(|| {
        sender.send("earlier x")?;
        sender.send_after(ms(10), "delayed x")?;
        sender.send("no match")?;
        sender.remove_later(|text| text.ends_with('x'));
        sender.send_when(When::FRONT, "later x")
    })?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 later x", "0 no match", "0 Finished"]);
    Ok(())
}

#[test]
fn a_predicate_from_another_thread_is_applied_before_the_next_dispatch() -> TestResult {
    let (main, mut sim) = simulated();
    let handler = noting(&main);
    let sender = handler.sender();
    main.post(move |_, _| elsewhere(|| sender.remove_later(|_| true)))?;
    handler.send("next")?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 Finished"]);
    Ok(())
}

#[test]
fn a_predicate_from_another_thread_is_applied_before_the_next_query() -> TestResult {
    let (main, _) = simulated();
    let handler = noting(&main);
    let sender = handler.sender();
    let queries: [&dyn Fn() -> bool; 3] =
        [&|| !handler.has(|_| true), &|| handler.remove(|_| true) == 0, &|| main.is_idle()];

    for finds_nothing in queries {
        handler.send("removed")?;
        elsewhere(|| sender.remove_later(|_| true));
        assert!(finds_nothing());
    }
    Ok(())
}

#[test]
fn send_latest_replaces_only_the_pending_latest_message() -> TestResult {
    let (main, mut sim) = simulated();
    let handler = noting(&main);
    let sender = handler.sender();
    let replaced = handler.send_latest(When::NOW, "first")?;
    handler.send("ordinary")?;
    elsewhere(|| sender.send_latest(When::NOW, "second"))?;
    assert!(!handler.cancel(replaced));

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 second", "0 ordinary", "0 Finished"]);
    Ok(())
}

#[test]
fn send_latest_with_a_delay_is_a_debounce() {
    let (main, mut sim) = simulated();
    let search = noting(&main);
    for (time, text) in [(0, "r"), (100, "ru"), (249, "rust"), (500, "rusty")] {
        let search = search.sender();
        sim.at(time, move |_, _| _ = search.send_latest(When::after(ms(150)), text));
    }

    sim.run(&main);
    assert_eq!(sim.log(), ["399 rust", "650 rusty", "650 EndlessSleep"]);
}

#[test]
fn a_refused_send_latest_gives_its_value_back_and_leaves_the_earlier_one() -> TestResult {
    let (main, mut sim) = simulated();
    let handler = noting(&main);
    handler.send_latest(When::NOW, "earlier")?;
    main.quit_safely();

    let error = handler.send_latest(When::NOW, "refused").unwrap_err();
    assert_eq!((error.reason(), error.into_inner()), (Refusal::Quitting, "refused"));
    sim.run(&main);
    assert_eq!(sim.log(), ["0 earlier", "0 Quit"]);
    Ok(())
}

#[test]
fn a_refused_closure_is_given_back_whole() {
    let (main, mut sim) = simulated();
    main.quit();

    main.post(note("post")).unwrap_err().into_inner()(&mut sim, &main);
    main.poster().post(note("poster")).unwrap_err().into_inner()(&mut sim, &main);
    main.poster().perform(DEFAULT, note("block")).unwrap_err().into_inner()(&mut sim, &main);
    assert_eq!(sim.log(), ["0 post", "0 poster", "0 block"]);
}
