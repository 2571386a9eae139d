//! A loop's side of the inspector.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use mainspring::record::Recorder;
use mainspring::{Handler, RunLoop};
use mainspring_reflect::{Class, Value};

use crate::error::Error;
use crate::server::{self, Call, InspectedLoop, Registration};

const DEFAULT_CAPACITY: usize = 1 << 15;

/// Finds one object in the state, and tells its class.
type Finder<S> = Rc<dyn Fn(&mut S) -> (Class, Value<'_>)>;

/// Opens a loop to the `mainspring` command, until this guard or the loop is dropped.
///
/// The first inspector of a process starts a thread, which serves all of them on one Unix socket.
/// Only the same user can connect. The socket is in the folder that `MAINSPRING_INSPECT_DIR` names,
/// or else in `XDG_RUNTIME_DIR` or the temporary folder.
///
/// ```
/// use mainspring::RunLoop;
/// use mainspring_inspect::Inspector;
/// use mainspring_reflect::reflect;
/// # let folder = tempfile::tempdir()?;
/// # unsafe { std::env::set_var("MAINSPRING_INSPECT_DIR", folder.path().join("sockets")) };
///
/// struct App { cache: Cache }
/// struct Cache { entries: Vec<String> }
///
/// #[reflect]
/// impl Cache {
///     /// Empties it, and says how many entries there were.
///     pub fn clear(&mut self) -> usize {
///         self.entries.drain(..).count()
///     }
/// }
///
/// let main = RunLoop::<App>::new()?;
/// let inspector = Inspector::start(&main)?;
/// inspector.expose("cache", |app| &mut app.cache)?; // mainspring call PID cache clear
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping the guard ends the inspection; keep it or detach it"]
pub struct Inspector<S> {
    inspected: Arc<InspectedLoop>,
    finders: Rc<RefCell<HashMap<String, Finder<S>>>>,
    /// Its callback owns the place on the socket, so that ends with this guard or with the loop.
    calls: Handler<Call>,
}

impl<S: 'static> Inspector<S> {
    /// Starts to record the loop's last 32,768 callbacks, in 2.6 MB, to
    /// [sample its stacks](RunLoop::record_with_stacks), and to serve both.
    ///
    /// Call it before running the loop: a run that has begun already is not recorded.
    ///
    /// # Errors
    /// If the folder is not private, or the socket cannot be made in it.
    pub fn start(main: &RunLoop<S>) -> Result<Self, Error> {
        Self::with_capacity(main, DEFAULT_CAPACITY)
    }

    /// Like [`Inspector::start`], with a capacity as for [`RunLoop::record`].
    ///
    /// # Errors
    /// The same, and [`Error::Recorder`].
    pub fn with_capacity(main: &RunLoop<S>, capacity: usize) -> Result<Self, Error> {
        let recorder =
            main.record_with_stacks(capacity).map_err(|source| Error::Recorder { source })?;
        let finders = Rc::<RefCell<HashMap<String, Finder<S>>>>::default();
        let registration = Rc::new(Registration::default());
        let calls = main.handler_builder().asynchronous().build({
            let (finders, registration) = (finders.clone(), registration.clone());
            move |state, _, call: Call| {
                let _owned = &registration;
                let find = finders.borrow()[&call.object].clone();
                call.answer(|| find(state));
            }
        });
        let is_in_run = main.current_mode().is_some();
        let inspected = Arc::new(InspectedLoop::new(recorder, is_in_run, calls.sender()));
        registration.join(inspected.clone())?;
        Ok(Self { inspected, finders, calls })
    }

    /// Lets `mainspring call` run the public, [reflected](mainspring_reflect::reflect) methods of
    /// the part of the state that `find` returns, for as long as the inspector lasts.
    ///
    /// A trait object has the methods of the type behind it, as [`Class::of_value`] describes, if
    /// that type's `impl` of the trait is marked.
    ///
    /// A call is a message that goes first and passes barriers. Its panic goes no further than the
    /// panic hook and the caller.
    ///
    /// # Errors
    /// [`Error::NotReflected`] or [`Error::NameTaken`].
    pub fn expose<T: ?Sized + 'static>(
        &self,
        name: &str,
        find: impl Fn(&mut S) -> &mut T + 'static,
    ) -> Result<(), Error> {
        let class = Class::of::<T>()
            .map_err(|source| Error::NotReflected { name: name.to_owned(), source })?;
        server::expose(&self.inspected, name, class.clone())?;
        let finder: Finder<S> = Rc::new(move |state| {
            let object = find(state);
            let own = Class::of_value(object).ok().filter(|own| class.is_assignable_from(own));
            (own.unwrap_or_else(|| class.clone()), object.into())
        });
        self.finders.borrow_mut().insert(name.to_owned(), finder);
        Ok(())
    }

    /// The recorder that it serves, from which the program can also [save](crate::write_trace) a
    /// trace itself.
    pub fn recorder(&self) -> &Recorder {
        &self.inspected.recorder
    }

    /// Gives up the guard, and serves the loop for as long as that lives.
    pub fn detach(self) {
        self.calls.detach();
    }
}

impl<S> fmt::Debug for Inspector<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspector")
            .field("recorder", &self.inspected.recorder)
            .finish_non_exhaustive()
    }
}
