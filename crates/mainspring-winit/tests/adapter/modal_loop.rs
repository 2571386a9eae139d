//! What Windows does while a window is dragged: user and window events come, but no `new_events`
//! or `about_to_wait`, and so no control flow.

use mainspring::RunLoop;
use mainspring_winit::Adapter;
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::window::WindowId;

use crate::app::{App, Event};
use crate::process::with_event_loop;
use crate::waking::{EACH_KIND, start_each_kind_of_work};

/// Begins the drag after the first `about_to_wait`, and never ends it.
struct Dragged<H> {
    handler: H,
    is_dragged: bool,
}

impl<H: ApplicationHandler> ApplicationHandler for Dragged<H> {
    fn resumed(&mut self, winit: &ActiveEventLoop) {
        self.handler.resumed(winit);
    }

    fn user_event(&mut self, winit: &ActiveEventLoop, (): ()) {
        self.handler.user_event(winit, ());
    }

    fn window_event(&mut self, winit: &ActiveEventLoop, window: WindowId, event: WindowEvent) {
        self.handler.window_event(winit, window, event);
    }

    fn about_to_wait(&mut self, winit: &ActiveEventLoop) {
        if !std::mem::replace(&mut self.is_dragged, true) {
            self.handler.about_to_wait(winit);
        }
        winit.set_control_flow(ControlFlow::Wait);
    }
}

fn run_dragged(event_loop: EventLoop<()>, main: &RunLoop<App>, app: &mut App) {
    let handler = Adapter::new(main, app).into_handler(&event_loop).unwrap();
    let mut dragged = Dragged { handler, is_dragged: false };
    event_loop.run_app(&mut dragged).unwrap();
    dragged.handler.finish().unwrap();
    assert_eq!(app.count(&Event::AboutToWait), 1);
}

#[test]
fn each_kind_of_work_arrives_during_a_drag() {
    with_event_loop(|event_loop| {
        let (main, mut app) = (RunLoop::new().unwrap(), App::default());
        start_each_kind_of_work(&main);
        run_dragged(event_loop, &main, &mut app);
        assert_eq!(app.log, EACH_KIND);
    });
}

/// The flood has no end of its own, and each redraw needs a turn to request it.
#[test]
fn a_flood_and_redraws_take_turns_during_a_drag() {
    const REDRAW: Event = Event::Window(WindowEvent::RedrawRequested);
    fn flood(app: &mut App, main: &RunLoop<App>) {
        if app.log.pop().is_some() {
            app.window.as_ref().unwrap().request_redraw();
        }
        if app.count(&REDRAW) < 20 { _ = main.post(flood) } else { main.quit() }
    }
    with_event_loop(|event_loop| {
        let main = RunLoop::new().unwrap();
        main.post(flood).unwrap();
        let mut app = App::new(|app, winit, event| match event {
            Event::Resumed => app.open_window(winit),
            Event::Window(WindowEvent::RedrawRequested) => app.log.push("drawn"),
            _ => {}
        });
        run_dragged(event_loop, &main, &mut app);
        assert!(app.count(&REDRAW) >= 20);
    });
}

/// Delivers input for as long as winit does not exit, with no other event in between.
struct EndlessInput<H>(H);

impl<H: ApplicationHandler> ApplicationHandler for EndlessInput<H> {
    fn resumed(&mut self, winit: &ActiveEventLoop) {
        self.0.about_to_wait(winit);
        while !winit.exiting() {
            self.0.window_event(winit, WindowId::dummy(), WindowEvent::Focused(true));
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, _: WindowEvent) {}

    fn about_to_wait(&mut self, winit: &ActiveEventLoop) {
        self.0.about_to_wait(winit);
    }
}

#[test]
fn each_kind_of_work_arrives_during_endless_input() {
    with_event_loop(|event_loop| {
        let (main, mut app) = (RunLoop::new().unwrap(), App::default());
        start_each_kind_of_work(&main);
        let handler = Adapter::new(&main, &mut app).into_handler(&event_loop).unwrap();
        event_loop.run_app(&mut EndlessInput(handler)).unwrap();
        assert_eq!(app.log, EACH_KIND);
    });
}
