//! The tuned backend: epoll, an eventfd for the notifier and a timerfd for the deadline.
//!
//! Both are edge-triggered and never read, so a wake costs the loop one system call.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::Errno;
use rustix::time::{
    ClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, clock_gettime,
    timerfd_create, timerfd_settime,
};

use super::{Backend, Event, HostPoller, Io, Notifier, Readiness, Timeout};
use crate::base::{Error, Interest};

const NOTIFIER: u64 = 0;
const TIMER: u64 = 1;
const NO_EVENT: libc::epoll_event = libc::epoll_event { events: 0, u64: 0 };

pub(crate) struct System {
    epoll: OwnedFd,
    notifier: Arc<EventFd>,
    timer: TimerFd,
    /// One for each watched descriptor, so that a single wait reports them all.
    events: RefCell<Vec<libc::epoll_event>>,
}

impl System {
    pub(crate) fn new() -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let notifier = EventFd(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let timer = TimerFd::new()?;
        for (fd, token) in [(&notifier.0, NOTIFIER), (&timer.timerfd, TIMER)] {
            epoll::add(&epoll, fd, EventData::new_u64(token), EventFlags::IN | EventFlags::ET)?;
        }
        Ok(Self {
            epoll,
            notifier: Arc::new(notifier),
            timer,
            events: RefCell::new(vec![NO_EVENT; 2]),
        })
    }

    /// Not rustix's `epoll::wait`: any crate in a build can switch that to `epoll_pwait2`, for
    /// which Android 13 and 14 kill the process.
    #[allow(unsafe_code)]
    fn epoll_wait(&self, events: &mut [libc::epoll_event], timeout_ms: i32) -> io::Result<usize> {
        let room = events.len().try_into().unwrap_or(i32::MAX);
        // SAFETY: the descriptor is open, and the kernel writes at most `room` events.
        let count = unsafe {
            libc::epoll_wait(self.epoll.as_raw_fd(), events.as_mut_ptr(), room, timeout_ms)
        };
        usize::try_from(count).map_err(|_| io::Error::last_os_error())
    }
}

impl Backend for System {
    fn notifier(&self) -> Weak<dyn Notifier> {
        Arc::<EventFd>::downgrade(&self.notifier)
    }

    fn add(&self, io: &Io, token: u64, interest: Interest) -> Result<(), Error> {
        match epoll::add(&self.epoll, io.as_fd(), EventData::new_u64(token), flags_for(interest)) {
            Ok(()) => {
                self.events.borrow_mut().push(NO_EVENT);
                Ok(())
            }
            Err(Errno::EXIST) => Err(Error::DescriptorInUse),
            Err(Errno::PERM) => Err(Error::NotPollable),
            Err(errno) => Err(Error::Io(errno.into())),
        }
    }

    fn modify(&self, io: &Io, token: u64, interest: Interest) -> io::Result<()> {
        Ok(epoll::modify(&self.epoll, io.as_fd(), EventData::new_u64(token), flags_for(interest))?)
    }

    fn remove(&self, io: &Io) -> io::Result<()> {
        epoll::delete(&self.epoll, io.as_fd())?;
        self.events.borrow_mut().pop();
        Ok(())
    }

    fn wait(&self, timeout: Timeout, ready: &mut Vec<Event>) -> Result<(), Error> {
        self.arm(timeout)?;
        let mut events = self.events.borrow_mut();
        let timeout_ms = if timeout == Timeout::Zero { 0 } else { -1 };
        let count = match self.epoll_wait(&mut events, timeout_ms) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
            count => count?,
        };
        for event in &events[..count] {
            match event.u64 {
                NOTIFIER => {}
                TIMER => self.timer.deadline.set(None),
                token => ready.push(Event::new(token, readiness_of(event.events))),
            }
        }
        Ok(())
    }

    fn arm(&self, timeout: Timeout) -> io::Result<()> {
        match timeout {
            Timeout::Zero => Ok(()),
            Timeout::Until(deadline) => self.timer.set(Some(deadline)),
            Timeout::Never => self.timer.set(None),
        }
    }

    fn host_descriptor(&self) -> Result<OwnedFd, Error> {
        Ok(self.epoll.try_clone()?)
    }

    fn host_poller(&self) -> Result<Arc<dyn HostPoller>, Error> {
        Ok(Arc::new(self.host_descriptor()?))
    }

    fn spin_lead(&self) -> Duration {
        Duration::from_micros(150)
    }
}

