//! Runs each case of `java/` in a real JVM of its own.

#![cfg(target_os = "linux")]

mod art;
mod jdk;
mod manual;
mod stripped;

use jdk::Jdk;

/// Each test runs the static method `Class.method`, with more options for the JVM if it has any.
macro_rules! cases {
    ($($name:ident: $case:literal $($option:literal)*;)*) => {$(
        #[test]
        fn $name() {
            if let Some(jdk) = Jdk::find() {
                jdk.run($case, &[$($option),*]);
            }
        }
    )*};
}

cases! {
    marking_waits_for_the_scene_and_then_runs: "Holding.marking";
    marking_that_many_threads_share_waits_too: "Holding.marking" "-XX:ActiveProcessorCount=16";
    a_lone_marking_thread_counts_one_hold_a_cycle: "Holding.wording" "-XX:ConcGCThreads=1";
    rebuilding_waits_too: "Holding.rebuilding" "-XX:MaxTenuringThreshold=0" "-Xmn16m";
    compilers_wait_on_request: "Holding.compilersOnRequest";
    a_leaked_scene_expires: "Holding.leakedScene";
    back_to_back_scenes_cannot_hold_past_the_limit: "Holding.backToBackScenes";
    the_limit_is_five_seconds_unless_set: "Holding.defaultLimit";
    allocation_goes_on_during_a_hold: "Holding.allocation" "-Xmn16m";

    exit_is_not_held: "Exiting.exit";
    halt_is_not_held: "Exiting.halt";
    halt_is_not_held_with_the_compilers: "Exiting.haltWithCompilersHeld";
    the_end_of_main_is_not_held: "Exiting.returnFromMain";
    the_end_of_main_is_not_held_by_the_hooks_of_rust: "Exiting.returnFromMainWithHooksOfRust";
    a_shutdown_hook_that_collects_is_not_held: "Exiting.collectInShutdownHook";

    churn_opens_the_valve_before_a_full_collection:
        "Pressure.churn" "-XX:MaxTenuringThreshold=0" "-Xmn16m";
    young_garbage_does_not_open_the_valve: "Pressure.youngGarbage" "-Xmn192m";
    the_valve_closes_when_the_heap_has_room_again: "Pressure.closing";
    a_sample_that_fails_opens_the_valve: "Pressure.failingSample";
    the_valve_sleeps_between_scenes: "Pressure.idle";
    the_valve_works_without_java_lang_management:
        "Installing.withoutManagement" "--limit-modules=java.base";

    the_buffers_of_the_write_barrier_spend_the_budget:
        "Budget.writeBarrier" "-XX:MaxTenuringThreshold=0" "-Xmn16m";
    young_garbage_on_an_untouched_heap_does_not_spend_the_budget:
        "Budget.youngGarbageOnAnUntouchedHeap" "-Xms1g" "-Xmx1g" "-Xmn512m";
    the_budget_stays_spent_until_the_scenes_end: "Budget.spentUntilTheScenesEnd";
    a_budget_is_set_for_one_installation: "Budget.setForOneInstallation";
    the_budget_works_without_java: "Budget.withoutJava";

    a_reserved_core_is_kept_from_all_other_threads: "Reserving.otherThreads";
    a_core_is_reserved_where_the_hooks_are_declined:
        "Reserving.otherThreads" "-XX:-UseG1GC" "-XX:+UseSerialGC" "-Ddeclined=true";

    installing_twice_changes_nothing: "Installing.twice";
    uninstalling_releases_and_can_be_undone: "Installing.again";
    serial_is_declined: "Installing.declined" "-XX:-UseG1GC" "-XX:+UseSerialGC" "-Dflag=UseSerialGC";
    zgc_is_declined: "Installing.declined" "-XX:-UseG1GC" "-XX:+UseZGC" "-Dflag=UseZGC";
    without_the_library_every_call_is_harmless: "Installing.noLibrary" "-Djava.library.path=";
    a_library_without_the_crate_is_named_and_another_may_follow: "Installing.wrongLibrary";
    bad_arguments_are_refused: "Installing.badArguments";

    a_scene_entered_before_installing_takes_effect: "Scenes.early";
    scenes_entered_while_installing_are_neither_lost_nor_left_open: "Scenes.racing";
    without_the_library_a_scene_costs_no_more_for_those_before_it: "Scenes.manyEarly";
    renewing_reopens_an_expired_scene_but_not_a_closed_one: "Scenes.renewing";
    any_names_come_back_whole: "Scenes.names";

    rust_sees_the_scenes_of_java: "Core.javaScene";
    a_scene_of_rust_is_seen_by_java_and_holds_the_collector: "Core.rustScene";
    a_scene_of_rust_wakes_the_valve: "Core.valve";
    a_later_copy_in_the_app_takes_over_no_call: "Core.secondCopy" "-Dfirst=mainspring_jni";
    a_later_copy_beside_the_app_takes_over_no_call: "Core.secondCopy" "-Dfirst=app_core";
    a_panic_does_not_reach_java: "Core.panic";
}
