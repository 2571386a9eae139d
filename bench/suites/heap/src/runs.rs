//! Each run is a process of its own, so that it has a fresh allocator and its own peak of memory.

use std::collections::BTreeMap;
use std::env;
use std::ffi::CStr;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};

use crate::big_drop::{self, Way};
use crate::figures::{Figure, megabytes};
use crate::widgets::{self, Arena, Dumpster, Ours, Tree, WeakParents};
use crate::{allocator, pointers};

/// `bench-heap --run WORKLOAD` runs one workload once, and prints its figures.
pub const FLAG: &str = "--run";

/// A workload whose name has one of these words needs that variable in its environment.
const ALLOCATORS: [(&str, &CStr); 2] =
    [("mimalloc", allocator::MIMALLOC), ("paced", allocator::PACED)];

pub fn run_here(workload: &str) -> Result<()> {
    for (word, variable) in ALLOCATORS {
        let is_set = env::var_os(variable.to_str()?).is_some();
        ensure!(is_set == workload.contains(word), "set {variable:?} for `{word}` workloads only");
    }
    let mut figures = match workload {
        "trees" => pointers::trees_ours(),
        "trees-dumpster" => pointers::trees_dumpster(),
        "trees-arc" => pointers::trees_arc(),
        "trees-arena" => pointers::trees_arena(),
        "clone" => pointers::clone_ours(),
        "clone-arc" => pointers::clone_arc(),
        "frames-small" => widgets::animate::<Tree<Ours>>(100),
        "frames" => widgets::animate::<Tree<Ours>>(1_000),
        "frames-large" => widgets::animate::<Tree<Ours>>(4_000),
        "frames-in-scene" => widgets::animate_in_scene(1_000),
        "frames-dumpster" => widgets::animate::<Tree<Dumpster>>(1_000),
        "frames-arc" => widgets::animate::<Tree<WeakParents>>(1_000),
        "frames-arena" => widgets::animate::<Arena>(1_000),
        "big-drop" | "big-drop-paced" | "big-drop-mimalloc" | "big-drop-mimalloc-paced" => {
            big_drop::beside_frames(Way::DropLater)
        }
        "big-drop-drained" => big_drop::beside_frames(Way::DrainLater),
        "big-drop-thread" | "big-drop-mimalloc-thread" => big_drop::beside_frames(Way::PlainThread),
        "trim" => big_drop::then_trim(),
        _ => bail!("there is no workload `{workload}`"),
    }?;
    figures.push((Figure::PeakRss, megabytes("VmHWM")?));
    figures.iter().for_each(|(figure, value)| println!("{figure:?} {value}"));
    Ok(())
}

/// What the runs of one workload have printed, and how many have been read for each figure.
#[derive(Default)]
struct Runs {
    outputs: Vec<String>,
    read: BTreeMap<Figure, usize>,
}

static RUNS: Mutex<BTreeMap<&str, Runs>> = Mutex::new(BTreeMap::new());

/// A figure from a run that has not given it yet. So rows that measure one workload share its runs.
pub fn next(workload: &'static str, figure: Figure) -> Result<f64> {
    let mut all = RUNS.lock().expect("only one thread measures");
    let runs = all.entry(workload).or_default();
    let read = runs.read.entry(figure).or_default();
    *read += 1;
    let run = *read - 1;
    runs.figure(workload, run, figure)
}

/// A figure's median over the first `count` runs, which are made if they have not been.
pub fn median(workload: &'static str, figure: Figure, count: usize) -> Result<f64> {
    let mut all = RUNS.lock().expect("only one thread measures");
    let runs = all.entry(workload).or_default();
    let values: Result<Vec<_>> = (0..count).map(|run| runs.figure(workload, run, figure)).collect();
    Ok(harness::median(&mut values?))
}

impl Runs {
    fn figure(&mut self, workload: &str, run: usize, figure: Figure) -> Result<f64> {
        if run == self.outputs.len() {
            let mut child = Command::new(env::current_exe()?);
            for (word, variable) in ALLOCATORS {
                child.env_remove(variable.to_str()?);
                child.envs(workload.contains(word).then_some((variable.to_str()?, "1")));
            }
            let output = child.args([FLAG, workload]).stderr(Stdio::inherit()).output()?;
            ensure!(output.status.success(), "`{workload}` failed ({})", output.status);
            self.outputs.push(String::from_utf8(output.stdout)?);
        }
        let label = format!("{figure:?} ");
        let value = self.outputs[run].lines().find_map(|line| line.strip_prefix(&label));
        Ok(value.with_context(|| format!("`{workload}` gave no {figure:?}"))?.parse()?)
    }
}
