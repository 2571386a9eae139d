//! Finding the programs that serve, and asking them.

#![allow(missing_docs, reason = "not public API; the manual defines each question")]

mod error;
mod state;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::error::ClientError;
pub use self::state::LoopState;
use crate::folder::{Folder, is_same_user};
use crate::format::TraceFile;
use crate::protocol::{
    Activity, Dump, Failure, FailureKind, Loop, Object, Program, Question, REPLY_LIMIT,
    REQUEST_LIMIT, Request, TraceSummary, VERSION,
};

type Result<T> = std::result::Result<T, ClientError>;

/// How long the server may be silent, beyond any wait for its loop.
const REPLY_TIMEOUT: Duration = Duration::from_secs(3);
/// The server lays a whole trace out before it sends the first event.
const TRACE_TIMEOUT: Duration = Duration::from_secs(60);

/// Asks one program. Each question has a connection of its own.
#[derive(Clone, Debug)]
pub struct Client {
    pub pid: u32,
    socket: PathBuf,
}

impl Client {
    /// The folders that are searched.
    pub fn folders() -> Result<Vec<PathBuf>> {
        Ok(Folder::places()?)
    }

    /// One for each live program, in the order of their ids.
    pub fn all() -> Result<Vec<Self>> {
        let mut sockets = BTreeMap::new();
        for (rank, place) in Folder::places()?.into_iter().enumerate() {
            let folder = match Folder::find(place) {
                Ok(Some(folder)) => folder,
                Err(error) if rank == 0 => return Err(error.into()),
                // Anyone can take a name in the temporary folder, and no program serves there then.
                Ok(None) | Err(_) => continue,
            };
            for pid in folder.programs()? {
                sockets.entry(pid).or_insert_with(|| folder.socket(pid));
            }
        }
        Ok(sockets.into_iter().map(|(pid, socket)| Self { pid, socket }).collect())
    }

    /// Asks every live program what it is, all at once, so that the time-outs of suspended ones do
    /// not add up.
    pub fn list_programs() -> Result<Vec<(Self, Result<Program>)>> {
        let clients = Self::all()?;
        let answers: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = clients.iter().map(|it| scope.spawn(|| it.program())).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().expect("asking does not panic"))
                .collect()
        });
        let all = clients.into_iter().zip(answers);
        Ok(all.filter(|(_, answer)| !matches!(answer, Err(ClientError::Gone(_)))).collect())
    }

    pub fn program(&self) -> Result<Program> {
        self.ask(Question::Program)
    }

    pub fn dump(&self, timeout_ms: u64) -> Result<Vec<Loop<Dump>>> {
        self.ask(Question::Dump { timeout_ms })
    }

    pub fn activity(&self, window_ms: u64) -> Result<Vec<Loop<Activity>>> {
        self.ask(Question::Activity { window_ms })
    }

    pub fn objects(&self) -> Result<Vec<Object>> {
        self.ask(Question::Objects)
    }

    /// The result is the program's own text, since parsing may change a number's last digit.
    pub fn call(
        &self,
        object: String,
        method: String,
        args: Value,
        timeout_ms: u64,
    ) -> Result<Box<RawValue>> {
        self.ask(Question::Call { object, method, args, timeout_ms })
    }

    /// Writes what the program's recorders hold to `out`, as a trace file.
    pub fn write_trace(&self, out: impl Write, redact: bool) -> Result<TraceSummary> {
        let mut file = TraceFile::new(out);
        let push = |event: &RawValue| file.push(&event).map_err(ClientError::Write);
        let summary: TraceSummary = self.ask_with_events(Question::Trace { redact }, push)?;
        if summary.events == 0 {
            return Err(self.no_answer("sent no trace"));
        }
        file.finish().map_err(ClientError::Write)?;
        Ok(summary)
    }

    fn ask<T: DeserializeOwned>(&self, question: Question) -> Result<T> {
        self.ask_with_events(question, |_| Ok(()))
    }

    fn ask_with_events<T: DeserializeOwned>(
        &self,
        question: Question,
        mut on_event: impl FnMut(&RawValue) -> Result<()>,
    ) -> Result<T> {
        let (mut reply, mut line) = (self.send(question)?, Vec::new());
        loop {
            line.clear();
            let read = reply.by_ref().take(REPLY_LIMIT as u64).read_until(b'\n', &mut line);
            read.map_err(|error| self.explain(error))?;
            if !line.ends_with(b"\n") {
                return Err(match line.len() {
                    REPLY_LIMIT => {
                        self.no_answer(&format!("sent over {REPLY_LIMIT} bytes in a line"))
                    }
                    _ => ClientError::Gone(self.pid),
                });
            }
            let garbled = |error| self.no_answer(&format!("sent a garbled reply: {error}"));
            // Not an enum: a later release may send other lines, and more in these.
            let fields: HashMap<&str, &RawValue> =
                serde_json::from_slice(&line).map_err(garbled)?;
            if let Some(event) = fields.get("event") {
                on_event(event)?;
            } else if let Some(answer) = fields.get("ok") {
                return serde_json::from_str(answer.get()).map_err(garbled);
            } else if let Some(failure) = fields.get("error") {
                let failure = serde_json::from_str(failure.get()).map_err(garbled)?;
                return Err(ClientError::Declined(failure));
            }
        }
    }

    fn send(&self, question: Question) -> Result<BufReader<UnixStream>> {
        let timeout = match question {
            Question::Dump { timeout_ms } | Question::Call { timeout_ms, .. } => {
                REPLY_TIMEOUT + Duration::from_millis(timeout_ms)
            }
            Question::Trace { .. } => TRACE_TIMEOUT,
            _ => REPLY_TIMEOUT,
        };
        let request = serde_json::to_string(&Request { version: VERSION, question });
        let request = request.expect("a request's keys are all strings") + "\n";
        if request.len() > REQUEST_LIMIT {
            let message = format!("the request is longer than {REQUEST_LIMIT} bytes");
            return Err(ClientError::Declined(Failure::new(FailureKind::BadRequest, message)));
        }

        let mut stream = UnixStream::connect(&self.socket).map_err(|error| self.explain(error))?;
        if !is_same_user(&stream).map_err(|error| self.explain(error))? {
            return Err(self.no_answer("is another user's"));
        }
        // These fail if the server has refused and hung up already, and its reply says why.
        _ = stream.set_read_timeout(Some(timeout));
        _ = stream.set_write_timeout(Some(timeout));
        _ = stream.write_all(request.as_bytes());
        Ok(BufReader::with_capacity(1 << 16, stream))
    }

    fn explain(&self, error: io::Error) -> ClientError {
        use ErrorKind::{ConnectionRefused, ConnectionReset, NotFound, TimedOut, WouldBlock};
        match error.kind() {
            NotFound | ConnectionRefused | ConnectionReset => ClientError::Gone(self.pid),
            WouldBlock | TimedOut => {
                self.no_answer("does not answer; it may be suspended, or in a debugger")
            }
            _ => {
                ClientError::NoAnswer(format!("cannot talk to {}: {error}", self.socket.display()))
            }
        }
    }

    fn no_answer(&self, problem: &str) -> ClientError {
        ClientError::NoAnswer(format!("program {} {problem}", self.pid))
    }
}
