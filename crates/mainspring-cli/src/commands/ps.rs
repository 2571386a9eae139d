//! `mainspring ps`

use anyhow::Result;
use mainspring_inspect::__command::protocol::Program;
use mainspring_inspect::__command::{Client, ClientError};
use serde_json::json;

use crate::exit::Answer;
use crate::output::Output;
use crate::styled::Line;
use crate::styled::Style::{Bad, Faint, Plain};
use crate::{state, target, words};

/// List this user's programs that can be inspected, with a row for each loop
#[derive(clap::Args)]
pub struct Ps {
    /// Print one JSON object for each program
    #[arg(long)]
    json: bool,
}

impl Ps {
    pub fn run(self, output: &mut Output) -> Result<Answer> {
        let programs = Client::list_programs()?;
        if self.json {
            programs.iter().try_for_each(|(Client { pid, .. }, answer)| match answer {
                Ok(program) => output.json(program),
                Err(error) => output.json(&json!({ "pid": pid, "error": error.to_failure() })),
            })?;
        } else if programs.is_empty() {
            output.line(format_args!("No program serves in {}", target::folders()?))?;
        } else {
            output.styled(table(&programs))?;
        }
        Ok(Answer::Yes)
    }
}

fn table(programs: &[(Client, Result<Program, ClientError>)]) -> Vec<Line> {
    let answers = || programs.iter().filter_map(|(_, answer)| answer.as_ref().ok());
    let names = words::widest(answers().map(|program| &program.name)).max("PROGRAM".len());
    let loops = answers().flat_map(|program| &program.loops).map(|it| &it.name);
    let loops = words::widest(loops).max("LOOP".len());

    let heads = format!("{:>7}  {:names$}  {:loops$}  STATE", "PID", "PROGRAM", "LOOP");
    let mut rows = vec![Line::of(Faint, heads)];
    for (Client { pid, .. }, answer) in programs {
        let start = Line::of(Plain, format_args!("{pid:>7}  "));
        match answer {
            Ok(Program { name, loops: all, .. }) => rows.extend(all.iter().map(|it| {
                let names = format!("{name:names$}  {:loops$}  ", it.name);
                start.clone().and(Plain, names).then(state::describe(it.state()))
            })),
            Err(error) => rows.push(start.and(Bad, error)),
        }
    }
    rows
}
