//! Destructors that do their worst.

use std::collections::{BTreeMap, HashMap, LinkedList, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::thread;

use mainspring_heap::*;

use crate::support::*;

/// A link that the collector cannot cut, since it has no collection or `Option`.
#[derive(Debug, Trace)]
enum Link<T> {
    Unset,
    To(Gc<T>),
}

#[derive(Trace)]
struct Twin {
    name: String,
    other: GcCell<Link<Twin>>,
    #[trace(skip)]
    last_words: Box<dyn Fn(Gc<Twin>) + Send + Sync>,
}

impl Drop for Twin {
    fn drop(&mut self) {
        if let Link::To(other) = self.other.replace(Link::Unset) {
            (self.last_words)(other);
        }
    }
}

/// Collects an uncuttable cycle of two, whose destructors each call `last_words` with the other.
fn collect_twins(last_words: impl Fn(Gc<Twin>) + Clone + Send + Sync + 'static) {
    let [a, b] = ["a", "b"].map(|name| {
        let last_words = Box::new(last_words.clone());
        Gc::new(Twin { name: name.into(), other: GcCell::new(Link::Unset), last_words })
    });
    *a.other.write() = Link::To(b.clone());
    *b.other.write() = Link::To(a.clone());
    drop((a, b));
    collect();
}

#[test]
fn in_an_uncuttable_cycle_a_neighbour_is_dead_before_either_destructor_runs() {
    let (_rig, log) = (Rig::new(), Log::new());
    let seen = log.clone();
    collect_twins(move |other| {
        seen.push((Gc::try_get(&other).is_some(), Gc::downgrade(&other).upgrade().is_some()));
    });
    assert_eq!(log.take(), [(false, false); 2]);
}

#[test]
fn touching_a_dead_neighbour_panics_and_all_is_still_freed() {
    let mut rig = Rig::new();
    rig.expected_panics = 2;
    collect_twins(|other| drop(other.name.clone()));
    assert_eq!(rig.stats().bytes(), 0);
}

#[test]
fn a_stored_pointer_stays_dead_through_clones_threads_and_collections() {
    let rig = Rig::new();
    let store = Gc::new(GcCell::new(Vec::new()));
    let kept = store.clone();
    collect_twins(move |other| kept.write().extend([other.clone(), other]));
    collect();
    let dead = store.replace(Vec::new());
    assert_eq!(dead.len(), 4);
    assert!(Gc::try_get(&unsize!(dead[0].clone() => dyn Send)).is_none());
    assert!(thread::spawn(move || dead[0].name.len()).join().is_err());
    drop(store);
    collect();
    assert_eq!(rig.stats().bytes(), 0);
}

#[test]
fn a_destructor_may_make_a_new_cycle_around_a_dead_pointer() {
    #[derive(Trace)]
    struct Shrine(Gc<Twin>, GcCell<Option<Gc<Shrine>>>);

    let rig = Rig::new();
    collect_twins(|other| {
        let shrine = Gc::new(Shrine(other, GcCell::default()));
        *shrine.1.write() = Some(shrine.clone());
    });
    assert_eq!((rig.stats().objects_collected(), rig.stats().bytes()), (4, 0));
}

#[test]
fn a_destructor_that_keeps_making_garbage_does_not_hang_a_collect() {
    fn phoenix(lives: u32) {
        drop(cycle(OnDrop::new(move || (1..lives).rev().take(1).for_each(phoenix))));
    }
    let rig = Rig::new();
    phoenix(20);
    collect();
    assert_eq!(rig.stats().objects_collected(), 16);
}

#[test]
fn a_destructor_on_the_daemon_may_ask_for_a_collection() {
    let rig = Rig::new();
    drop_later(OnDrop::new(collect));
    rig.catch_up();
    assert_eq!(rig.stats().collections(), 1);
    collect_twins(|_| collect());
    assert_eq!(rig.stats().bytes(), 0);
}

#[test]
fn a_destructor_in_a_last_drop_may_wait_for_a_collection() {
    let (rig, log) = (Rig::new(), Log::new());
    drop(cycle(log.on_drop("cycle")));
    let parent = node(OnDrop::new(collect));
    link(&parent, &cycle(log.on_drop("child")));
    drop([parent.clone(), parent]);
    assert_eq!(log.take(), ["cycle"]);
    collect();
    assert_eq!((log.take(), rig.stats().bytes()), (vec!["child"], 0));
}

#[test]
fn the_first_panic_of_a_last_drop_reaches_the_caller_and_the_rest_do_not_abort() {
    let mut rig = Rig::new();
    rig.expected_panics = 200;
    let bomb = || node(OnDrop::new(|| panic!("expected")));
    let parent = bomb();
    for _ in 0..100 {
        let child = bomb();
        child.edges.write().push(bomb());
        parent.edges.write().push(child);
    }
    assert!(catch_unwind(AssertUnwindSafe(|| drop(parent))).is_err());
    collect();
    assert_eq!(rig.stats().bytes(), 0);
}

#[test]
fn a_destructor_can_show_its_dead_fields() {
    #[derive(Debug, Trace)]
    struct Loud(GcCell<Link<Loud>>);
    static SAID: OnceLock<String> = OnceLock::new();
    impl Drop for Loud {
        fn drop(&mut self) {
            SAID.get_or_init(|| format!("{self:?}"));
        }
    }

    let _rig = Rig::new();
    let loud = Gc::new(Loud(GcCell::new(Link::Unset)));
    *loud.0.write() = Link::To(loud.clone());
    drop(loud);
    collect();
    assert_eq!(SAID.get().unwrap(), "Loud(GcCell(To(<dead>)))");
}

/// Writes to a journal that it holds, as it is dropped.
#[derive(Trace)]
struct Entry(&'static str, Gc<Journal>);

#[derive(Trace)]
struct Journal(GcCell<Vec<&'static str>>, #[trace(skip)] Log<Vec<&'static str>>);

impl Drop for Entry {
    fn drop(&mut self) {
        Gc::downgrade(&self.1).upgrade().unwrap().0.write().push(self.0);
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.1.push(self.0.get_mut().clone());
    }
}

#[test]
fn what_is_in_no_cycle_outlives_the_dead_that_point_to_it_whether_or_not_they_can_be_cut() {
    #[derive(Trace)]
    struct Document {
        entries: GcCell<(Vec<Entry>, Option<Entry>)>,
        cuttable: GcCell<Option<Gc<Document>>>,
        uncuttable: GcCell<Link<Document>>,
    }
    impl Drop for Document {
        fn drop(&mut self) {
            let (many, one) = self.entries.get_mut();
            assert!(many.len() == 1 && one.is_some());
        }
    }

    let (rig, log) = (Rig::new(), Log::new());
    for (cuttable, uncuttable) in [(true, false), (false, true), (true, true)] {
        let journal = Gc::new(Journal(GcCell::default(), log.clone()));
        let entries = (vec![Entry("a", journal.clone())], Some(Entry("b", journal)));
        let document = Gc::new(Document {
            entries: GcCell::new(entries),
            cuttable: GcCell::default(),
            uncuttable: GcCell::new(Link::Unset),
        });
        *document.cuttable.write() = cuttable.then(|| document.clone());
        if uncuttable {
            *document.uncuttable.write() = Link::To(document.clone());
        }
        drop(document);
        collect();
        assert_eq!((log.take(), rig.stats().bytes()), (vec![vec!["a", "b"]], 0));
    }
}

#[test]
fn a_long_chain_of_cycles_dies_in_one_round_each_before_the_next_which_it_may_use() {
    #[derive(Trace)]
    struct Ring(GcCell<Option<Gc<Ring>>>, Option<Gc<Ring>>);
    impl Drop for Ring {
        fn drop(&mut self) {
            assert!(self.1.clone().is_none_or(|next| next.0.write().is_some()));
        }
    }

    let rig = Rig::new();
    let add_ring = |next, _| {
        let ring = Gc::new(Ring(GcCell::default(), next));
        *ring.0.write() = Some(ring.clone());
        Some(ring)
    };
    drop((0..1_000).fold(None, add_ring));
    rig.pass(100 * MILLISECOND);
    assert_eq!((rig.stats().collections(), rig.stats().bytes()), (1, 0));
}

#[test]
fn a_child_is_destroyed_while_its_parent_lives() {
    #[derive(Trace)]
    struct Widget {
        depth: u32,
        parent: OnceLock<Gc<Widget>>,
        children: GcCell<Vec<Gc<Widget>>>,
    }
    impl Drop for Widget {
        fn drop(&mut self) {
            assert_eq!(self.parent.get().map_or(0, |parent| parent.depth + 1), self.depth);
        }
    }
    fn build(depth: u32) -> Gc<Widget> {
        let widget =
            Gc::new(Widget { depth, parent: OnceLock::new(), children: GcCell::default() });
        for child in (depth..3).map(|_| build(depth + 1)) {
            child.parent.get_or_init(|| widget.clone());
            widget.children.write().push(child);
        }
        widget
    }

    let rig = Rig::new();
    drop(build(0));
    collect();
    assert_eq!((rig.stats().objects_collected(), rig.stats().bytes()), (16, 0));
}

#[derive(Default, Trace)]
struct View {
    listeners: GcCell<u32>,
    state: GcCell<Box<Subscriptions>>,
    late: OnceLock<[Subscription; 2]>,
    on_drop: OnDrop,
}

#[derive(Default, Trace)]
struct Subscriptions {
    list: Vec<Subscription>,
    deque: VecDeque<Subscription>,
    linked: LinkedList<Subscription>,
    by_hash: HashMap<u8, Subscription>,
    by_order: BTreeMap<u8, Subscription>,
    pair: (Option<Subscription>, GcCell<Option<Subscription>>),
}

#[derive(Trace)]
struct Subscription(Gc<View>, #[trace(skip)] Log<u32>);

impl Drop for Subscription {
    fn drop(&mut self) {
        // The cell that it came out of is not locked.
        drop(self.0.state.write());
        *self.0.listeners.write() -= 1;
        self.1.push(*self.0.listeners.read());
    }
}

#[test]
fn subscriptions_unregister_from_their_view_whatever_holds_them() {
    type Fill = fn(&View, [Subscription; 2]);
    let fills: [Fill; 7] = [
        |view, both| view.state.write().list.extend(both),
        |view, both| view.state.write().deque.extend(both),
        |view, both| view.state.write().linked.extend(both),
        |view, both| view.state.write().by_hash.extend((0..).zip(both)),
        |view, both| view.state.write().by_order.extend((0..).zip(both)),
        |view, [a, b]| view.state.write().pair = (Some(a), GcCell::new(Some(b))),
        |view, both| _ = view.late.get_or_init(|| both),
    ];
    let (rig, log) = (Rig::new(), Log::new());
    for fill in fills {
        let view = View { listeners: GcCell::new(2), on_drop: log.on_drop(99), ..View::default() };
        let view = Gc::new(view);
        fill(&view, [(); 2].map(|()| Subscription(view.clone(), log.clone())));
        drop(view);
        collect();
        assert_eq!((log.take(), rig.stats().bytes()), (vec![1, 0, 99], 0));
    }
}

#[test]
fn a_member_that_a_destructor_stores_is_alive_and_dies_with_its_last_handle() {
    #[derive(Trace)]
    struct Owner(GcCell<Option<Keeper>>, OnDrop);
    #[derive(Trace)]
    struct Keeper(Gc<Owner>, #[trace(skip)] Log<Gc<Owner>>);
    impl Drop for Keeper {
        fn drop(&mut self) {
            self.1.push(self.0.clone());
        }
    }

    let (_rig, kept, log) = (Rig::new(), Log::new(), Log::new());
    let owner = Gc::new(Owner(GcCell::default(), log.on_drop(())));
    *owner.0.write() = Some(Keeper(owner.clone(), kept.clone()));
    let weak = Gc::downgrade(&owner);
    drop(owner);
    collect();
    assert!(weak.upgrade().unwrap().0.read().is_none() && log.take().is_empty());
    drop(kept.take());
    assert_eq!(log.take().len(), 1);
}
