//! An app that notes what it is given, and hands each event to a closure.

use winit::application::ApplicationHandler;
use winit::event::{StartCause, WindowEvent};
use winit::event_loop::ActiveEventLoop;
use winit::window::{Window, WindowId};

#[derive(Debug, PartialEq)]
pub enum Event {
    New(StartCause),
    Resumed,
    User,
    Window(WindowEvent),
    AboutToWait,
    Exiting,
}

type OnEvent = Box<dyn FnMut(&mut App, &ActiveEventLoop, &Event)>;

#[derive(Default)]
pub struct App {
    pub window: Option<Window>,
    pub events: Vec<Event>,
    /// For the loop's callbacks to write in.
    pub log: Vec<&'static str>,
    on_event: Option<OnEvent>,
}

impl App {
    pub fn new(on_event: impl FnMut(&mut Self, &ActiveEventLoop, &Event) + 'static) -> Self {
        Self { on_event: Some(Box::new(on_event)), ..Self::default() }
    }

    pub fn count(&self, event: &Event) -> usize {
        self.events.iter().filter(|&other| other == event).count()
    }

    pub fn open_window(&mut self, event_loop: &ActiveEventLoop) {
        self.window = Some(event_loop.create_window(Window::default_attributes()).unwrap());
    }

    fn handle(&mut self, event_loop: &ActiveEventLoop, event: Event) {
        if let Some(mut on_event) = self.on_event.take() {
            on_event(self, event_loop, &event);
            self.on_event = Some(on_event);
        }
        self.events.push(event);
    }
}

impl<T: 'static> ApplicationHandler<T> for App {
    fn new_events(&mut self, event_loop: &ActiveEventLoop, cause: StartCause) {
        self.handle(event_loop, Event::New(cause));
    }

    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.handle(event_loop, Event::Resumed);
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, _: T) {
        self.handle(event_loop, Event::User);
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        self.handle(event_loop, Event::Window(event));
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        self.handle(event_loop, Event::AboutToWait);
    }

    fn exiting(&mut self, event_loop: &ActiveEventLoop) {
        self.handle(event_loop, Event::Exiting);
    }
}
