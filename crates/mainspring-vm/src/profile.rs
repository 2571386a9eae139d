//! What to hook in each runtime, as data.
//!
//! A method belongs here only if its thread enters it holding no lock, and in a state that does not
//! keep a pause waiting. That rules out ART's `ClearedReferenceTask`, G1's root-region scan and
//! bitmap clearing, and the marking of ZGC and Shenandoah, on which allocation stalls.

use std::fmt;

use crate::Task;

/// A virtual machine whose tasks can be held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Runtime {
    /// Android's runtime.
    Art,
    /// OpenJDK's, with the G1 collector.
    HotSpot,
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Art => "ART",
            Self::HotSpot => "HotSpot G1",
        })
    }
}

pub(crate) struct Profile {
    pub(crate) runtime: Runtime,
    /// A symbol that tells the runtime even when it is stripped of all its methods.
    pub(crate) marker: &'static str,
    /// Data that installing reads.
    pub(crate) data: &'static [&'static str],
    pub(crate) targets: &'static [Target],
}

/// One slot to hook.
pub(crate) struct Target {
    pub(crate) site: Site,
    /// Its names in different versions, of which the first that exists is taken.
    pub(crate) methods: &'static [Method],
}

/// Mangled names, which also prove the parameters that the site's hook passes on.
pub(crate) struct Method {
    pub(crate) vtable: &'static str,
    pub(crate) function: &'static str,
}

/// Names a slot's hook.
#[derive(Clone, Copy)]
pub(crate) enum Site {
    ArtCollection,
    ArtTrim,
    ArtTransition,
    ArtJit,
    G1Marking,
    G1Rebuilding,
    G1Stop,
    C1,
    C2,
}

impl Site {
    /// The task that is held there. The site without one releases the others at exit.
    pub(crate) fn task(self) -> Option<Task> {
        match self {
            Self::ArtCollection => Some(Task::Collection),
            Self::ArtTrim => Some(Task::Trim),
            Self::ArtTransition => Some(Task::Transition),
            Self::G1Marking => Some(Task::Marking),
            Self::G1Rebuilding => Some(Task::Rebuilding),
            Self::ArtJit | Self::C1 | Self::C2 => Some(Task::Compilation),
            Self::G1Stop => None,
        }
    }
}

/// `Run(art::Thread*)` of a class in a namespace.
macro_rules! art_run {
    ($class:literal) => {
        Method {
            vtable: concat!("_ZTVN", $class, "E"),
            function: concat!("_ZN", $class, "3RunEPNS_6ThreadE"),
        }
    };
}

/// A method of a class in no namespace.
macro_rules! method {
    ($class:literal, $method:literal) => {
        Method { vtable: concat!("_ZTV", $class), function: concat!("_ZN", $class, $method) }
    };
}

pub(crate) const PROFILES: &[Profile] = &[ART, HOTSPOT];

/// `art::Runtime::instance_`.
pub(crate) const ART_INSTANCE: &str = "_ZN3art7Runtime9instance_E";

const ART: Profile = Profile {
    runtime: Runtime::Art,
    marker: ART_INSTANCE,
    data: &[],
    targets: &[
        Target {
            site: Site::ArtCollection,
            methods: &[art_run!("3art2gc4Heap16ConcurrentGCTask")],
        },
        Target { site: Site::ArtTrim, methods: &[art_run!("3art2gc4Heap12HeapTrimTask")] },
        Target {
            site: Site::ArtTransition,
            methods: &[art_run!("3art2gc4Heap23CollectorTransitionTask")],
        },
        Target { site: Site::ArtJit, methods: &[art_run!("3art3jit14JitCompileTask")] },
    ],
};

const HOTSPOT: Profile = Profile {
    runtime: Runtime::HotSpot,
    marker: "gHotSpotVMStructs",
    data: &[
        "gHotSpotVMStructs",
        "gHotSpotVMStructEntryArrayStride",
        "gHotSpotVMStructEntryTypeNameOffset",
        "gHotSpotVMStructEntryFieldNameOffset",
        "gHotSpotVMStructEntryOffsetOffset",
        "gHotSpotVMStructEntryAddressOffset",
        "gHotSpotVMTypes",
        "gHotSpotVMTypeEntryArrayStride",
        "gHotSpotVMTypeEntryTypeNameOffset",
        "gHotSpotVMTypeEntrySizeOffset",
    ],
    targets: &[
        Target {
            site: Site::G1Marking,
            methods: &[method!("25G1CMConcurrentMarkingTask", "4workEj")],
        },
        Target {
            site: Site::G1Rebuilding,
            methods: &[
                method!("23G1RebuildRSAndScrubTask", "4workEj"),
                method!("19G1RebuildRemSetTask", "4workEj"),
            ],
        },
        Target {
            site: Site::C1,
            methods: &[method!("8Compiler", "14compile_methodEP5ciEnvP8ciMethodibP12DirectiveSet")],
        },
        Target {
            site: Site::C2,
            methods: &[method!(
                "10C2Compiler",
                "14compile_methodEP5ciEnvP8ciMethodibP12DirectiveSet"
            )],
        },
        Target { site: Site::G1Stop, methods: &[method!("15G1CollectedHeap", "4stopEv")] },
    ],
};
