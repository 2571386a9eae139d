//! A winit animation whose assets load as deferred work, once the opening scene is over.
//!
//! `animation [FRAMES] [--stall]` ends after that many frames. `--stall` plants a slow callback,
//! to be found with the `mainspring` command.

use mainspring::{RunLoop, Scene, Slice};
use mainspring_inspect::Inspector;
use mainspring_winit::Adapter;
use std::{error::Error, ops::ControlFlow, time::Duration};
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

const OPENING_FRAMES: u32 = 30;
const ASSETS: usize = 200;

struct Animation {
    window: Option<Window>,
    drawn: u32,
    last_frame: u32,
    assets: Vec<Vec<u32>>,
    opening: Option<Scene>,
}

impl Animation {
    /// Slides the window in, and then shows the progress in its title.
    fn draw(&mut self) {
        let Some(window) = &self.window else { return };
        self.drawn += 1;
        if self.drawn < OPENING_FRAMES {
            window.set_outer_position(winit::dpi::LogicalPosition::new(self.drawn * 4, 0));
        } else {
            self.opening = None;
            window.set_title(&format!("{} of {ASSETS} assets", self.assets.len()));
        }
    }

    fn load(&mut self, slice: &Slice) -> ControlFlow<()> {
        if self.assets.is_empty() {
            println!("loading began after frame {}", self.drawn);
        }
        while self.assets.len() < ASSETS {
            self.assets.push(decode(self.assets.len() as u32));
            if !slice.has_time() {
                return ControlFlow::Continue(());
            }
        }
        println!("loading ended after frame {}", self.drawn);
        ControlFlow::Break(())
    }
}

/// Stands for decoding one image, which is short enough to fit a slice.
fn decode(seed: u32) -> Vec<u32> {
    (0..128 * 128).map(|pixel: u32| (pixel ^ seed).wrapping_mul(0x9e37_79b9)).collect()
}

impl ApplicationHandler for Animation {
    fn resumed(&mut self, winit: &ActiveEventLoop) {
        let window = winit.create_window(Window::default_attributes()).expect("a window opens");
        self.window = Some(window);
    }

    fn window_event(&mut self, winit: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::RedrawRequested if self.drawn < self.last_frame => self.draw(),
            WindowEvent::RedrawRequested | WindowEvent::CloseRequested => winit.exit(),
            _ => {}
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let frames = std::env::args().skip(1).find(|argument| argument != "--stall");
    let last_frame = frames.map_or(Ok(120), |frames| frames.parse())?;
    let main = RunLoop::<Animation>::new()?;
    let _inspector = Inspector::start(&main)?;

    // Without the scene, loading would use the gaps between the opening's frames.
    let opening = Some(main.stage().scene("opening", Duration::from_secs(2)));
    let _loader = main.defer(Duration::from_secs(5), |animation, _, slice| animation.load(slice));
    // Nothing is presented here, so there is no vsync to set the pace.
    let _pace = main.repeating_timer(Duration::from_secs(1) / 60, |animation, _, _| {
        animation.window.iter().for_each(Window::request_redraw);
    })?;
    if std::env::args().any(|argument| argument == "--stall") {
        let save = |_: &mut _, _: &_, _: &_| std::thread::sleep(Duration::from_millis(300));
        main.repeating_timer(Duration::from_secs(2), save)?.detach();
    }

    let mut animation = Animation { window: None, drawn: 0, last_frame, assets: vec![], opening };
    Adapter::new(&main, &mut animation).run(EventLoop::new()?)?;
    println!("{} frames, {} assets", animation.drawn, animation.assets.len());
    Ok(())
}
