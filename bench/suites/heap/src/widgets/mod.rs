//! A tree of widgets that know their parents, of which each frame replaces a part.
//!
//! The root has many branches of 1,111 widgets: three levels of ten children. A frame replaces four
//! branches, and then lays out and paints the new ones.

mod arena;
mod counted;

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use mainspring_heap::collect;
use mainspring_scene::Stage;

pub use self::arena::Arena;
pub use self::counted::{Dumpster, Ours, Tree, WeakParents};
use crate::figures::Figures;
use crate::frames;

const RAISED_BUDGET: u64 = 1 << 30;
const FRAMES: usize = 600;
const BRANCHES_PER_FRAME: usize = 4;
const BRANCH_HEIGHT: u32 = 3;
const FAN_OUT: usize = 10;
const WIDGETS_PER_BRANCH: usize = 1_111;

static BRANCHES_FREED: AtomicUsize = AtomicUsize::new(0);

/// What a widget holds besides its pointers.
pub struct Bounds {
    height: u32,
    rectangle: [f32; 4],
}

impl Bounds {
    fn new(height: u32) -> Self {
        Self { height, rectangle: [height as f32; 4] }
    }

    fn within(&self, parent: &Self) -> [f32; 4] {
        std::array::from_fn(|side| self.rectangle[side] + parent.rectangle[side])
    }
}

impl Drop for Bounds {
    fn drop(&mut self) {
        if self.height == BRANCH_HEIGHT {
            BRANCHES_FREED.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// The tree, as one kind of pointer has it.
pub trait Widgets {
    fn new(branches: usize) -> Self;

    fn replace(&mut self, branch: usize);

    /// Adds each widget's rectangle within its parent's to `list`.
    fn visit(&self, branch: usize, list: &mut Vec<[f32; 4]>);

    fn end_frame(&mut self) {}
}

pub fn animate<W: Widgets>(branches: usize) -> Result<Figures> {
    let figures = run_frames(W::new(branches), branches)?;
    let freed = BRANCHES_FREED.load(Ordering::Relaxed);
    ensure!(freed > 0, "nothing was collected during the frames; is the machine idle?");
    Ok(figures)
}

pub fn animate_in_scene(branches: usize) -> Result<Figures> {
    let widgets = Tree::<Ours>::new(branches);
    // The garbage of these frames is several times the default, which would end the hold.
    Stage::real().set_memory_budget(RAISED_BUDGET);
    let _scroll = Stage::real().scene("scroll", Duration::from_secs(60));
    let figures = run_frames(widgets, branches)?;
    let held = Stage::real().gate("heap").held();
    ensure!(held.waiting() as u64 + held.count() > 0, "the scene held nothing back");
    collect();
    let freed = BRANCHES_FREED.load(Ordering::Relaxed);
    ensure!(freed == FRAMES * BRANCHES_PER_FRAME, "{freed} branches were collected in the end");
    Ok(figures)
}

fn run_frames(mut widgets: impl Widgets, branches: usize) -> Result<Figures> {
    let mut visited = 0;
    let figures = frames::run(|frame| {
        // A stride that is prime to the number of branches, so that all get their turn.
        let chosen =
            (0..BRANCHES_PER_FRAME).map(|at| (frame * BRANCHES_PER_FRAME + at) * 37 % branches);
        chosen.clone().for_each(|branch| widgets.replace(branch));
        for _pass in ["layout", "paint"] {
            let mut list = Vec::new();
            chosen.clone().for_each(|branch| widgets.visit(branch, &mut list));
            visited += black_box(list).len();
        }
        widgets.end_frame();
        frames::until(frame + 1 == FRAMES)
    });
    // The process is about to end, and tearing the tree down is no part of any figure.
    std::mem::forget(widgets);
    ensure!(visited == FRAMES * BRANCHES_PER_FRAME * 2 * WIDGETS_PER_BRANCH, "widgets were lost");
    Ok(figures)
}
