//! The cases of the rules that the model reports reaching.

macro_rules! cases {
    ($($name:ident,)*) => {
        /// A situation in which a sentence of the rules decides what happens.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Case {
            $($name,)*
        }

        impl Case {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

cases! {
    // The queue.
    BarrierHoldsMessage,
    AsynchronousPassesBarrier,
    LatestReplacesPending,
    LatestKeepsPlace,
    FullHandlerRefuses,
    DroppedHandlerRefuses,
    TicketCancels,
    TicketIsLate,
    // Timers, sources and the clock.
    ToleranceMergesWakeUps,
    TimerSkipsMissedDates,
    SharedSignalServedOnce,
    ActionDuringSleep,
    ActionDuringWork,
    ActionTiesWithDeadline,
    // 1. Modes.
    PrivateModeHoldsMessage,
    PrivateModeHoldsIdlePass,
    RunInMessageServesQueue,
    // 2. Batch.
    BatchGoesOn,
    BatchYieldsToTimer,
    BatchYieldsToFrame,
    BatchYieldsToSource,
    BatchYieldsToBlock,
    BatchEndsStopped,
    BatchEndsOnce,
    BatchEndsExpired,
    ZeroLimitTakesOlderMessage,
    ZeroLimitLeavesNewerMessage,
    BatchPollsAfterTime,
    BatchPollsAfterCount,
    // Staying on time.
    StepIsCutShort,
    OverdueFrameGoesFirst,
    InputIsServedOutOfTurn,
    RunEndsInMidPass,
    RunResumesPass,
    // 3. Idle.
    IdleHandlerRuns,
    NewIdleHandlerIsOwedPass,
    NewIdleHandlerWaits,
    QuittingSkipsIdlePass,
    // 4. Sleep.
    WokenByFlag,
    WokenByTimer,
    WokenByDescriptor,
    WokenByLimit,
    WokenByFrame,
    WokenByMessage,
    WokenByBarrierRemoval,
    WokenByEmptiness,
    WokenByQuit,
    WokenBySource,
    WokenByBlock,
    StoppedRunStaysAwake,
    SleepsOverQuietWork,
    SleepsOverOtherMode,
    SleepHasNoEnd,
    // 5. Ready.
    DescriptorAndTimerReady,
    TimerAndFrameReady,
    DescriptorServedByNestedRun,
    // 6. Ending.
    StopEndsNestedRun,
    StopWithoutRun,
    QuitDropsMessages,
    QuitSafelyKeepsMessages,
    QuitRefused,
    QuitOnEntry,
    QuitAfterPass,
    RunOutlastsEmptyMode,
    RunInFinishes,
    OnlyMessagesFillMode,
    OnlyFrameFillsMode,
    OnlyIdleHandlersFillMode,
    BarrierLeavesModeEmpty,
    // 7. Frames.
    FrameRequestsMerge,
    FrameRequestedOnBoundary,
    FrameRequestedInFrame,
    FramePassesBarrier,
    FrameMissesBoundaries,
    // 8. Panics.
    MessagePanics,
    BlockPanics,
    IdleHandlerPanics,
    TimerPanics,
    SourcePanics,
    DescriptorPanics,
    FramePanics,
    ObserverPanics,
    PanicUnwindsNestedRuns,
}
