//! The message by which a loop is asked to use an exposed object, and what the loop does with it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use mainspring_reflect::{self as reflect, Class, ErrorKind, Type};
use serde_json::{Value, json};

use crate::protocol::{Failure, FailureKind, Method, Object, Param};

pub(super) fn describe(name: String, class: &Class, thread: u32) -> Object {
    let param = |param: &reflect::Param| Param {
        name: param.name().to_owned(),
        ty: param.ty().to_string(),
        text: [Type::STRING, Type::CHAR].contains(param.ty()),
    };
    let method = |method: &reflect::Method| Method {
        name: method.name().to_owned(),
        doc: method.doc().to_owned(),
        params: method.params().iter().map(param).collect(),
        returns: method.returns().to_string(),
    };
    let methods = class.methods().iter().map(method).collect();
    Object { name, class: class.name().to_owned(), doc: class.doc(), thread, methods }
}

/// What is wanted of an object.
pub(super) enum Action {
    Invoke { method: String, args: Value },
    Describe { thread: u32 },
}

/// The message that a loop is sent.
pub(crate) struct Call {
    pub(crate) object: String,
    pub(super) action: Action,
    pub(super) answers: mpsc::Sender<Result<Value, Failure>>,
}

impl Call {
    /// On the loop's thread.
    pub(crate) fn answer<'a>(self, find: impl FnOnce() -> (Class, reflect::Value<'a>)) {
        let perform = || match (find(), &self.action) {
            ((class, receiver), Action::Invoke { method, args }) => {
                class.invoke_json(receiver, method, args)
            }
            ((class, _), &Action::Describe { thread }) => {
                Ok(json!(describe(self.object.clone(), &class, thread)))
            }
        };
        // A method's panic is an error already. This is for the closure that finds the object.
        let answer = match catch_unwind(AssertUnwindSafe(perform)) {
            Ok(result) => result.map_err(|error| match error.kind() {
                ErrorKind::Failed | ErrorKind::ResultType => {
                    Failure::new(FailureKind::Failed, error)
                }
                ErrorKind::Panicked => Failure::new(FailureKind::Panicked, error),
                _ => Failure::new(FailureKind::Refused, error),
            }),
            Err(_) => Err(Failure::new(
                FailureKind::Panicked,
                format_args!("finding `{}` panicked", self.object),
            )),
        };
        // The client may have been told that it is still running.
        _ = self.answers.send(answer);
    }
}
