//! Listing the exposed objects and calling their methods, from a client's thread.

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant};

use mainspring::When;
use mainspring_reflect::ClassKind;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::Value;

use super::call::{Action, Call, describe};
use super::inspected_loop::InspectedLoop;
use super::lock::lock;
use crate::names::Origin;
use crate::protocol::{Failure, FailureKind, Object};

/// How often a call that waits for its loop looks whether its client is still there.
const CLIENT_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// How long a listing waits for a loop to say what is behind its trait objects.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn list(loops: &[Arc<InspectedLoop>], client: &UnixStream) -> Vec<Object> {
    let mut objects = Vec::new();
    for inspected in loops {
        let (thread, exposed) =
            (inspected.read_running().thread(), lock(&inspected.objects).clone());
        let deadline = Instant::now() + DESCRIBE_TIMEOUT;
        let ask = |name: &str| {
            let (action, timeout) = (Action::Describe { thread }, deadline - Instant::now());
            let request = CallRequest { object: name.to_owned(), action, timeout };
            serde_json::from_value(request.send_and_wait(loops, client).ok()?).ok()
        };
        objects.extend(exposed.into_iter().map(|(name, class)| {
            let own = (class.kind() == ClassKind::Interface).then(|| ask(&name)).flatten();
            own.unwrap_or_else(|| describe(name, &class, thread))
        }));
    }
    objects
}

/// A call, as a client asks for it.
pub(super) struct CallRequest {
    pub(super) object: String,
    pub(super) action: Action,
    pub(super) timeout: Duration,
}

impl CallRequest {
    /// Waits for the result. A call that has not begun when its time is up, or when its client
    /// goes, never does.
    pub(super) fn send_and_wait(
        self,
        loops: &[Arc<InspectedLoop>],
        client: &UnixStream,
    ) -> Result<Value, Failure> {
        let Self { object, action, timeout } = self;
        let (inspected, deadline) = (owner_of(&object, loops)?, Instant::now() + timeout);
        // It may have given up while this process was suspended.
        if is_gone(client) {
            return Err(Failure::new(FailureKind::Cancelled, "the client has gone"));
        }
        let (answers, answer) = mpsc::channel();
        let ended = || {
            Failure::new(
                FailureKind::Cancelled,
                "the call did not run: its loop or inspector has ended",
            )
        };
        let call = Call { object, action, answers };
        let ticket = inspected.calls.send_when(When::FRONT, call).map_err(|_| ended())?;
        loop {
            match answer.recv_timeout(CLIENT_CHECK_INTERVAL.min(deadline - Instant::now())) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Disconnected) => return Err(ended()),
                Err(RecvTimeoutError::Timeout) if Instant::now() < deadline && !is_gone(client) => {
                }
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        if inspected.calls.cancel(ticket) {
            let cause = why_not_started(inspected);
            let message = format!("the call was cancelled after {timeout:?}, unstarted: {cause}");
            return Err(Failure::new(FailureKind::Cancelled, message));
        }
        answer.try_recv().unwrap_or_else(|error| match error {
            TryRecvError::Disconnected => Err(ended()),
            TryRecvError::Empty => Err(Failure::new(
                FailureKind::Running,
                format!("the call has begun, and after {timeout:?} still runs"),
            )),
        })
    }
}

fn owner_of<'a>(
    object: &str,
    loops: &'a [Arc<InspectedLoop>],
) -> Result<&'a InspectedLoop, Failure> {
    if let Some(owner) = loops.iter().find(|it| lock(&it.objects).contains_key(object)) {
        return Ok(owner);
    }
    let names: Vec<_> = loops.iter().flat_map(|it| lock(&it.objects).clone().into_keys()).collect();
    let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    Err(Failure::new(
        FailureKind::Refused,
        format!("no object is named `{object}`; the program exposes {known}"),
    ))
}

/// A client that has only shut down its writing is still there.
fn is_gone(client: &UnixStream) -> bool {
    let mut polled = [PollFd::new(client, PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().contains(PollFlags::HUP)
}

fn why_not_started(inspected: &InspectedLoop) -> String {
    match inspected.read_running().running().last() {
        None => "the loop is outside any recorded run".to_owned(),
        Some(last) if last.kind().is_callback() => {
            format!("the loop is in the {} from {}", last.kind(), Origin(last.origin()))
        }
        Some(run) => format!("the loop runs in mode {}, from {}", run.mode(), Origin(run.origin())),
    }
}
