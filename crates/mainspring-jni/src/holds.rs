//! The hooks that Java has installed, and the native half of its valve.

use std::sync::{Condvar, Mutex, PoisonError};

use mainspring_scene::{Event, Listener, Pressure, Stage};
use mainspring_vm::{Error, Installation, Options, Runtime, Task};

use crate::lock;

/// The stage is never used under this lock, since its listener takes it.
static INSTALLED: Mutex<Option<Installed>> = Mutex::new(None);
/// Signalled when a scene opens or the hooks come out.
static CHANGED: Condvar = Condvar::new();
static PRESSURE: Mutex<Vec<Pressure>> = Mutex::new(Vec::new());

struct Installed {
    installation: Installation,
    /// Whether a scene has opened since the valve last looked.
    has_scene_opened: bool,
    /// The stage's memory budget before Java set its own.
    previous_budget: Option<u64>,
    _listener: Listener,
}

pub(crate) fn install(options: &Options, memory_budget: Option<u64>) -> Result<(), Error> {
    let installation = mainspring_vm::install(options)?;
    let stage = Stage::real();
    let previous_budget = memory_budget.map(|bytes| {
        let previous = stage.memory_budget();
        stage.set_memory_budget(bytes);
        previous
    });
    let listener = stage.listen(|event| {
        if let Event::SceneOpened { .. } = event {
            notify_valve();
        }
    });
    // The valve must look once at the start, since a scene may be open already.
    *lock(&INSTALLED) = Some(Installed {
        installation,
        has_scene_opened: true,
        previous_budget,
        _listener: listener,
    });
    Ok(())
}

pub(crate) fn uninstall() {
    let installed = lock(&INSTALLED).take();
    CHANGED.notify_all();
    if let Some(bytes) = installed.and_then(|installed| installed.previous_budget) {
        Stage::real().set_memory_budget(bytes);
    }
}

pub(crate) fn runtime() -> Option<Runtime> {
    lock(&INSTALLED).as_ref().map(|installed| installed.installation.runtime())
}

pub(crate) fn describe() -> Option<String> {
    let installed = lock(&INSTALLED);
    let installation = &installed.as_ref()?.installation;
    let tasks: Vec<String> = installation.tasks().iter().map(Task::to_string).collect();
    Some(format!("holding {} ({})", installation.runtime(), tasks.join(", ")))
}

/// Blocks until a scene has opened since the last call. Returns false once the hooks are out.
pub(crate) fn await_scene() -> bool {
    loop {
        let is_quiet =
            |state: &mut Option<Installed>| state.as_ref().is_some_and(|it| !it.has_scene_opened);
        let woken = CHANGED.wait_while(lock(&INSTALLED), is_quiet);
        match &mut *woken.unwrap_or_else(PoisonError::into_inner) {
            Some(installed) => installed.has_scene_opened = false,
            None => return false,
        }
        if Stage::real().is_in_scene() {
            return true;
        }
    }
}

fn notify_valve() {
    if let Some(installed) = &mut *lock(&INSTALLED)
        && !installed.has_scene_opened
    {
        installed.has_scene_opened = true;
        CHANGED.notify_all();
    }
}

pub(crate) fn set_pressure(is_on: bool) {
    let tasks = if is_on { Task::ALL } else { &[] };
    let mut guards = tasks.iter().map(|task| task.gate().pressure()).collect();
    std::mem::swap(&mut *lock(&PRESSURE), &mut guards);
}
