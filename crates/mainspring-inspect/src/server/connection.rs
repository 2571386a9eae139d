//! One connection: a request, and its reply.

use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;

use super::call::Action;
use super::inspected_loop::{InspectedLoop, InspectedLoops};
use super::objects::{self, CallRequest};
use super::{activity, dump};
use crate::protocol::{
    Failure, FailureKind, MAX_TIMEOUT_MS, Program, Question, REPLY_LIMIT, REQUEST_LIMIT, Reply,
    Request, TraceSummary, VERSION,
};
use crate::{names, write};

/// How long a client has to send its whole request, and to make room for more of the reply.
const IO_TIMEOUT: Duration = Duration::from_secs(5);
const KEEP_ALIVE: Duration = Duration::from_secs(1);

pub(super) fn serve(stream: &UnixStream, loops: &InspectedLoops) -> io::Result<()> {
    // Some systems pass the listener's flag on.
    stream.set_nonblocking(false)?;
    stream.set_write_timeout(Some(IO_TIMEOUT))?;
    let timeout = |millis: u64| Duration::from_millis(millis.min(MAX_TIMEOUT_MS));
    match read_request(stream) {
        Err(failure) => reply::<()>(stream, Err(failure)),
        Ok(Question::Program) => reply(stream, Ok(program(loops))),
        Ok(Question::Dump { timeout_ms }) => {
            let dump = || dump::of_all(&loops.distinct(), timeout(timeout_ms));
            reply(stream, Ok(keeping_alive(stream, dump)?))
        }
        Ok(Question::Activity { window_ms }) => {
            let (distinct, window) = (loops.distinct(), Duration::from_millis(window_ms));
            reply(
                stream,
                Ok(distinct.iter().map(|it| activity::of(it, window)).collect::<Vec<_>>()),
            )
        }
        Ok(Question::Trace { redact }) => send_trace(stream, loops, redact),
        Ok(Question::Objects) => reply(stream, Ok(objects::list(&loops.all(), stream))),
        Ok(Question::Call { object, method, args, timeout_ms }) => {
            let action = Action::Invoke { method, args };
            let request = CallRequest { object, action, timeout: timeout(timeout_ms) };
            reply(stream, request.send_and_wait(&loops.all(), stream))
        }
    }
}

/// Tells the client now and then that the answer is on its way. Naming the functions of a big
/// program takes seconds, and a silent program is taken for a suspended one.
fn keeping_alive<T>(mut stream: &UnixStream, work: impl FnOnce() -> T) -> io::Result<T> {
    let (working, is_done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let tell = move || {
            while is_done.recv_timeout(KEEP_ALIVE) == Err(RecvTimeoutError::Timeout) {
                _ = stream.write_all(b"{\"working\":true}\n");
            }
        };
        thread::Builder::new().name("mainspring-peer".to_owned()).spawn_scoped(scope, tell)?;
        let _working = working;
        Ok(work())
    })
}

fn read_request(stream: &UnixStream) -> Result<Question, Failure> {
    let bad = |problem: &dyn std::fmt::Display| {
        Failure::new(FailureKind::BadRequest, format_args!("the request {problem}"))
    };
    let source = DeadlineReader { stream, deadline: Instant::now() + IO_TIMEOUT };
    let mut line = Vec::new();
    match BufReader::new(source.take(REQUEST_LIMIT as u64 + 1)).read_until(b'\n', &mut line) {
        Ok(0..=REQUEST_LIMIT) => {}
        Ok(_) => return Err(bad(&format_args!("is longer than {REQUEST_LIMIT} bytes"))),
        Err(_) => return Err(bad(&format_args!("was not a whole line within {IO_TIMEOUT:?}"))),
    }
    let json: Value = serde_json::from_slice(&line)
        .map_err(|error| bad(&format_args!("is not JSON: {error}")))?;
    if let Some(version) = json["version"].as_u64().filter(|&version| version != VERSION) {
        let message = format_args!("the program speaks protocol version {VERSION}, not {version}");
        return Err(Failure::new(FailureKind::Version, message));
    }
    let request = serde_json::from_value::<Request>(json);
    Ok(request.map_err(|error| bad(&format_args!("is not understood: {error}")))?.question)
}

/// A stream with one deadline for all of its reads.
struct DeadlineReader<'a> {
    stream: &'a UnixStream,
    deadline: Instant,
}

impl Read for DeadlineReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline - Instant::now();
        if left.is_zero() {
            return Err(ErrorKind::TimedOut.into());
        }
        self.stream.set_read_timeout(Some(left))?;
        self.stream.read(buffer)
    }
}

pub(super) fn reply<T: Serialize>(
    mut out: impl Write,
    answer: Result<T, Failure>,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(&answer.map_or_else(Reply::<T>::Error, Reply::Ok))?;
    if line.len() >= REPLY_LIMIT {
        let message = format_args!("it was done, but the answer is over {REPLY_LIMIT} bytes");
        line =
            serde_json::to_vec(&Reply::<()>::Error(Failure::new(FailureKind::TooLarge, message)))?;
    }
    line.push(b'\n');
    out.write_all(&line)
}

fn program(loops: &InspectedLoops) -> Program {
    let describe = |inspected: &Arc<InspectedLoop>| {
        let asleep = inspected.is_asleep();
        dump::of_loop(inspected, &inspected.read_running(), asleep, ())
    };
    let loops = loops.distinct().iter().map(describe).collect();
    Program { pid: std::process::id(), name: names::program(), loops }
}

fn send_trace(stream: &UnixStream, loops: &InspectedLoops, redact: bool) -> io::Result<()> {
    let recordings: Vec<_> = loops.distinct().iter().map(|it| it.recorder.read()).collect();
    let recordings: Vec<_> =
        recordings.into_iter().map(|it| if redact { it.redacted() } else { it }).collect();
    let (mut out, mut events) = (BufWriter::with_capacity(1 << 16, stream), 0);
    let sent = write::for_each_event(&recordings, &mut |event| {
        events += 1;
        serde_json::to_writer(&mut out, &Reply::<(), _>::Event(event))?;
        out.write_all(b"\n")
    });
    // Or dropping the buffer would wait for the client once more.
    sent.inspect_err(|_| _ = stream.shutdown(Shutdown::Both))?;
    let records = recordings.iter().map(|it| it.records().len() + it.running().len()).sum();
    let lost = recordings.iter().map(|it| it.lost()).sum();
    reply(&mut out, Ok(TraceSummary { events, records, lost }))?;
    out.flush()
}
