//! The way back from an offload, as its guard is dropped or a task awaits it.

use std::cell::Cell;
use std::rc::Rc;

use loom::sync::mpsc::{Sender, channel};
use loom::thread::{self, ThreadId};
use mainspring::Mode;
use mainspring::pool::{self, Streamed};

use super::model;

/// Says on which thread it is dropped. If it never is, the receiver deadlocks.
struct Tells(Sender<ThreadId>);

impl Drop for Tells {
    fn drop(&mut self) {
        self.0.send(thread::current().id()).unwrap();
    }
}

#[test]
fn a_worker_drops_what_a_cancelled_offload_leaves_however_far_it_had_got() {
    model::<()>(2, |main| {
        let (sender, dropper) = channel();
        let value = Tells(sender);
        drop(main.offload(move |_| value, |(), _, _| panic!("it is stale")));
        assert_ne!(dropper.recv().unwrap(), thread::current().id());
        main.run_in(&mut (), Mode::DEFAULT).unwrap();
    });
}

#[test]
fn a_task_gets_the_last_batch_and_then_the_end() {
    model::<()>(1, |main| {
        let sum = Rc::new(Cell::new(0));
        let total = sum.clone();
        let _task = main.spawn(async move {
            let mut stream = pool::offload_stream(2, |outlet| outlet.send(1).map_or(0, |()| 10));
            loop {
                match stream.next().await {
                    Streamed::Items(items) => total.update(|it| it + items.iter().sum::<u32>()),
                    Streamed::End(end) => return total.update(|it| it * end.unwrap()),
                }
            }
        });
        main.run_in(&mut (), Mode::DEFAULT).unwrap();
        assert_eq!(sum.get(), 10);
    });
}
