//! Which waits are the loop's own. A wait anywhere else is part of a stall.
//!
//! A loop is known by its *anchors*: its epoll, or the eventfds through which it is woken. Any wait
//! on one of them is the loop's, so a modal loop is too. A loop with no anchor is known by its place
//! on the stack. A program also waits while it starts, so a later wait may turn out to be the loop.

use std::time::{Duration, Instant};

use super::ptrace::BREAKPOINTS;

/// A wait that the thread has slept in for this long is believed to be its loop.
const CREDIBLE_SLEEP: Duration = Duration::from_millis(100);
/// So is one that it has come back to over this long.
pub(super) const CREDIBLE_AGE: Duration = Duration::from_secs(1);
const MOST_LOOPS: usize = 16;

/// A call of `poll`, `select` or `epoll_wait`.
pub(super) struct Wait {
    pub(super) descriptors: Vec<i32>,
    pub(super) is_epoll: bool,
    /// It is higher for a shallower call.
    pub(super) sp: u64,
    /// The address of the `syscall` instruction.
    pub(super) site: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// It is a known loop's wait.
    Turn,
    /// It is a loop's wait, and what seemed to be the loop so far may not have been.
    NewLoop,
    Foreign,
}

/// How much a wait looks like a loop's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// On one descriptor or none, as a read with a time-out or a sleep is.
    Single,
    Several,
    Anchored,
}

struct Loop {
    rank: Rank,
    /// Its anchors, or else all that it last waited on, each with what it was open on.
    descriptors: Vec<(i32, String)>,
    sp: u64,
    first_visit: Instant,
    last_visit: Instant,
    slept: Duration,
}

/// Says what a descriptor is open on.
pub(super) type Links<'a> = &'a dyn Fn(i32) -> Option<String>;

#[derive(Default)]
pub(super) struct Loops {
    /// The one that was visited last comes last.
    known: Vec<Loop>,
    sites: Vec<u64>,
}

impl Loop {
    fn new(wait: &Wait, now: Instant, links: Links<'_>) -> Self {
        let mut descriptors: Vec<_> =
            wait.descriptors.iter().filter_map(|&it| Some((it, links(it)?))).collect();
        let is_anchor = |(_, link): &(i32, String)| {
            matches!(&**link, "anon_inode:[eventfd]" | "anon_inode:[eventpoll]")
        };
        let rank = match descriptors.len() {
            _ if descriptors.iter().any(is_anchor) => Rank::Anchored,
            0 | 1 => Rank::Single,
            _ => Rank::Several,
        };
        descriptors.retain(|it| rank != Rank::Anchored || is_anchor(it));
        let (sp, slept) = (wait.sp, Duration::ZERO);
        Self { rank, descriptors, sp, first_visit: now, last_visit: now, slept }
    }

    fn owns(&self, wait: &Wait) -> bool {
        let mut shared = self.descriptors.iter().map(|(it, _)| wait.descriptors.contains(it));
        match self.rank {
            Rank::Anchored => shared.any(|it| it),
            _ => self.sp == wait.sp || !self.descriptors.is_empty() && shared.all(|it| it),
        }
    }

    fn is_closed(&self, links: Links<'_>) -> bool {
        let is_open =
            |(descriptor, link): &(i32, String)| links(*descriptor).as_ref() == Some(link);
        !self.descriptors.is_empty() && !self.descriptors.iter().any(is_open)
    }

    fn is_old(&self) -> bool {
        self.last_visit - self.first_visit >= CREDIBLE_AGE
    }

    fn is_credible(&self) -> bool {
        self.is_old() || self.rank > Rank::Single && self.slept >= CREDIBLE_SLEEP
    }

    /// Whether `other` is more likely to be a loop than a wait in one of this loop's callbacks.
    fn yields_to(&self, other: &Self) -> bool {
        let is_shallower = other.sp > self.sp;
        let is_abandoned = other.first_visit - self.last_visit >= CREDIBLE_AGE;
        match other.rank {
            rank if self.is_credible() => rank >= self.rank && is_shallower,
            Rank::Anchored if is_abandoned => true,
            rank => (rank, other.sp) > (self.rank, self.sp),
        }
    }
}

impl Loops {
    pub(super) fn judge(&mut self, wait: &Wait, now: Instant, links: Links<'_>) -> Verdict {
        let verdict = match self.known.iter().position(|it| it.owns(wait)) {
            Some(index) => self.revisit(index, wait, now, links),
            None => self.consider(Loop::new(wait, now, links), links),
        };
        if verdict != Verdict::Foreign && !self.sites.contains(&wait.site) {
            self.sites.truncate(BREAKPOINTS - 1);
            self.sites.insert(0, wait.site);
        }
        verdict
    }

