//! `objects` and `call`.

use std::any::Any;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::thread;

use mainspring::RunLoop;
use mainspring_inspect::{Error, Inspector};
use mainspring_reflect::reflect;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::program::{LONG, Program, mark, pause, wait_until};

/// A quick parser reads its digits as the number next to it.
const RATE: f64 = 0.9999999999999999;

#[derive(Default)]
struct Till {
    total: i32,
}

#[reflect]
impl Till {
    /// Adds to the total.
    pub fn add(&mut self, amount: i32) -> i32 {
        self.total += amount;
        self.total
    }

    pub fn label(&self, text: &str, prices: Vec<u32>) -> String {
        format!("{text} {prices:?}")
    }

    pub fn rate(&self) -> f64 {
        RATE
    }

    pub fn is_on_loop(&self) -> bool {
        mainspring::Handle::current().is_some()
    }

    pub fn refund(&self) -> Result<(), String> {
        Err("no receipt".to_owned())
    }

    pub fn jam(&self) {
        panic!("the drawer is jammed");
    }

    pub fn linger(&self) {
        mark("lingering", pause)();
    }

    #[reflect]
    fn empty(&mut self) {
        self.total = 0;
    }
}

#[reflect]
trait Fitting: Any {}

#[reflect]
impl Fitting for Till {}

fn shop(more: impl FnOnce(&RunLoop<Till>, &Inspector<Till>)) -> Program {
    Program::with_loop(|main, inspector| {
        inspector.expose("till", |till| till).unwrap();
        more(main, inspector);
    })
}

#[track_caller]
fn call(program: &Program, words: &[&str]) -> String {
    program.ask("call", &[&[LONG, "till"], words].concat()).success()
}

