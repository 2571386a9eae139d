//! Runs a program on the real engine, through the public API.

mod guards;
mod lag;
mod requests;

use std::cell::RefCell;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use mainspring::{Barrier, Error, Run, RunLoop, SimClock};

use self::guards::{Guard, with_modal_guard};
use self::lag::{Lag, Thread};
use self::requests::Remote;
use crate::program::{Action, Program, Query, RunSpec, Slot};
use crate::trace::{Event, Failure, Trace};

/// The state is shared because simulated actions need it too, and are not lent it.
type State = Rc<Driver>;
type Loop = RunLoop<State>;

/// Far more callouts than any program has work for.
const SPIN: usize = 1_000_000;

/// The payload of the panics that a program asks for.
struct Deliberate;

pub fn execute(program: &Program) -> Trace {
    let (main, clock) = Loop::simulated().expect("this thread has no other loop");
    let slots = program.items.len();
    // Being watched must change nothing, so about half of the programs are.
    let _watchers = slots.is_multiple_of(2).then(|| (main.record(16), main.hook(|_| {}, |_| {})));
    let driver = Rc::new(Driver {
        program: program.clone(),
        clock: clock.clone(),
        remote: Remote::new(&main, slots),
        guards: RefCell::new((0..slots).map(|_| None).collect()),
        barriers: RefCell::default(),
        calls_made: RefCell::new(vec![0; slots]),
        lag: Lag::default(),
    });
    for (at, actions) in program.external.clone() {
        let driver = Rc::clone(&driver);
        clock.at(driver.remote.instant(at), move |main| driver.perform_all(main, &actions));
    }
    driver.perform_all(&main, &program.setup);
    driver.remote.take_trace()
}

struct Driver {
    program: Program,
    clock: SimClock<State>,
    remote: Remote,
    guards: RefCell<Vec<Option<Guard>>>,
    barriers: RefCell<Vec<Barrier>>,
    calls_made: RefCell<Vec<usize>>,
    lag: Lag,
}

impl Driver {
    /// Logs a callout, and performs the slot's next list of actions.
    fn call(self: &State, main: &Loop, slot: Slot, event: Event) {
        self.remote.log(event);
        let index = self.calls_made.borrow()[slot];
        self.calls_made.borrow_mut()[slot] += 1;
        assert!(index < SPIN, "the loop spins on {event:?}");
        self.perform_all(main, self.program.items[slot].call(index));
    }

    fn perform_all(self: &State, main: &Loop, actions: &[Action]) {
        actions.iter().for_each(|action| self.perform(main, action));
    }

