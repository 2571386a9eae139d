//! `mainspring top`

use std::io::{self, IsTerminal};

use anyhow::Result;
use serde_json::json;

use crate::exit::Answer;
use crate::output::Output;
use crate::styled::{self, Line};
use crate::target::Target;
use crate::top::{self, Page};

/// Watch a program's frame times and its costliest lines
///
/// Tab shows the next loop, Space pauses, and q quits. With no terminal, it prints each loop once.
#[derive(clap::Args)]
pub struct Top {
    #[command(flatten)]
    target: Target,

    /// How far back to look
    #[arg(long, value_name = "MS", default_value_t = 5000, value_parser = clap::value_parser!(u64).range(1..))]
    window: u64,

    /// Print one JSON object, once
    #[arg(long)]
    json: bool,
}

impl Top {
    pub fn run(self, output: &mut Output) -> Result<Answer> {
        let (client, window_ms) = (self.target.find()?, self.window);
        let program = client.program()?;
        let ask = move || client.activity(window_ms);
        let loops = ask()?;
        if self.json {
            output.json(&json!({ "pid": program.pid, "name": program.name, "loops": loops }))?;
        } else if io::stdin().is_terminal() && styled::obeys_escapes() {
            top::run(program, loops, ask)?;
        } else {
            let width = styled::screen_size().0;
            let page =
                |shown| Page { program: &program, loops: &loops, shown, width, height: None };
            let pages: Vec<_> = (0..loops.len()).map(|shown| page(shown).draw()).collect();
            output.styled(pages.join(&Line::default()))?;
        }
        Ok(Answer::Yes)
    }
}
