//! `mainspring call`

use anyhow::Result;
use mainspring_inspect::__command::protocol::{FailureKind, Method, Object};
use mainspring_inspect::__command::{Client, ClientError};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::exit::Answer;
use crate::output::Output;
use crate::target::{self, Target};

/// Run a method of an exposed object on its loop's thread, and print the result
///
/// Exits with 1 if the method fails or panics, or does not end in time.
#[derive(clap::Args)]
pub struct Call {
    #[command(flatten)]
    target: Target,

    /// The object, as `mainspring objects` lists it
    object: String,

    /// One of its public methods
    method: String,

    /// Plain text for a string, and JSON for anything else. Put -- before one that begins with -
    #[arg(allow_negative_numbers = true)]
    args: Vec<String>,

    /// How long to wait. A call that has not begun by then never does
    #[arg(long, value_name = "MS", default_value_t = 5000, value_parser = target::timeout_parser())]
    timeout: u64,

    /// Print one JSON object, with the result or the error
    #[arg(long)]
    json: bool,
}

impl Call {
    pub fn run(self, output: &mut Output) -> Result<Answer> {
        let client = self.target.find()?;
        let json = self.json;
        let error = match self.send(&client) {
            Ok(result) => return print(output, &result, json).map(|()| Answer::Yes),
            Err(error) => error,
        };

        let failure = error.to_failure();
        if json {
            output.json(&json!({ "error": failure }))?;
        }
        match failure.kind {
            FailureKind::Failed
            | FailureKind::Panicked
            | FailureKind::Cancelled
            | FailureKind::Running => Ok(Answer::NoBecause(error.to_string())),
            _ => Err(error.into()),
        }
    }

    fn send(self, client: &Client) -> Result<Box<RawValue>, ClientError> {
        let args = self.read_args(&client.objects()?);
        client.call(self.object, self.method, args, self.timeout)
    }

    /// A word stays text if every overload that could be meant takes text there, or if it is not JSON.
    fn read_args(&self, objects: &[Object]) -> Value {
        let methods = objects.iter().filter(|it| it.name == self.object).flat_map(|it| &it.methods);
        let fits = |it: &&Method| it.name == self.method && it.params.len() == self.args.len();
        let overloads: Vec<_> = methods.filter(fits).collect();
        let read = |(position, word): (usize, &String)| {
            let is_text = overloads.iter().all(|method| method.params[position].text);
            word.parse().ok().filter(|_| !is_text).unwrap_or_else(|| Value::from(&**word))
        };
        self.args.iter().enumerate().map(read).collect()
    }
}

fn print(output: &mut Output, result: &RawValue, as_json: bool) -> Result<()> {
    match serde_json::from_str::<Option<String>>(result.get()) {
        _ if as_json => output.json_text(&format!(r#"{{"result":{result}}}"#)),
        Ok(None) => Ok(()),
        Ok(Some(text)) => text.split('\n').try_for_each(|line| output.line(line)),
        Err(_) => output.json_text(result.get()),
    }
}