    fn revisit(&mut self, index: usize, wait: &Wait, now: Instant, links: Links<'_>) -> Verdict {
        let mut visited = self.known.remove(index);
        // A private context of GLib is soon closed, and the real one gets its descriptor's number.
        let is_new = !wait.is_epoll && wait.sp > visited.sp && !visited.is_credible();
        let is_same_set = || visited.descriptors.iter().map(|(it, _)| it).eq(&wait.descriptors);
        if is_new {
            visited = Loop::new(wait, now, links);
        } else if visited.rank != Rank::Anchored && wait.sp == visited.sp && !is_same_set() {
            let Loop { rank, descriptors, .. } = Loop::new(wait, now, links);
            (visited.rank, visited.descriptors) = (rank.max(visited.rank), descriptors);
        }
        self.known.push(Loop { last_visit: now, sp: visited.sp.max(wait.sp), ..visited });
        if is_new { Verdict::NewLoop } else { Verdict::Turn }
    }

    fn consider(&mut self, new: Loop, links: Links<'_>) -> Verdict {
        if !self.known.iter().all(|it| it.yields_to(&new) || it.is_closed(links)) {
            return Verdict::Foreign;
        }
        // Those that may well be loops stay. To forget one would make a stall of all its sleep.
        self.known
            .retain(|it| (it.rank == Rank::Anchored || it.is_credible()) && !it.is_closed(links));
        if self.known.len() == MOST_LOOPS {
            self.known.remove(0);
        }
        self.known.push(new);
        Verdict::NewLoop
    }

    /// Notes that the thread has stayed in the wait that was judged last.
    pub(super) fn add_sleep(&mut self, time: Duration) {
        self.known.last_mut().into_iter().for_each(|it| it.slept += time);
    }

    /// Where the loops' waits enter the kernel.
    pub(super) fn sites(&self) -> &[u64] {
        &self.sites
    }

    pub(super) fn is_anchored(&self) -> bool {
        self.known.iter().any(|it| it.rank == Rank::Anchored)
    }

    /// Whether there is more to go by than a brief wait on a single descriptor.
    pub(super) fn is_plausible(&self) -> bool {
        self.known.iter().any(|it| it.rank > Rank::Single || it.is_old())
    }

    pub(super) fn is_credible(&self) -> bool {
        self.known.iter().any(Loop::is_credible)
    }

    pub(super) fn is_old(&self) -> bool {
        self.known.iter().any(Loop::is_old)
    }

    pub(super) fn is_closed(&self, links: Links<'_>) -> bool {
        self.known.iter().all(|it| it.is_closed(links))
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Foreign, NewLoop, Turn};
    use super::*;

    const EVENTFD: i32 = 3;
    const OTHER_EVENTFD: i32 = 4;
    const SOCKET: i32 = 5;
    const PIPE: i32 = 6;

    /// Each wait is at a depth, and lasts 150 ms.
    fn verdicts(waits: &[(u64, &[i32])]) -> Vec<Verdict> {
        let links = |it| match it {
            EVENTFD | OTHER_EVENTFD => Some("anon_inode:[eventfd]".to_owned()),
            _ => Some(format!("socket:[{it}]")),
        };
        let (mut loops, mut now) = (Loops::default(), Instant::now());
        let judge = |&(depth, set): &(u64, &[i32])| {
            let wait = Wait { descriptors: set.into(), is_epoll: false, sp: 99 - depth, site: 1 };
            let (verdict, length) = (loops.judge(&wait, now, &links), Duration::from_millis(150));
            now += length;
            if verdict != Foreign {
                loops.add_sleep(length);
            }
            verdict
        };
        waits.iter().map(judge).collect()
    }

    #[test]
    fn a_modal_loop_is_the_loop_and_a_private_one_is_not() {
        let waits = [(2, &[EVENTFD, SOCKET][..]), (5, &[EVENTFD]), (5, &[OTHER_EVENTFD])];
        assert_eq!(verdicts(&waits), [NewLoop, Turn, Foreign]);
    }

    #[test]
    fn a_socket_is_foreign_even_if_it_is_shallower_and_in_the_loops_set() {
        assert_eq!(verdicts(&[(5, &[EVENTFD, SOCKET]), (1, &[SOCKET])]), [NewLoop, Foreign]);
    }

    #[test]
    fn a_wait_during_the_launch_gives_way_to_a_deeper_loop() {
        let waits = [(1, &[SOCKET][..]), (5, &[EVENTFD]), (1, &[SOCKET])];
        assert_eq!(verdicts(&waits), [NewLoop, NewLoop, Foreign]);
    }

    #[test]
    fn a_loop_with_no_anchor_is_known_by_its_depth() {
        let waits = [(2, &[SOCKET, PIPE][..]), (2, &[PIPE, 7]), (4, &[SOCKET]), (4, &[EVENTFD])];
        assert_eq!(verdicts(&waits), [NewLoop, Turn, Foreign, Foreign]);
    }
}
