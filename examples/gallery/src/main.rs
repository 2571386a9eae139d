//! `gallery FOLDER` shows the JPEG and PNG pictures of a folder, and says so when it stalls.

use std::cell::RefCell;
use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use gallery::{Gallery, View};
use mainspring::RunLoop;
use mainspring_winit::{Adapter, eframe_wake};
use winit::event_loop::EventLoop;

fn main() -> ExitCode {
    let Some(folder) = std::env::args_os().nth(1) else {
        eprintln!("Usage: gallery FOLDER");
        return ExitCode::from(2);
    };
    match run(folder.into()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(folder: PathBuf) -> Result<(), Box<dyn Error>> {
    let main = RunLoop::new()?;
    let _recorder = main.record_with_stacks(16_384)?;
    let _watchdog = main.watchdog(Duration::from_millis(200), |report| eprintln!("{report}"))?;

    let gallery = RefCell::new(Gallery::default());
    let event_loop = EventLoop::with_user_event().build()?;
    let create: eframe::AppCreator = Box::new(|creation| {
        gallery.borrow_mut().open(&main, &creation.egui_ctx, folder);
        Ok(Box::new(View::new(&main, &gallery)))
    });
    let mut app = eframe::create_native("Gallery", Default::default(), create, &event_loop);
    Adapter::with_state(&main, &gallery, &mut app).wake_with(eframe_wake!()).run(event_loop)?;

    // `create_native` only logs its errors.
    if !gallery.borrow().was_opened() {
        return Err("eframe could not open a window with OpenGL".into());
    }
    Ok(())
}
