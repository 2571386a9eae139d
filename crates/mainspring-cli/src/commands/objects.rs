//! `mainspring objects`

use anyhow::Result;
use mainspring_inspect::__command::protocol::{Method, Object};

use crate::exit::Answer;
use crate::output::Output;
use crate::styled::Line;
use crate::styled::Style::{Faint, Plain, Strong};
use crate::target::Target;

/// List the objects that a program exposes, with their methods
#[derive(clap::Args)]
pub struct Objects {
    #[command(flatten)]
    target: Target,

    /// Print one JSON object for each
    #[arg(long)]
    json: bool,
}

impl Objects {
    pub fn run(self, output: &mut Output) -> Result<Answer> {
        let client = self.target.find()?;
        let objects = client.objects()?;
        if self.json {
            objects.iter().try_for_each(|object| output.json(object))?;
        } else if objects.is_empty() {
            output.line(format_args!("Program {} exposes no objects", client.pid))?;
        } else {
            output
                .styled(objects.iter().map(describe).collect::<Vec<_>>().join(&Line::default()))?;
        }
        Ok(Answer::Yes)
    }
}

fn describe(Object { name, class, methods, .. }: &Object) -> Vec<Line> {
    let mut lines = vec![Line::of(Strong, name).and(Plain, format_args!(": {class}"))];
    for Method { name, doc, params, returns } in methods {
        let params: Vec<_> = params.iter().map(|it| format!("{}: {}", it.name, it.ty)).collect();
        let result = if returns == "()" { String::new() } else { format!(" -> {returns}") };
        lines.push(Line::of(Plain, format_args!("  {name}({}){result}", params.join(", "))));
        let summary = doc.lines().map(str::trim).take_while(|line| !line.is_empty());
        lines.extend(summary.map(|line| Line::of(Faint, format_args!("      {line}"))));
    }
    lines
}
