//! Runs cases on the booted ART that `cargo xtask art` builds. Other runs ignore these tests.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::jdk::{Jdk, empty_folder, library_path, succeed, with_timeout};
use crate::manual;

fn home() -> PathBuf {
    env::var_os("MAINSPRING_ART").expect("run these tests with `cargo xtask art`").into()
}

fn dex(classes: &Path, name: &str) -> PathBuf {
    let jar = empty_folder(&format!("{name}-dex")).join("classes.jar");
    succeed(Command::new(home().join("dex.sh")).arg(classes).arg(&jar));
    jar
}

/// CheckJNI aborts at most kinds of misuse, and warns of the others.
fn dalvikvm(jar: &Path, arguments: &[&str]) -> String {
    let mut art = with_timeout(home().join("dalvikvm.sh"));
    art.args(["-Xcheck:jni", "-Xms4m", "-Xmx256m", &library_path(), "-cp"]).arg(jar);
    let output = art.args(arguments).output().unwrap();
    let [out, log] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{art:?}: {}\n{out}{log}", output.status);
    assert!(!log.contains("JNI WARNING"), "JNI was misused:\n{log}");
    out.into_owned()
}

fn run(case: &str, options: &[&str]) {
    static JAR: OnceLock<PathBuf> = OnceLock::new();
    let jar = JAR.get_or_init(|| dex(&Jdk::find().unwrap().classes, "cases"));
    let output = dalvikvm(jar, &[options, &["Cases", case]].concat());
    assert!(output.lines().any(|line| line == "passed"), "{output}");
}

macro_rules! cases {
    ($($name:ident: $case:literal $($option:literal)*;)*) => {$(
        #[test]
        #[ignore = "`cargo xtask art` runs it"]
        fn $name() {
            run($case, &[$($option),*]);
        }
    )*};
}

cases! {
    a_filling_heap_is_not_collected_until_the_scene_ends: "Art.collection";
    an_explicit_collection_is_not_held: "Art.explicitCollection";
    a_trim_waits_too: "Art.trim";

    a_leaked_scene_expires: "Holding.leakedScene";
    an_endless_scene_cannot_hold_past_the_limit: "Art.limit";
    the_limit_is_five_seconds_unless_set: "Holding.defaultLimit";
    a_full_heap_opens_the_valve: "Art.valve";
    young_garbage_spends_the_budget: "Art.youngGarbageSpendsTheBudget";
    native_garbage_spends_the_budget: "Art.nativeGarbageSpendsTheBudget";
    the_budget_stays_spent_until_the_scenes_end: "Budget.spentUntilTheScenesEnd";
    a_budget_is_set_for_one_installation: "Budget.setForOneInstallation" "-Xmx512m";
    the_budget_works_without_java: "Budget.withoutJava";

    exit_is_not_held: "Exiting.exit";
    halt_is_not_held: "Exiting.halt";
    the_end_of_main_is_not_held: "Exiting.returnFromMain";
    the_end_of_main_is_not_held_by_the_hooks_of_rust: "Exiting.returnFromMainWithHooksOfRust";
    a_shutdown_hook_that_collects_is_not_held: "Exiting.collectInShutdownHook";

    installing_twice_changes_nothing: "Installing.twice";
    uninstalling_releases_and_can_be_undone: "Installing.again";
    bad_arguments_are_refused: "Installing.badArguments";

    a_scene_entered_before_installing_takes_effect: "Scenes.early";
    scenes_entered_while_installing_are_neither_lost_nor_left_open: "Scenes.racing";
    renewing_reopens_an_expired_scene_but_not_a_closed_one: "Scenes.renewing";
    any_names_come_back_whole: "Scenes.names";

    rust_sees_the_scenes_of_java: "Core.javaScene";
    a_scene_of_rust_is_seen_by_java_and_holds_the_collector: "Core.rustScene";
    a_scene_of_rust_wakes_the_valve: "Core.valve";
    a_later_copy_in_the_app_takes_over_no_call: "Core.secondCopy" "-Dfirst=mainspring_jni";
    a_later_copy_beside_the_app_takes_over_no_call: "Core.secondCopy" "-Dfirst=app_core";
    a_panic_does_not_reach_java: "Core.panic";
}

#[test]
#[ignore = "`cargo xtask art` runs it"]
fn the_first_example_of_the_manual_shows_a_hold() {
    let classes = manual::compile_manual("manual-on-art").unwrap();
    manual::check_game(&dalvikvm(&dex(&classes, "manual"), &["Game"]));
}
