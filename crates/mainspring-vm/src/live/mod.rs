//! Holding the runtime of this process.

#[expect(unsafe_code)]
mod art;
#[expect(unsafe_code)]
mod hooks;
#[expect(unsafe_code)]
mod hotspot;
mod limit;
mod options;
mod session;

use std::{fmt, fs};

use mainspring_native::{Error as NativeError, Hooks, Library};

pub use self::options::Options;
use self::session::SessionGuard;
use crate::probe::Probe;
use crate::{Error, Runtime, Task};

/// Names only narrow the search. The symbols decide which runtime a library is.
const LIBRARIES: &[&str] = &["libart.so", "libartd.so", "libjvm.so"];

/// Hooks the runtime of this process, so that its tasks wait while a scene is open.
///
/// Call it once the runtime has started, and so has chosen its collector.
///
/// This reads the runtime's library from disk, and may have to unpack its symbols: keep it off the
/// main thread. A task that has begun already goes on. In a forked child, nothing is held.
///
/// A hold ends when the process has grown by the
/// [memory budget](mainspring_scene::Stage::set_memory_budget). On G1, growth within the Java heap
/// does not count, and nothing here watches that heap. A caller that does not use `mainspring-jni`
/// can put [pressure](mainspring_scene::Gate::pressure) on the tasks' [gates](Task::gate) when it
/// fills. Otherwise a full heap brings a full collection.
///
/// # Errors
///
/// If any task that is wanted cannot be held safely. Then nothing is patched.
pub fn install(options: &Options) -> Result<Installation, Error> {
    let library = find_runtime()?;
    let Probe { runtime, data, slots } = Probe::of(library.file())?;
    let wanted = slots
        .into_iter()
        .filter(|(site, _)| site.task().is_none_or(|task| options.wants(task)))
        .map(|(site, slot)| Ok((site, slot?)))
        .collect::<Result<Vec<_>, Error>>()?;
    let exempt_heap = match runtime {
        // Young collections are held too, so the Java heap's growth is the hold's doing.
        Runtime::Art => {
            refuse_zygote()?;
            art::find_shutdown_check(&library)?;
            None
        }
        // Young collections go on, and G1 would touch the same fresh pages with no hold.
        Runtime::HotSpot => Some(hotspot::g1_heap(&library, &data?)?),
    };

    let mut tasks: Vec<Task> = wanted.iter().filter_map(|(site, _)| site.task()).collect();
    tasks.dedup();
    let session = SessionGuard::start(options.hold_limit)?;
    let hooks = hooks::install(&library, &wanted)?;
    if let Some(heap) = exempt_heap {
        mainspring_resources::exempt_from_budget(heap);
    }
    Ok(Installation { runtime, tasks, installed: Some((hooks, session)) })
}

fn find_runtime() -> Result<Library, Error> {
    let mut attempts = LIBRARIES.iter().map(Library::find);
    let loaded = attempts.find(|found| !matches!(found, Err(NativeError::NotLoaded { .. })));
    Ok(loaded.ok_or(Error::NoRuntime)??)
}

/// Zygotes are named `zygote`, `zygote64`, `webview_zygote` or `PACKAGE_zygote`.
fn refuse_zygote() -> Result<(), Error> {
    let command_line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let name = command_line.split(|&byte| byte == 0).next().unwrap_or_default();
    let is_zygote = matches!(name, b"zygote" | b"zygote64") || name.ends_with(b"_zygote");
    if is_zygote { Err(Error::Zygote) } else { Ok(()) }
}

/// The hooks in this process's runtime, from [`install`].
///
/// Dropping it releases every held task and takes the hooks out. They may then be installed again.
#[must_use = "the hooks come out when this is dropped; `detach` keeps them"]
pub struct Installation {
    runtime: Runtime,
    tasks: Vec<Task>,
    /// The hooks drop first, so that they are free by the time another session can start.
    installed: Option<(Hooks, SessionGuard)>,
}

impl Installation {
    /// The runtime that was found.
    pub fn runtime(&self) -> Runtime {
        self.runtime
    }

    /// The tasks that scenes hold.
    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// Gives up the guard, and keeps the hooks for the life of the process.
    pub fn detach(mut self) {
        std::mem::forget(self.installed.take());
    }
}

impl fmt::Debug for Installation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runtime, tasks, .. } = self;
        f.debug_struct("Installation").field("runtime", runtime).field("tasks", tasks).finish()
    }
}