/// A client that has asked to add 100, and would wait for minutes.
fn order_100(program: &Program) -> UnixStream {
    let mut client = program.connect();
    let request = r#""ask":"call","object":"till","method":"add","args":[100],"timeout_ms":600000"#;
    writeln!(client, r#"{{"version":1,{request}}}"#).unwrap();
    client
}

#[test]
fn a_call_runs_on_the_loop_and_passes_a_barrier() {
    let program = shop(|main, _| main.barrier().detach());
    assert_eq!(call(&program, &["is_on_loop"]), "true\n");
    assert_eq!(call(&program, &["add", "5"]), "5\n");
    assert_eq!(program.json("call", &[LONG, "till", "add", "-7"]), json!({ "result": -2 }));
}

#[test]
fn a_word_is_text_just_where_the_method_takes_text() {
    let program = shop(|_, _| {});
    assert_eq!(call(&program, &["label", "42", "[1, 2]"]), "42 [1, 2]\n");
    assert_eq!(call(&program, &["label", "--", "-\"\x1b", "[]"]), "-\"\\u{1b} []\n");
    let ran = program.ask("call", &[LONG, "till", "add", "many"]);
    assert!(ran.complaint(2).contains("expects i32 for `amount`"), "{ran:?}");
}

#[test]
fn a_trait_object_has_the_methods_of_the_type_behind_it() {
    let program = Program::with_loop(|_, inspector| {
        inspector.expose::<dyn Fitting>("till", |till: &mut Till| till).unwrap();
    });
    // A loop that is slow to answer is listed with the trait's methods.
    wait_until("the type to be listed", || {
        program.ask("objects", &[]).success().starts_with("till: Till\n  add(amount: i32)")
    });
    assert_eq!(call(&program, &["add", "5"]), "5\n");
}

#[test]
fn a_result_keeps_every_digit() {
    assert_eq!(call(&shop(|_, _| {}), &["rate"]), format!("{RATE}\n"));
}

#[test]
fn a_call_over_the_size_limit_is_refused() {
    let ran = shop(|_, _| {}).ask("call", &["--json", "till", "label", &"x".repeat(1 << 16), "[]"]);
    assert_eq!(ran.complaint(2), "the request is longer than 65536 bytes");
    assert_eq!(ran.stdout.parse::<Value>().unwrap()["error"]["kind"], "bad_request");
}

#[test]
fn private_members_are_neither_listed_nor_called() {
    let program = shop(|_, _| {});
    let listing = program.ask("objects", &[]).success();
    assert!(
        listing.starts_with("till: Till\n  add(amount: i32) -> i32\n      Adds to the total.\n")
    );
    assert!(!listing.contains("empty") && listing.contains("  jam()\n"), "{listing}");
    assert_eq!(program.json("objects", &[])["methods"][0]["params"][0]["type"], "i32");

    call(&program, &["add", "1"]);
    for private in ["empty", "total"] {
        program.ask("call", &[LONG, "till", private]).complaint(2);
    }
    assert_eq!(call(&program, &["add", "0"]), "1\n");
    assert!(program.ask("call", &["safe", "open"]).complaint(2).ends_with("exposes till"));
}

#[test]
fn an_error_or_a_panic_goes_to_the_caller_and_the_program_goes_on() {
    let program = shop(|_, inspector| {
        inspector.expose::<Till>("lost", |_| panic!("nowhere")).unwrap();
    });
    assert!(program.ask("call", &[LONG, "till", "refund"]).complaint(1).contains("no receipt"));
    assert!(program.ask("call", &[LONG, "lost", "jam"]).complaint(1).contains("panicked"));
    let ran = program.ask("call", &[LONG, "till", "jam", "--json"]);
    assert!(ran.complaint(1).contains("the drawer is jammed"));
    assert_eq!(ran.stdout.parse::<Value>().unwrap()["error"]["kind"], "panicked");
    assert_eq!(call(&program, &["add", "1"]), "1\n");
}

#[test]
fn a_call_that_times_out_or_loses_its_client_never_runs() {
    let program = shop(|main, _| _ = mark("stall", main.post(|_, _| mark("stuck", pause)())));
    program.wait_for("stuck");
    let ran = program.ask("call", &["--timeout=1", "till", "add", "10"]);
    assert!(ran.complaint(1).ends_with(&program.wait_for("stall")), "{ran:?}");

    wait_until("the client to be gone", || program.threads("mainspring-peer").is_empty());
    let client = order_100(&program);
    wait_until("the client to be served", || !program.threads("mainspring-peer").is_empty());
    drop(client);
    wait_until("the call to be given up", || program.threads("mainspring-peer").is_empty());

    program.resume();
    assert_eq!(call(&program, &["add", "1"]), "1\n");
}

#[test]
fn a_call_whose_client_gave_up_on_a_suspended_program_never_runs() {
    let program = shop(|_, _| {});
    program.suspend();
    drop(order_100(&program));
    program.signal(Signal::SIGCONT);
    // Clients are admitted in turn, so after this one the first has its thread or is done.
    call(&program, &["add", "0"]);
    wait_until("the call to be given up", || program.threads("mainspring-peer").is_empty());
    assert_eq!(call(&program, &["add", "1"]), "1\n");
}

#[test]
fn a_call_that_has_begun_is_not_said_to_be_cancelled() {
    let program = shop(|_, _| {});
    wait_until("a call to begin in time", || {
        let ran = program.ask("call", &["--timeout=50", "till", "linger"]);
        ran.complaint(1).ends_with("still runs")
    });
    program.wait_for("lingering");
}

#[test]
fn a_name_is_taken_once_in_a_process_and_only_by_a_reflected_type() {
    let program = shop(|_, inspector| {
        let refused = inspector.expose("plain", |_| Box::leak(Box::new(thread::current())));
        assert!(matches!(refused, Err(Error::NotReflected { .. })), "{refused:?}");
        let on_another_loop = || {
            let main = RunLoop::<Till>::new().unwrap();
            Inspector::start(&main).unwrap().expose("till", |till| till)
        };
        let refused = thread::spawn(on_another_loop).join().unwrap();
        assert!(matches!(refused, Err(Error::NameTaken { .. })), "{refused:?}");
    });
    assert_eq!(program.json("objects", &[])["name"], "till");
}

#[derive(Default)]
struct Scale;

#[reflect]
impl Scale {
    pub fn bits(&self, weight: f64, more: Vec<f64>) -> Vec<u64> {
        [weight].into_iter().chain(more).map(f64::to_bits).collect()
    }
}

#[test]
fn a_float_reaches_a_method_exactly() {
    let program = Program::with_loop::<Scale>(|_, inspector| {
        inspector.expose("scale", |scale| scale).unwrap();
    });
    let mut random = fastrand::Rng::with_seed(1);
    let more: Vec<_> = (0..300).map(|_| random.f64() * 1000.0).collect();
    let answer = program.json("call", &["scale", "bits", &RATE.to_string(), &format!("{more:?}")]);
    assert_eq!(answer["result"], json!(Scale.bits(RATE, more)));
}
