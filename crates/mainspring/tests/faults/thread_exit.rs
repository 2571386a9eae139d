//! A loop that is used while its thread's thread-locals are being destroyed. A panic there aborts
//! the process, so each test has its own.

use std::any::Any;
use std::cell::Cell;
use std::sync::mpsc;
use std::thread;

use mainspring::{Handle, RunLoop, When, task};

use crate::support::*;

thread_local! {
    static KEPT: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
}

/// Calls `prepare` on a thread, and what that returns from a destructor as the thread ends.
fn at_thread_exit<F: FnOnce() -> bool + 'static>(prepare: fn() -> F) -> TestResult {
    in_child_process(|| {
        // The thread-local that is touched first is destroyed last.
        for is_kept_first in [true, false] {
            let (report, result) = mpsc::channel();
            let thread = thread::spawn(move || {
                is_kept_first.then(|| KEPT.take());
                let last_words = prepare();
                KEPT.set(Some(Box::new(on_drop(move || report.send(last_words()).unwrap()))));
            });
            thread.join().unwrap();
            assert_eq!(result.recv_timeout(PATIENCE), Ok(true));
        }
        Ok(())
    })
}

fn run_sleeping_tasks(main: &RunLoop<bool>) -> bool {
    let app = main.local_poster();
    let _task = main.spawn(async move {
        task::spawn(async { task::sleep(ms(1)).await }).await?;
        Handle::current().unwrap().post_local(When::NOW, || {})?;
        app.call(|is_done, _| *is_done = true).await
    });
    let mut is_done = false;
    main.run_in(&mut is_done, DEFAULT).is_ok() && is_done
}

#[test]
fn a_loop_runs_its_tasks_from_a_destructor() -> TestResult {
    at_thread_exit(|| {
        let main = RunLoop::new().unwrap();
        let _recorder = main.record(8).unwrap();
        assert!(run_sleeping_tasks(&main));
        move || run_sleeping_tasks(&main)
    })
}

#[test]
fn a_new_loop_runs_its_tasks_in_a_destructor() -> TestResult {
    at_thread_exit(|| {
        assert!(run_sleeping_tasks(&RunLoop::new().unwrap()));
        || run_sleeping_tasks(&RunLoop::new().unwrap())
    })
}
