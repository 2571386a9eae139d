//! The loop as a future on GLib's main context, as in a GTK program.

use glib::MainContext;
use hosts::Program;
use mainspring::RunLoop;

fn main() -> anyhow::Result<()> {
    let main = RunLoop::new()?;
    let mut program = Program::start(&main, |chore| _ = glib::idle_add_once(chore))?;

    Ok(MainContext::default().block_on(mainspring_glib::run(&main, &mut program))?)
}
