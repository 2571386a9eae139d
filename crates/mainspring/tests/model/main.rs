//! Compares the engine with a plain model of its rules, on random programs that mix every feature.
//!
//! `MAINSPRING_SEED` chooses the first seed, and `MAINSPRING_SEEDS` how many are tried:
//!
//! ```text
//! MAINSPRING_SEEDS=1000000 cargo test --release -p mainspring --test model
//! ```

mod coverage;
mod engine;
mod generate;
mod program;
mod reference;
mod shrink;
#[path = "../support/stream.rs"]
mod stream;
mod trace;

use std::collections::BTreeMap;
use std::{env, panic};

use coverage::Case;
use generate::generate;
use program::Program;

const DEFAULT_SEEDS: u64 = 4000;

#[test]
fn the_engine_does_what_the_model_does() {
    let first = number_from_env("MAINSPRING_SEED").unwrap_or(0);
    let count = number_from_env("MAINSPRING_SEEDS").unwrap_or(DEFAULT_SEEDS);
    assert!(count > 0, "MAINSPRING_SEEDS must be at least 1");

    for seed in (0..count).map(|index| first.wrapping_add(index)) {
        let program = generate(seed);
        if disagreement(&program).is_some() {
            let program = shrink::shrink(program, |smaller| disagreement(smaller).is_some());
            let disagreement = disagreement(&program).expect("programs are deterministic");
            panic!(
                "MAINSPRING_SEED={seed} MAINSPRING_SEEDS=1 fails. Its program, cut down:\n\n\
                 {program}\n{disagreement}"
            );
        }
    }
}

#[test]
fn the_programs_reach_every_case_of_the_rules() {
    const ENOUGH_PROGRAMS: usize = 5;

    let mut programs: BTreeMap<_, _> = Case::ALL.iter().map(|&case| (case, 0)).collect();
    for seed in 0..DEFAULT_SEEDS {
        for case in reference::interpret(&generate(seed), &[]).1 {
            *programs.entry(case).or_default() += 1;
        }
    }
    programs.retain(|_, count| *count < ENOUGH_PROGRAMS);
    assert!(programs.is_empty(), "too few programs reach these cases: {programs:?}");
}

fn disagreement(program: &Program) -> Option<String> {
    let Ok(actual) = panic::catch_unwind(|| engine::execute(program)) else {
        return Some("the engine panicked".to_owned());
    };
    match panic::catch_unwind(|| reference::interpret(program, &actual)) {
        Ok((expected, _)) => trace::difference(&expected, &actual),
        Err(_) => Some("the model panicked".to_owned()),
    }
}

fn number_from_env(name: &str) -> Option<u64> {
    let value = env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|error| panic!("{name}={value} is not a number: {error}")))
}
