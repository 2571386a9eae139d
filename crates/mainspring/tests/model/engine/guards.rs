//! Registers a program's items with the loop.

use std::io::Read;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

use mainspring::{Descriptor, Frames, Handler, Hz, IdleHandler, Observer, Source, Timer};

use super::requests::Remote;
use super::{Loop, State};
use crate::program::{ItemSpec, Kind, Micros, Slot, Topic};
use crate::stream::{Stream, stream_pair};
use crate::trace::Event;

pub enum Guard {
    Handler(Handler<usize>),
    Idle(IdleHandler),
    Timer(Timer),
    Source(Source),
    Descriptor(Descriptor, Socket),
    Frames(Frames),
    Observer(Observer),
}

pub struct Socket {
    writer: Stream,
    /// Keeps writes from failing once the descriptor is cancelled.
    _reader: Rc<Stream>,
}

/// Evaluates `$body` with the guard of any kind of item that has modes.
macro_rules! with_modal_guard {
    ($guard:expr, |$item:ident| $body:expr) => {
        match $guard {
            Guard::Timer($item) => $body,
            Guard::Source($item) => $body,
            Guard::Descriptor($item, _) => $body,
            Guard::Frames($item) => $body,
            Guard::Observer($item) => $body,
            Guard::Handler(_) | Guard::Idle(_) => unreachable!("handlers have no modes"),
        }
    };
}
pub(super) use with_modal_guard;

impl Guard {
    pub fn new(main: &Loop, remote: &Remote, slot: Slot, spec: &ItemSpec) -> Self {
        let guard = match spec.kind {
            Kind::Closure => unreachable!("closures are posted, not created"),
            Kind::Handler { capacity, asynchronous, intercepts } => {
                let handler = handler(main, slot, capacity, asynchronous, intercepts);
                remote.set_sender(slot, handler.sender());
                Self::Handler(handler)
            }
            Kind::Idle => Self::Idle(main.idle_handler(move |driver, main, _| {
                driver.call(main, slot, Event::Idle(slot));
            })),
            Kind::Timer { delay, repeats, tolerance } => Self::Timer(
                timer(main, slot, delay, repeats).with_tolerance(Duration::from_micros(tolerance)),
            ),
            Kind::Source { signal, order } => {
                let source = main.source(&remote.signals[signal], move |driver, main, _| {
                    driver.call(main, slot, Event::Source(slot));
                });
                Self::Source(source.with_order(order))
            }
            Kind::Descriptor => descriptor(main, slot),
            Kind::Frames { period } => Self::Frames(frames(main, slot, period)),
            Kind::Observer { activities, order, once } => {
                let observer = main
                    .observer(activities.iter().copied(), move |driver, main, activity| {
                        driver.call(main, slot, Event::Observer { slot, activity });
                    })
                    .with_order(order);
                Self::Observer(if once { observer.once() } else { observer })
            }
        };
        match (guard, spec.only_in) {
            (Self::Timer(item), Some(mode)) => Self::Timer(item.with_modes([mode])),
            (Self::Source(item), Some(mode)) => Self::Source(item.with_modes([mode])),
            (Self::Frames(item), Some(mode)) => Self::Frames(item.with_modes([mode])),
            (Self::Observer(item), Some(mode)) => Self::Observer(item.with_modes([mode])),
            (Self::Descriptor(item, socket), Some(mode)) => {
                Self::Descriptor(item.with_modes([mode]), socket)
            }
            (guard, _) => guard,
        }
    }

    pub fn cancel(&self) -> bool {
        match self {
            Self::Idle(idle) => idle.cancel(),
            other => with_modal_guard!(other, |item| item.cancel()),
        }
    }

    pub fn is_active(&self) -> bool {
        match self {
            Self::Idle(idle) => idle.is_active(),
            other => with_modal_guard!(other, |item| item.is_active()),
        }
    }

    pub fn handler(&self) -> &Handler<usize> {
        let Self::Handler(handler) = self else { unreachable!("the slot is not a handler's") };
        handler
    }

    pub fn timer(&self) -> &Timer {
        let Self::Timer(timer) = self else { unreachable!("the slot is not a timer's") };
        timer
    }

    pub fn frames(&self) -> &Frames {
        let Self::Frames(frames) = self else { unreachable!("the slot is not for frames") };
        frames
    }

    pub fn writer(&self) -> &Stream {
        let Self::Descriptor(_, socket) = self else { unreachable!("the slot has no socket") };
        &socket.writer
    }
}

fn handler(
    main: &Loop,
    slot: Slot,
    capacity: Option<usize>,
    asynchronous: bool,
    intercepts: Option<Topic>,
) -> Handler<usize> {
    let mut builder = main.handler_builder::<usize>();
    if let Some(capacity) = capacity.and_then(NonZeroUsize::new) {
        builder = builder.capacity(capacity);
    }
    if asynchronous {
        builder = builder.asynchronous();
    }
    if let Some(topic) = intercepts {
        builder = builder.interceptor(move |driver, main, number| {
            if !topic.covers(number) {
                return Some(number);
            }
            driver.call(main, slot, Event::Intercepted { slot, number });
            None
        });
    }
    builder.build(move |driver, main, number| {
        driver.call(main, slot, Event::Message { slot, number });
    })
}

fn timer(main: &Loop, slot: Slot, delay: Micros, repeats: bool) -> Timer {
    let fire = move |driver: &mut State, main: &Loop, _: &Timer| {
        driver.call(main, slot, Event::Timer(slot));
    };
    let delay = Duration::from_micros(delay);
    if repeats {
        main.repeating_timer(delay, fire).expect("the interval is not zero")
    } else {
        main.timer(delay, fire)
    }
}

fn descriptor(main: &Loop, slot: Slot) -> Guard {
    let (writer, reader) = stream_pair().expect("descriptors are available");
    // A callout with nothing to read must fail, not hang.
    reader.set_nonblocking(true).expect("a socket can be non-blocking");
    let reader = Rc::new(reader);
    let descriptor = main.readable(Rc::clone(&reader), move |driver, main, ready| {
        ready.io().as_ref().read_exact(&mut [0]).expect("a ready socket holds a byte");
        driver.call(main, slot, Event::Descriptor(slot));
    });
    let descriptor = descriptor.expect("a socket can be watched");
    Guard::Descriptor(descriptor, Socket { writer, _reader: reader })
}

fn frames(main: &Loop, slot: Slot, period: Micros) -> Frames {
    let rate = Hz((1_000_000 / period).try_into().expect("the rate is small"));
    let frames = main.frames(rate, move |driver, main, frame| {
        let target = driver.remote.micros(frame.target());
        driver.call(main, slot, Event::Frame { slot, target, missed: frame.missed() });
    });
    frames.expect("the rate is not zero")
}