    fn perform(self: &State, main: &Loop, action: &Action) {
        let remote = &self.remote;
        match *action {
            Action::Here(request) => {
                self.lag.prepare_for(main, &self.program, request, Thread::Own);
                remote.request_here(main, request);
                self.lag.complete(main, &self.program);
            }
            Action::Elsewhere(request) => {
                self.lag.prepare_for(main, &self.program, request, Thread::Other);
                thread::scope(|scope| _ = scope.spawn(|| remote.request(request)));
                self.lag.complete(main, &self.program);
            }
            Action::Create(slot) => {
                let guard = Guard::new(main, remote, slot, &self.program.items[slot]);
                self.guards.borrow_mut()[slot] = Some(guard);
            }
            Action::DropGuard(slot) => self.guards.borrow_mut()[slot] = None,
            Action::Cancel(slot) => {
                self.with(slot, |guard| remote.log(Event::Answer(guard.cancel())));
            }
            Action::AddMode(slot, modes) => {
                self.with(slot, |guard| with_modal_guard!(guard, |item| item.add_mode(modes)));
            }
            Action::RemoveMode(slot, modes) => {
                self.with(slot, |guard| with_modal_guard!(guard, |item| item.remove_mode(modes)));
            }
            Action::AddCommonMode(mode) => main.add_common_mode(mode),
            Action::SetDate(slot, offset) => {
                self.with(slot, |guard| guard.timer().set_date(remote.now_plus(offset)));
            }
            Action::RequestFrame(slot) => self.with(slot, |guard| guard.frames().request()),
            Action::Write(slot) => {
                self.with(slot, |guard| guard.writer().write_all(&[0]).expect("it has room"));
            }
            Action::Remove(slot, topic) => self.with(slot, |guard| {
                remote.log(Event::Removed(guard.handler().remove(|&number| topic.covers(number))));
            }),
            Action::PostBarrier => self.barriers.borrow_mut().push(main.barrier()),
            Action::RemoveOldestBarrier => self.remove_barrier(0),
            Action::RemoveNewestBarrier => {
                let newest = self.barriers.borrow().len().saturating_sub(1);
                self.remove_barrier(newest);
            }
            Action::RefuseQuit => main.refuse_quit(),
            Action::Work(micros) => self.clock.advance(Duration::from_micros(micros)),
            // Unlike `panic!`, this prints nothing.
            Action::Panic => panic::resume_unwind(Box::new(Deliberate)),
            Action::Run { run, catches } => remote.log(self.run(main, run, catches)),
            Action::Ask(query) => {
                if let Some(answer) = self.answer(main, query) {
                    remote.log(answer);
                }
            }
        }
    }

    fn with(&self, slot: Slot, act: impl FnOnce(&Guard)) {
        if let Some(guard) = &self.guards.borrow()[slot] {
            act(guard);
        }
    }

    fn remove_barrier(&self, index: usize) {
        let mut barriers = self.barriers.borrow_mut();
        if index < barriers.len() {
            self.remote.log(Event::Answer(barriers.remove(index).remove()));
        }
    }

    fn run(self: &State, main: &Loop, spec: RunSpec, catches: bool) -> Event {
        let state = &mut Rc::clone(self);
        let result = panic::catch_unwind(AssertUnwindSafe(|| match spec {
            RunSpec::UntilQuit => main.run(state),
            RunSpec::In { mode, limit, once } => {
                let run = if once { Run::new(mode).once() } else { Run::new(mode) };
                match limit {
                    Some(limit) => main.run_in(state, run.limit(Duration::from_micros(limit))),
                    None => main.run_in(state, run),
                }
            }
        }));
        match result {
            Ok(Ok(outcome)) => Event::Returned(outcome),
            Ok(Err(Error::EndlessSleep)) => Event::Failed(Failure::EndlessSleep),
            Ok(Err(Error::RunNotAllowed)) => Event::Failed(Failure::RunNotAllowed),
            Ok(Err(error)) => panic!("a run failed: {error}"),
            Err(payload) if catches && payload.is::<Deliberate>() => Event::Failed(Failure::Panic),
            Err(payload) => panic::resume_unwind(payload),
        }
    }

    fn answer(&self, main: &Loop, query: Query) -> Option<Event> {
        let guards = self.guards.borrow();
        let guard = |slot: Slot| guards[slot].as_ref();
        Some(match query {
            Query::Has(slot, topic) => {
                Event::Answer(guard(slot)?.handler().has(|&number| topic.covers(number)))
            }
            Query::IsIdle => Event::Answer(main.is_idle()),
            Query::IsWaiting => Event::Answer(main.handle().is_waiting()),
            Query::IsActive(slot) => Event::Answer(guard(slot)?.is_active()),
            Query::IsInMode(slot, modes) => {
                Event::Answer(with_modal_guard!(guard(slot)?, |item| item.is_in_mode(modes)))
            }
            Query::IsRaised(signal) => Event::Answer(self.remote.signals[signal].is_raised()),
            Query::Date(slot) => {
                Event::Date(guard(slot)?.timer().date().map(|date| self.remote.micros(date)))
            }
            Query::CurrentMode => Event::CurrentMode(main.current_mode()),
        })
    }
}
