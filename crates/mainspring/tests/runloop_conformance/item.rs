//! Sources, timers and observers, made as a scenario describes them: valid, and in no mode.

use std::io::Read;
use std::rc::Rc;
use std::time::{Duration, Instant};

use mainspring::{Descriptor, Mode, Observer, Signal, Source, Timer};

use crate::replay::{Loop, ModeChanges, Replay};
use crate::scenario::{ObserverSpec, PlainSpec, Source0Spec, TimerSpec};
use crate::stream::{Stream, stream_pair};

pub enum Item {
    Source0(Source, Signal),
    Source1(Descriptor, Port),
    Timer(Timer),
    Observer(Observer),
}

/// Evaluates `$body` with the guard of any kind of item.
macro_rules! with_guard {
    ($item:expr, |$guard:ident| $body:expr) => {
        match $item {
            Item::Source0($guard, _) => $body,
            Item::Source1($guard, _) => $body,
            Item::Timer($guard) => $body,
            Item::Observer($guard) => $body,
        }
    };
}
pub(crate) use with_guard;

/// A socket that stands for a Mach port. Each byte is a message.
pub struct Port {
    pub writer: Stream,
    /// A port takes messages even after its source is invalidated.
    _reader: Rc<Stream>,
}

impl Item {
    pub fn source0(main: &Loop, spec: &Source0Spec, changes: &ModeChanges) -> Self {
        let report = |change: &'static str| {
            let (name, changes) = (spec.name.clone(), Rc::clone(changes));
            move |mode: Mode| changes.borrow_mut().push(format!("{change} {name} {}", mode.name()))
        };
        let (name, signal) = (spec.name.clone(), Signal::new());
        let source = main
            .source(&signal, move |replay, main, _| replay.call_out(main, "source0", &name))
            .with_order(spec.order)
            .with_modes([])
            .on_mode_change(report("schedule"), report("cancel"));
        Self::Source0(source, signal)
    }

    pub fn source1(main: &Loop, spec: &PlainSpec) -> Self {
        let (writer, reader) = stream_pair().expect("descriptors are available");
        // A callout with no message must fail, not hang.
        reader.set_nonblocking(true).expect("a socket can be non-blocking");
        let (name, reader) = (spec.name.clone(), Rc::new(reader));
        let descriptor = main
            .readable(Rc::clone(&reader), move |replay, main, ready| {
                ready.io().as_ref().read_exact(&mut [0]).expect("a ready port holds a message");
                replay.call_out(main, "source1", &name);
            })
            .expect("a socket can be watched");
        Self::Source1(descriptor.with_modes([]), Port { writer, _reader: reader })
    }

    pub fn timer(main: &Loop, spec: &TimerSpec, zero: Instant) -> Self {
        let name = spec.name.clone();
        let fire = move |replay: &mut Rc<Replay>, main: &Loop, _: &Timer| {
            replay.call_out(main, "timer", &name);
        };
        let timer = match spec.interval {
            0 => main.timer(Duration::ZERO, fire),
            ms => main.repeating_timer(Duration::from_millis(ms), fire).expect("it is not zero"),
        };
        timer.set_date(zero + Duration::from_millis(spec.fire));
        Self::Timer(timer.with_modes([]))
    }

    pub fn observer(main: &Loop, spec: &ObserverSpec) -> Self {
        let name = spec.name.clone();
        let observer = main
            .observer(spec.activities(), move |replay, main, activity| {
                let mode = main.current_mode().expect("observers are called during a run");
                replay.log(format_args!("observer {name} {activity:?} {}", mode.name()));
                replay.perform_next_call(main, &name);
            })
            .with_order(spec.order)
            .with_modes([]);
        Self::Observer(if spec.repeats { observer } else { observer.once() })
    }
}
