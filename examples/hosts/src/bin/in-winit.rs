//! The loop inside a winit app that has user events of its own, with its redraws as the frames.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use hosts::{Chore, Program};
use mainspring::RunLoop;
use mainspring_winit::Adapter;
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

enum UserEvent {
    Wake,
    Chore(Chore),
}

struct App<'a> {
    program: &'a RefCell<Program>,
    window: Rc<OnceCell<Window>>,
    /// The system asks for redraws too, which are no frames of the animation.
    wants_frame: Rc<Cell<bool>>,
}

impl ApplicationHandler<UserEvent> for App<'_> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let open = || event_loop.create_window(Window::default_attributes());
        self.window.get_or_init(|| open().expect("a window opens"));
    }

    fn user_event(&mut self, _: &ActiveEventLoop, event: UserEvent) {
        if let UserEvent::Chore(chore) = event {
            chore();
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::RedrawRequested if self.wants_frame.take() => {
                self.program.borrow_mut().draw();
            }
            WindowEvent::CloseRequested => event_loop.exit(),
            _ => {}
        }
    }
}

fn main() -> anyhow::Result<()> {
    let event_loop = EventLoop::with_user_event().build()?;
    let main = RunLoop::new()?;

    let (window, wants_frame) = (Rc::new(OnceCell::<Window>::new()), Rc::new(Cell::new(false)));
    let request_frame = {
        let (window, wants_frame) = (window.clone(), wants_frame.clone());
        move || {
            wants_frame.set(true);
            window.get().inspect(|window| window.request_redraw());
        }
    };
    let proxy = event_loop.create_proxy();
    let give_host = move |chore| _ = proxy.send_event(UserEvent::Chore(chore));
    let program = RefCell::new(Program::start_with_frames(&main, request_frame, give_host)?);

    let mut app = App { program: &program, window, wants_frame };
    Adapter::with_state(&main, &program, &mut app).wake_with(|| UserEvent::Wake).run(event_loop)?;
    Ok(())
}
