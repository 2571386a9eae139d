//! The app's events are callbacks, its redraws are frames, and its gestures are scenes.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mainspring::RunLoop;
use mainspring::record::{Kind, Report};
use mainspring_winit::Adapter;
use winit::dpi::PhysicalSize;
use winit::event::WindowEvent;

use crate::app::{App, Event};
use crate::process::with_event_loop;

#[test]
fn a_stuck_event_is_reported_by_name_and_opens_its_scene() {
    const SIZE: PhysicalSize<u32> = PhysicalSize::new(321, 234);
    with_event_loop(|event_loop| {
        let main = RunLoop::<App>::new().unwrap();
        let (sender, stalls) = mpsc::channel();
        let _watchdog = main.watchdog(Duration::from_millis(20), move |report| {
            if let Report::Stalled { callback, .. } = report {
                _ = sender.send((callback.kind(), callback.label(), callback.origin().file()));
            }
        });
        let stage = main.stage().clone();
        let mut app = App::new(move |app, winit, event| match event {
            Event::Resumed => {
                app.open_window(winit);
                _ = app.window.as_ref().unwrap().request_inner_size(SIZE);
            }
            Event::Window(WindowEvent::Resized(SIZE)) if app.log.is_empty() => {
                assert!(stage.open_scenes().iter().any(|scene| scene.name() == "resize"));
                // It stays stuck until the watchdog says so.
                assert!(stalls.iter().any(|it| it == (Kind::Host, Some("Resized"), file!())));
                app.log.push("reported");
                winit.exit();
            }
            _ => {}
        });
        Adapter::new(&main, &mut app).run(event_loop).unwrap();
        assert_eq!(app.log, ["reported"]);
    });
}

#[test]
fn redraws_are_frames_that_end_the_launch_and_can_be_late() {
    const REDRAW: Event = Event::Window(WindowEvent::RedrawRequested);
    with_event_loop(|event_loop| {
        let main = RunLoop::<App>::new().unwrap();
        let recorder = main.record(4096).unwrap();
        let stage = main.stage().clone();
        let mut app = App::new(move |app, winit, event| {
            let is_launching = stage.open_scenes().iter().any(|scene| scene.name() == "launch");
            match event {
                Event::Resumed => app.open_window(winit),
                Event::Window(WindowEvent::RedrawRequested) => {
                    thread::sleep(Duration::from_millis(100));
                    winit.exit();
                }
                Event::Exiting => assert!(!is_launching),
                _ => {}
            }
        });
        Adapter::new(&main, &mut app).run(event_loop).unwrap();

        let recording = recorder.read();
        let frames: Vec<_> =
            recording.records().iter().filter(|record| record.kind() == Kind::Frame).collect();
        assert_eq!(frames.len(), app.count(&REDRAW));
        assert!(frames[0].end() > frames[0].deadline() && frames[0].origin().file() == file!());
        assert!(main.stage().last_frame().is_some());
    });
}
