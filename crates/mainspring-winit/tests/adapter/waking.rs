//! The loop's work arrives, and the app notices nothing of it.

use std::cell::RefCell;
use std::thread;
use std::time::{Duration, Instant};

use mainspring::{RunLoop, task};
use mainspring_winit::Adapter;
use winit::event::{StartCause, WindowEvent};
use winit::event_loop::{ControlFlow, EventLoop};

use crate::app::{App, Event};
use crate::process::with_event_loop;

/// Long enough for winit to fall asleep.
const NAP: Duration = Duration::from_millis(20);

pub const EACH_KIND: [&str; 4] = ["timer", "offload", "future", "post"];

/// Starts a chain in which each kind of work follows a sleep, and whose last link quits.
pub fn start_each_kind_of_work(main: &RunLoop<App>) {
    let (local, remote) = (main.local_poster(), main.poster());
    let future = async move {
        task::sleep(NAP).await;
        local.call(|app, _| app.log.push("future")).await.unwrap();
        thread::spawn(move || {
            thread::sleep(NAP);
            _ = remote.post(|app, main| {
                app.log.push("post");
                main.quit();
            });
        });
    };
    main.post_after(NAP, |app, main| {
        app.log.push("timer");
        let on_result = |app: &mut App, main: &RunLoop<App>, _| {
            app.log.push("offload");
            main.spawn(future).detach();
        };
        main.offload(|_| thread::sleep(NAP), on_result).detach();
    })
    .unwrap();
}

#[test]
fn work_arrives_with_no_user_event_and_no_deadline_for_the_app() {
    with_event_loop(|event_loop| {
        let main = RunLoop::new().unwrap();
        start_each_kind_of_work(&main);
        let mut app = App::new(|_, winit, _| assert_eq!(winit.control_flow(), ControlFlow::Wait));
        Adapter::new(&main, &mut app).run(event_loop).unwrap();

        assert_eq!(app.log, EACH_KIND);
        assert_eq!(app.count(&Event::User), 0);
        for event in &app.events {
            if let Event::New(cause) = event {
                let is_plain =
                    matches!(cause, StartCause::WaitCancelled { requested_resume: None, .. });
                assert!(is_plain || *cause == StartCause::Init, "{cause:?}");
            }
        }
    });
}

#[test]
fn work_forces_no_redraw() {
    const REDRAW: Event = Event::Window(WindowEvent::RedrawRequested);
    const TICKS: usize = 100;
    with_event_loop(|event_loop| {
        let main = RunLoop::<App>::new().unwrap();
        let _ticks = main.repeating_timer(Duration::from_millis(1), |app, main, _| {
            app.log.extend((app.count(&REDRAW) > 0).then_some("tick"));
            if app.log.len() == TICKS {
                main.quit();
            }
        });
        let mut app = App::new(|app, winit, event| {
            if *event == Event::Resumed {
                app.open_window(winit);
            }
        });
        Adapter::new(&main, &mut app).run(event_loop).unwrap();
        // The system asks for one or two as the window opens.
        assert!(app.count(&REDRAW) <= 3, "{} redraws", app.count(&REDRAW));
    });
}

#[test]
fn the_apps_own_deadline_is_kept_among_the_loops() {
    with_event_loop(|event_loop| {
        let main = RunLoop::<App>::new().unwrap();
        let _ticks = main.repeating_timer(Duration::from_millis(3), |_, _, _| {});
        let deadline = Instant::now() + 5 * NAP;
        let mut app = App::new(move |_, winit, event| match event {
            Event::Resumed => winit.set_control_flow(ControlFlow::WaitUntil(deadline)),
            Event::New(StartCause::ResumeTimeReached { requested_resume, .. }) => {
                assert!(*requested_resume == deadline && Instant::now() >= deadline);
                winit.exit();
            }
            _ => {}
        });
        Adapter::new(&main, &mut app).run(event_loop).unwrap();
        assert_eq!(app.events.last(), Some(&Event::Exiting));
    });
}

#[test]
fn the_app_gets_each_of_its_own_unit_events_and_no_more() {
    const EVENTS: usize = 200;
    with_event_loop(|event_loop: EventLoop<()>| {
        let main = RunLoop::<App>::new().unwrap();
        let (proxy, poster) = (event_loop.create_proxy(), main.poster());
        thread::spawn(move || {
            for _ in 0..EVENTS {
                poster.post(|_, _| {}).unwrap();
                proxy.send_event(()).unwrap();
                thread::sleep(Duration::from_micros(200));
            }
        });
        let local = main.local_poster();
        let mut app = App::new(move |app, _, event| {
            if *event == Event::User && app.count(event) + 1 == EVENTS {
                _ = local.post_after(NAP, |_, main| main.quit());
            }
        });
        Adapter::new(&main, &mut app).run(event_loop).unwrap();
        assert_eq!(app.count(&Event::User), EVENTS);
    });
}

#[test]
fn shared_state_is_free_during_each_event() {
    with_event_loop(|event_loop: EventLoop<u8>| {
        let main = RunLoop::<u32>::new().unwrap();
        let state: &RefCell<u32> = Box::leak(Box::default());
        let poster = main.poster();
        let mut app = App::new(move |_, winit, event| match *state.borrow_mut() {
            10.. => winit.exit(),
            _ if *event == Event::AboutToWait => _ = poster.post(|count, _| *count += 1),
            _ => {}
        });
        Adapter::with_state(&main, state, &mut app).wake_with(|| 0).run(event_loop).unwrap();
        assert_eq!(state.take(), 10);
    });
}

#[test]
fn winit_sleeps_until_a_distant_deadline() {
    with_event_loop(|event_loop| {
        let (main, mut app) = (RunLoop::new().unwrap(), App::default());
        main.post(|_, _| {}).unwrap();
        let almost = Instant::now() + 24 * NAP;
        main.post_after(25 * NAP, |_, main| main.quit()).unwrap();
        Adapter::new(&main, &mut app).run(event_loop).unwrap();

        // The start takes a few rounds, and so may a deadline if winit wakes a little early.
        let sleeps = app.events.iter().filter(|event| {
            matches!(event, Event::New(StartCause::WaitCancelled { start, .. }) if *start < almost)
        });
        assert!(sleeps.count() < 10, "{:?}", app.events);
    });
}
