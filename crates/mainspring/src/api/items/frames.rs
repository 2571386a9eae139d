//! Frames on demand.

use std::num::NonZeroU32;
use std::panic::Location;
use std::rc::Rc;
use std::task::Poll;
use std::time::Instant;

use super::registration::{Registration, exclusive, guard_methods, mode_methods};
use crate::api::run_loop::RunLoop;
use crate::api::task::naming_wait;
use crate::base::{Error, Time};
use crate::state::{Cadence, FrameState, FrameTiming, ItemKind, Waiters};

/// A frame rate, in frames a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hz(pub u32);

impl<S: 'static> RunLoop<S> {
    /// Calls `callback` for each [requested](Frames::request) frame, on period boundaries that
    /// count from now.
    ///
    /// # Errors
    /// [`Error::ZeroRate`].
    #[track_caller]
    pub fn frames(
        &self,
        rate: Hz,
        mut callback: impl FnMut(&mut S, &Self, Frame<'_>) + 'static,
    ) -> Result<Frames, Error> {
        let per_second = NonZeroU32::new(rate.0).ok_or(Error::ZeroRate)?;
        let callback = exclusive(move |state, main: &Self, item, timing: FrameTiming| {
            let target = main.engine.shared.clock.instant_of(timing.target);
            callback(state, main, Frame { target, missed: timing.missed, frames: &Frames(item) });
        });
        let cadence = Cadence { start: self.engine.shared.clock.now(), per_second };
        let frames = FrameState {
            callback,
            cadence,
            target: None,
            overrun: 0,
            request_vsync: None,
            awaits_vsync_since: None,
            waiters: Waiters::default(),
            last: None,
            rests_from: Time::MIN,
            is_eager: false,
        };
        Ok(Frames(Registration::new(self, ItemKind::Frames(frames))))
    }
}

/// The guard of a frame callback, from [`RunLoop::frames`].
///
/// With no request there is no frame and no wake-up. Barriers do not hold frames, and a flood of any
/// work delays one by at most 1 ms and a callback. The callback is never re-entered, so post a
/// dialog rather than open it there.
///
/// ```
/// # use mainspring::{Hz, Mode, RunLoop};
/// let (main, _clock) = RunLoop::<u32>::simulated()?;
/// let fade = main.frames(Hz(60), |opacity, _, frame| {
///     *opacity += 10;
///     if *opacity < 100 {
///         frame.frames().request();
///     }
/// })?;
/// fade.request();
///
/// let mut opacity = 0;
/// main.run_in(&mut opacity, Mode::DEFAULT)?;
/// assert_eq!(opacity, 100);
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard ends the frames; keep it or detach it"]
pub struct Frames(Registration);

impl Frames {
    /// Draws the first frame after a rest at once, and counts later boundaries from it. A rest is a
    /// boundary that passes with no frame wanted, so there is still at most one frame a period. It
    /// suits a terminal, which has no vsync to wait for, and does nothing if a host drives the frames.
    pub fn eager(self) -> Self {
        self.update(|frames| frames.is_eager = true);
        self
    }

    /// Asks for one frame, at the first boundary later than now unless it is [eager](Self::eager).
    /// More requests before it add nothing. A request inside a frame counts from that frame's return.
    #[track_caller]
    pub fn request(&self) {
        let origin = Location::caller();
        let mut request_vsync = None;
        self.0.update(|item, engine| {
            if let ItemKind::Frames(frames @ FrameState { target: None, .. }) = &mut item.kind {
                frames.request(engine.shared.clock.now());
                request_vsync = frames.request_vsync.clone();
                (item.origin, item.cause) = (origin, engine.monitor.cause());
            }
        });
        if let Some(request_vsync) = request_vsync {
            request_vsync();
        }
    }

    /// A handle with which any part of the program can request these frames.
    pub fn requester(&self) -> FrameRequester {
        FrameRequester(Self(self.0.lend()))
    }

    /// Requests a frame, and resolves after its callback has run, or to `None` if the frames end
    /// first.
    #[track_caller]
    pub fn next_frame(&self) -> impl Future<Output = Option<Frame<'_>>> {
        self.request();
        // Inside a frame, the one that ends next is not the one requested.
        let is_drawing =
            self.0.read(|registry| registry.item(self.0.key).is_some_and(|it| it.busy));
        let round =
            self.update(|frames| frames.waiters.round() + u64::from(is_drawing == Some(true)));
        let origin = Location::caller();
        std::future::poll_fn(move |context| {
            let mut waker = Some(context.waker().clone());
            let drawn = self
                .update(|frames| frames.waiters.poll(round?, &mut waker).then_some(frames.last));
            let Some(drawn) = drawn else { return Poll::Ready(None) };
            let Some(timing) = drawn else { return naming_wait("frame", origin, Poll::Pending) };
            Poll::Ready(timing.zip(self.0.engine()).map(|(timing, engine)| {
                let target = engine.shared.clock.instant_of(timing.target);
                Frame { target, missed: timing.missed, frames: self }
            }))
        })
    }

    /// Leaves the boundaries to a host. A request then calls `request_vsync`, once a frame, and the
    /// frame waits for [`Frames::vsync`]. The rate remains an estimate, for `missed` and for the
    /// budgets of deferred work.
    pub fn driven_by_host(self, request_vsync: impl Fn() + 'static) -> Self {
        let mut hook: Option<Rc<dyn Fn()>> = Some(Rc::new(request_vsync));
        let was_requested = self.update(|frames| {
            std::mem::swap(&mut frames.request_vsync, &mut hook);
            frames.target.take().is_some()
        });
        if was_requested == Some(true) {
            self.request();
        }
        self
    }

    /// Reports a vsync of the host's. A frame that waits for one is due at once, with `time` as its
    /// target, and later boundaries count from it. A time in the future is taken as now.
    pub fn vsync(&self, time: Instant) {
        if let Some(engine) = self.0.engine() {
            let time = engine.shared.clock.time_of(time).min(engine.shared.clock.now());
            self.update(|frames| frames.vsync(time));
        }
    }

    fn update<R>(&self, change: impl FnOnce(&mut FrameState) -> R) -> Option<R> {
        let mut result = None;
        self.0.update(|item, _| {
            if let ItemKind::Frames(frames) = &mut item.kind {
                result = Some(change(frames));
            }
        });
        result
    }

    mode_methods!();
    guard_methods!();
}

/// Requests frames without owning them, from [`Frames::requester`]. Give a clone to each part of the
/// program, and a recording names the line that asked for each frame.
///
/// It stays on the loop's thread. Once the frames have ended, it does nothing.
#[derive(Debug)]
pub struct FrameRequester(Frames);

impl FrameRequester {
    /// See [`Frames::request`].
    #[track_caller]
    pub fn request(&self) {
        self.0.request();
    }
}

impl Clone for FrameRequester {
    fn clone(&self) -> Self {
        self.0.requester()
    }
}

/// One frame, as its callback is told of it.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    target: Instant,
    missed: u64,
    frames: &'a Frames,
}

impl<'a> Frame<'a> {
    /// The boundary at which this frame was due. The loop's time less this is its lateness.
    pub fn target(&self) -> Instant {
        self.target
    }

    /// How many boundaries went by without a frame while one was wanted: those since the target,
    /// and those that the previous frame ran past if it requested this one.
    pub fn missed(&self) -> u64 {
        self.missed
    }

    /// The frames that this is one of, to request the next or to cancel.
    pub fn frames(&self) -> &'a Frames {
        self.frames
    }
}
