//! Either of winit and the loop ends the other.

use std::time::Duration;

use mainspring::RunLoop;
use mainspring_winit::{Adapter, Error};

use crate::app::{App, Event};
use crate::process::with_event_loop;

#[test]
fn a_failure_of_the_loop_ends_winit_and_is_returned() {
    with_event_loop(|event_loop| {
        let (main, mut app) = (RunLoop::new().unwrap(), App::default());
        main.post(|_, main| main.fail("no disk")).unwrap();
        let error = Adapter::new(&main, &mut app).run(event_loop).unwrap_err();

        assert!(matches!(error, Error::Loop(mainspring::Error::Failed(_))), "{error:?}");
        assert_eq!(app.events.last(), Some(&Event::Exiting));
    });
}

#[test]
fn what_the_app_posts_as_it_exits_still_runs() {
    with_event_loop(|event_loop| {
        let main = RunLoop::<App>::new().unwrap();
        main.post_after(Duration::from_secs(3600), |app, _| app.log.push("not due")).unwrap();
        let local = main.local_poster();
        let mut app = App::new(move |_, winit, event| {
            if *event == Event::Exiting {
                // More than one turn has time for.
                for _ in 0..5 {
                    _ = local.post(|app, _| {
                        std::thread::sleep(Duration::from_millis(5));
                        app.log.push("saved");
                    });
                }
            }
            winit.exit();
        });
        Adapter::new(&main, &mut app).run(event_loop).unwrap();

        assert_eq!(app.log, ["saved"; 5]);
        assert!(main.is_quitting());
    });
}

#[test]
fn a_flooded_loop_that_refuses_to_quit_does_not_hold_up_the_exit() {
    fn flood(_: &mut App, main: &RunLoop<App>) {
        _ = main.post(flood);
    }
    with_event_loop(|event_loop| {
        let main = RunLoop::new().unwrap();
        main.refuse_quit();
        main.post(flood).unwrap();
        Adapter::new(&main, &mut App::new(|_, winit, _| winit.exit())).run(event_loop).unwrap();
        assert!(!main.is_quitting());
    });
}

#[test]
fn what_the_app_posts_as_it_exits_runs_after_a_stop_or_failures() {
    with_event_loop(|event_loop| {
        let main = RunLoop::<App>::new().unwrap();
        main.post(|_, main| main.stop()).unwrap();
        let local = main.local_poster();
        let mut app = App::new(move |_, _, event| {
            for error in ["first", "second"].into_iter().filter(|_| *event == Event::Exiting) {
                _ = local.post(move |_, main| main.fail(error));
                _ = local.post(|app, _| app.log.push("saved"));
            }
        });
        let error = Adapter::new(&main, &mut app).run(event_loop).unwrap_err();

        assert_eq!(app.log, ["saved"; 2]);
        assert!(
            matches!(error, Error::Loop(mainspring::Error::Failed(it)) if it.to_string() == "first")
        );
    });
}
