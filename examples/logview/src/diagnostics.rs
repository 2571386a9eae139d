//! `--inspect`, `--trace` and `--stall`: finding out why a frame was late, and making one so.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mainspring::RunLoop;
use mainspring::record::Recorder;
use mainspring_inspect::Inspector;

use crate::viewer::Viewer;

/// In 21 MB: minutes of scrolling, or 13 s of a flood.
const TRACED_RECORDS: usize = 1 << 18;
/// The middle of the shortest headless run.
const STALL_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub struct Diagnostics {
    /// Serve the mainspring command, which can then watch the loop and call the view
    #[arg(long)]
    inspect: bool,

    /// Record the loop, and on exit save a trace for `mainspring report` and Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// After a second, run one message that blocks the loop for MS milliseconds
    #[arg(long, value_name = "MS", allow_negative_numbers = true)]
    stall: Option<u64>,
}

/// The trace that is to be saved on exit.
pub struct Trace {
    recorder: Recorder,
    path: PathBuf,
}

impl Diagnostics {
    /// Starts what was asked for, on a loop that shows `log`.
    pub fn start(self, main: &RunLoop<Viewer>, log: &File) -> Result<Option<Trace>> {
        let trace = self.trace.map(|path| Trace::start(main, path, log)).transpose()?;
        if self.inspect {
            let inspector = Inspector::start(main)?;
            inspector.expose("view", |viewer| viewer)?;
            inspector.detach();
        }
        if let Some(length) = self.stall.map(Duration::from_millis) {
            // It is refused only when the loop is quitting.
            let _ = main.post_after(STALL_AFTER, move |_, _| thread::sleep(length));
        }
        Ok(trace)
    }
}

impl Trace {
    /// Tries the file now, so that a long run is not recorded in vain.
    fn start(main: &RunLoop<Viewer>, path: PathBuf, log: &File) -> Result<Self> {
        let identity = |file: &File| file.metadata().map(|it| (it.dev(), it.ino()));
        let file = File::options().append(true).create(true).open(&path);
        let is_the_log = identity(&file.with_context(|| cannot_write(&path))?)? == identity(log)?;
        ensure!(!is_the_log, "{}: it is the log", cannot_write(&path));
        Ok(Self { recorder: main.record(TRACED_RECORDS)?, path })
    }

    pub fn save(self) -> Result<()> {
        File::create(&self.path)
            .and_then(|file| mainspring_inspect::write_trace(file, &[self.recorder.read()]))
            .with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the trace {}", path.display())
}
