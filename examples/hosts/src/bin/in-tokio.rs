//! The loop as a future on a tokio runtime.

use hosts::Program;
use mainspring::RunLoop;
use tokio::{runtime, task};

fn main() -> anyhow::Result<()> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let main = RunLoop::new()?;
    let mut program = Program::start(&main, |chore| _ = task::spawn(async { chore() }))?;

    Ok(runtime.block_on(mainspring_tokio::run(&main, &mut program))?)
}