impl HostPoller for OwnedFd {
    fn wait(&self) -> io::Result<()> {
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(self, PollFlags::IN)], None))?;
        Ok(())
    }
}

fn flags_for(interest: Interest) -> EventFlags {
    let readable = EventFlags::IN | EventFlags::RDHUP;
    match interest {
        // Hang-up and error cannot be masked, but this way they are reported only once.
        Interest::None => EventFlags::ONESHOT,
        Interest::Readable => readable,
        Interest::Writable => EventFlags::OUT,
        Interest::Both => readable | EventFlags::OUT,
    }
}

fn readiness_of(events: u32) -> Readiness {
    let flags = EventFlags::from_bits_retain(events);
    Readiness {
        readable: flags.contains(EventFlags::IN),
        writable: flags.contains(EventFlags::OUT),
        hung_up: flags.intersects(EventFlags::HUP | EventFlags::RDHUP),
        error: flags.contains(EventFlags::ERR),
    }
}

struct EventFd(OwnedFd);

impl Notifier for EventFd {
    fn notify(&self) {
        // It fails only once the count is full, after 2^64 notifications.
        _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }
}

/// A timerfd, which is more punctual than a wait's own timeout and makes the epoll descriptor
/// readable for whoever watches that.
struct TimerFd {
    timerfd: OwnedFd,
    /// What it is armed for, until it has been seen to go off.
    deadline: Cell<Option<Instant>>,
    /// An instant, and the kernel's reading of the same clock just after it.
    epoch: (Instant, Duration),
}

impl TimerFd {
    fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let timerfd = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        // The gap between the two readings makes every timer late, so take the tightest of several.
        let samples = std::array::from_fn::<_, 4, _>(|_| {
            let (instant, kernel) = (Instant::now(), clock_gettime(ClockId::Monotonic));
            (instant.elapsed(), instant, Duration::new(kernel.tv_sec as u64, kernel.tv_nsec as u32))
        });
        let (_, instant, kernel) = samples.into_iter().fold(samples[0], Ord::min);
        Ok(Self { timerfd, deadline: Cell::new(None), epoch: (instant, kernel) })
    }

    fn set(&self, deadline: Option<Instant>) -> io::Result<()> {
        if self.deadline.get() == deadline {
            return Ok(());
        }
        // Zero disarms it.
        let at = deadline.map_or(Duration::ZERO, |at| self.epoch.1 + (at - self.epoch.0));
        let it_value = timespec_of(at);
        let setting = Itimerspec { it_interval: Timespec::default(), it_value };
        timerfd_settime(&self.timerfd, TimerfdTimerFlags::ABSTIME, &setting)?;
        self.deadline.set(deadline);
        Ok(())
    }
}

/// A 32-bit kernel call refuses a later time than this, which is 68 years after boot. A timer that
/// goes off then does no harm: the loop finds nothing due.
fn timespec_of(time: Duration) -> Timespec {
    let tv_sec = time.as_secs().min(i32::MAX as u64) as i64;
    Timespec { tv_sec, tv_nsec: time.subsec_nanos().into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_far_deadline_fits_32_bits() {
        assert_eq!(timespec_of(Duration::from_secs(1 << 31)).tv_sec, i64::from(i32::MAX));
        assert_eq!(timespec_of(Duration::new(5, 7)), Timespec { tv_sec: 5, tv_nsec: 7 });
    }
}
