//! Choosing the running program that a command is about.

use anyhow::{Context, Result, bail};
use mainspring_inspect::__command::Client;
use mainspring_inspect::__command::protocol::{FOLDER_VARIABLE, MAX_TIMEOUT_MS};

#[derive(clap::Args)]
pub struct Target {
    /// The program's id or name, as `mainspring ps` lists it
    program: String,
}

impl Target {
    pub fn find(&self) -> Result<Client> {
        match self.program.parse() {
            Ok(pid) => with_id(pid),
            Err(_) => named(&self.program),
        }
    }
}

/// Reads a `--timeout`.
pub fn timeout_parser() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(1..=MAX_TIMEOUT_MS)
}

/// The folders that are searched, in words.
pub fn folders() -> Result<String> {
    let folders = Client::folders()?;
    Ok(folders.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(" or "))
}

fn with_id(pid: u32) -> Result<Client> {
    let absent = absent(&format!("with the id {pid}"))?;
    Client::all()?.into_iter().find(|client| client.pid == pid).context(absent)
}

fn named(name: &str) -> Result<Client> {
    let (mut matches, mut others) = (Vec::new(), Vec::new());
    for (client, answer) in Client::list_programs()? {
        // It may have this name, and a call must not reach its namesake instead.
        let unknown = || format!("give an id, since program {} may be `{name}`", client.pid);
        match answer.with_context(unknown)?.name {
            own if own == name => matches.push(client),
            own => others.push(format!("{own} ({})", client.pid)),
        }
    }
    match &matches[..] {
        [only] => Ok(only.clone()),
        [] if others.is_empty() => bail!(absent(&format!("named `{name}`"))?),
        [] => bail!("no program is named `{name}`; `mainspring ps` lists {}", others.join(", ")),
        several => {
            let ids: Vec<_> = several.iter().map(|client| client.pid.to_string()).collect();
            bail!("{} programs are named `{name}`; give an id: {}", ids.len(), ids.join(", "))
        }
    }
}

fn absent(which: &str) -> Result<String> {
    Ok(format!(
        "no program {which} serves in {}; it must start an Inspector, as this user and with the \
         same {FOLDER_VARIABLE} and XDG_RUNTIME_DIR",
        folders()?
    ))
}
