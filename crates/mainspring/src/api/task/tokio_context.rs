//! tokio's sockets and timers, for futures on the loop.

use std::rc::Rc;

use tokio::runtime::RuntimeFlavor;

use crate::api::run_loop::RunLoop;
use crate::base::Error;

impl<S: 'static> RunLoop<S> {
    /// Puts every run that begins from now on inside `runtime`'s context, so that tasks and
    /// callbacks can use tokio's sockets and timers and spawn on it.
    ///
    /// The runtime's own threads drive those, on the real clock. A loop that a tokio task
    /// [turns](RunLoop::turn) is in that runtime's context already.
    ///
    /// ```
    /// # use mainspring::{Mode, RunLoop};
    /// # use std::time::Duration;
    /// let runtime = tokio::runtime::Runtime::new()?;
    /// let main = RunLoop::<()>::new()?;
    /// main.use_tokio(runtime.handle().clone())?;
    /// let _nap = main.spawn(async { tokio::time::sleep(Duration::from_millis(1)).await });
    /// main.run_in(&mut (), Mode::DEFAULT)?;
    /// # Ok::<(), mainspring::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::CurrentThreadRuntime`].
    pub fn use_tokio(&self, runtime: tokio::runtime::Handle) -> Result<(), Error> {
        if runtime.runtime_flavor() == RuntimeFlavor::CurrentThread {
            return Err(Error::CurrentThreadRuntime);
        }
        self.engine.tasks.tokio.runtime.replace(Some(Rc::new(runtime)));
        Ok(())
    }
}
