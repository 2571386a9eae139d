//! `mainspring trace`

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use mainspring_inspect::__command::protocol::TraceSummary;
use mainspring_inspect::__command::{Client, ClientError};
use serde_json::json;

use crate::exit::Answer;
use crate::output::Output;
use crate::target::Target;
use crate::words;

/// Save what a program's recorders hold, for `mainspring report` and for Perfetto
#[derive(clap::Args)]
pub struct Trace {
    #[command(flatten)]
    target: Target,

    /// The file to write or replace, or - for standard output [default: a new trace-PID.json]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Leave out the paths, addresses and programs that were waited on, and the folders of stacks' files
    #[arg(long)]
    redact: bool,

    /// Say what was saved as one JSON object
    #[arg(long)]
    json: bool,
}

impl Trace {
    pub fn run(self, output: &mut Output) -> Result<Answer> {
        let client = self.target.find()?;
        let path = self.output.unwrap_or_else(|| unused_name(client.pid));
        if path == Path::new("-") {
            let mut text = Vec::new();
            fetch(&client, self.redact, &mut text, &path)?;
            String::from_utf8(text)?.lines().try_for_each(|line| output.json_text(line))?;
            return Ok(Answer::Yes);
        }

        let TraceSummary { events, records, lost } = save(&client, self.redact, &path)?;
        let file = path.display().to_string();
        if self.json {
            output.json(
                &json!({ "file": file, "records": records, "events": events, "lost": lost }),
            )?;
        } else {
            output.line(format_args!("Saved {} in {file}", words::count(records, "record")))?;
        }
        Ok(Answer::Yes)
    }
}

fn unused_name(pid: u32) -> PathBuf {
    let suffixes = [String::new()].into_iter().chain((2_u64..).map(|number| format!("-{number}")));
    let mut names = suffixes.map(|suffix| PathBuf::from(format!("trace-{pid}{suffix}.json")));
    names.find(|name| fs::symlink_metadata(name).is_err()).expect("the numbers do not run out")
}

/// A file is replaced only by a whole trace. A pipe or a device is written to as it is.
fn save(client: &Client, redact: bool, path: &Path) -> Result<TraceSummary> {
    let cannot = || format!("cannot write {}", path.display());
    let (target, old) =
        (path.canonicalize().unwrap_or_else(|_| path.to_owned()), fs::metadata(path));
    if old.as_ref().is_ok_and(|old| !old.is_file()) {
        return fetch(client, redact, File::create(path).with_context(cannot)?, path);
    }
    let kept = old.ok().map(|old| old.permissions());
    let permissions = kept.clone().unwrap_or(Permissions::from_mode(0o666));
    let folder = target.parent().with_context(cannot)?;
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
    // Without the draft's own name, which means nothing to the user.
    let draft = draft.map_err(|error| std::io::Error::from(error.kind())).with_context(cannot)?;
    if let Some(kept) = kept {
        // The umask has applied to the draft, as it should only to a new file.
        draft.as_file().set_permissions(kept).with_context(cannot)?;
    }
    let summary = fetch(client, redact, draft.as_file(), path)?;
    draft.persist(&target).map_err(|failed| failed.error).with_context(cannot)?;
    Ok(summary)
}

fn fetch(client: &Client, redact: bool, out: impl Write, name: &Path) -> Result<TraceSummary> {
    client.write_trace(out, redact).map_err(|error| match error {
        ClientError::Write(error) => anyhow!("cannot write {}: {error}", name.display()),
        error => error.into(),
    })
}
