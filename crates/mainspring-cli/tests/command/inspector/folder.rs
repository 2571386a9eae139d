//! The folder of sockets, and the programs that come and go in it.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{env, process};

use mainspring::RunLoop;
use mainspring_inspect::{Error, Inspector};
use nix::unistd::{ForkResult, fork};
use tempfile::TempDir;

use super::program::{Program, VARIABLE, mark, pause, wait_until};
use crate::run::{Ran, mainspring};

fn files_in(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

/// In a child: makes the folder, and returns its path.
fn make_folder(mode: u32) -> PathBuf {
    let folder = PathBuf::from(env::var_os(VARIABLE).unwrap());
    DirBuilder::new().mode(mode).create(&folder).unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(mode)).unwrap();
    folder
}

#[expect(unsafe_code)]
fn is_forked_child() -> bool {
    // SAFETY: The other threads are the harness's and the server's. Both wait with no lock held
    // that the child takes, and the C library keeps its allocator usable across a fork.
    matches!(unsafe { fork() }.unwrap(), ForkResult::Child)
}

#[test]
fn a_killed_program_is_forgotten() {
    let mut program = Program::with_loop::<()>(|_, _| {});
    assert_eq!(program.ps()[0]["pid"], program.pid());
    assert_eq!(fs::metadata(program.folder()).unwrap().mode() & 0o777, 0o700);
    wait_until("it to sleep", || program.ps()[0]["loops"][0]["asleep"] == true);

    program.kill();
    assert!(Ran::of(program.command().arg("ps")).success().starts_with("No program serves in"));
    assert_eq!(files_in(&program.folder()), 0);
    assert!(program.ask("dump", &[]).complaint(2).starts_with("no program with the id"));
}

#[test]
fn a_suspended_program_is_listed_as_silent() {
    let program = Program::with_loop::<()>(|_, _| {});
    program.suspend();
    let error = &program.ps()[0]["error"];
    assert_eq!(error["kind"], "no_answer");
    assert!(error["message"].as_str().unwrap().contains("does not answer"));
}

#[test]
fn the_socket_goes_with_the_guard_or_with_the_loop_and_can_come_back() {
    let program = Program::spawn(|| {
        let step = || mark("step", pause)();
        let main = RunLoop::<()>::new().unwrap();
        drop(Inspector::start(&main).unwrap());
        step();
        Inspector::start(&main).unwrap().detach();
        let _kept = Inspector::start(&main).unwrap();
        step();
        drop(main);
        step();
    });
    for serves in [0, 1, 0] {
        program.wait_for("step");
        assert_eq!((files_in(&program.folder()), program.ps().len()), (2 * serves, serves));
        wait_until("the thread", || program.threads("mainspring-sock").len() == serves);
        program.resume();
    }
}

#[test]
fn a_reused_id_neither_revives_a_dead_program_nor_stops_a_new_one() {
    let program = Program::spawn(|| {
        let folder = make_folder(0o700);
        for pid in [process::id(), std::os::unix::process::parent_id()] {
            UnixListener::bind(folder.join(format!("{pid}.sock"))).unwrap();
            fs::write(folder.join(format!("{pid}.lock")), "").unwrap();
        }
        let main = RunLoop::<()>::new().unwrap();
        let _inspector = Inspector::start(&main).unwrap();
        mark("serving", pause)();
    });
    program.wait_for("serving");
    let [listed] = &program.ps()[..] else { panic!() };
    assert_eq!((&listed["pid"], files_in(&program.folder())), (&program.pid().into(), 2));
}

#[test]
fn a_forked_child_neither_ends_its_parents_socket_nor_keeps_it_listed() {
    let mut program = Program::spawn(|| {
        let main = RunLoop::<()>::new().unwrap();
        let inspector = Inspector::start(&main).unwrap();
        if is_forked_child() {
            drop(inspector);
            let _own = Inspector::start(&main).unwrap();
            mark("forked", pause)();
        }
        pause();
    });
    program.wait_for("forked");
    assert_eq!(program.ps().iter().filter(|it| it["loops"][0].is_object()).count(), 2);
    program.kill();
    let [child] = &program.ps()[..] else { panic!() };
    assert_ne!(child["pid"], program.pid());
}

#[test]
fn a_program_refuses_a_folder_that_others_can_enter() {
    let program = Program::spawn(|| {
        make_folder(0o750);
        let refused = Inspector::start(&RunLoop::<()>::new().unwrap());
        assert!(matches!(refused, Err(Error::NotPrivate { .. })), "{refused:?}");
        mark("refused", ());
    });
    program.wait_for("refused");
    assert_eq!(files_in(&program.folder()), 0);
}

#[test]
#[expect(unsafe_code)]
fn a_path_too_long_for_a_socket_is_named_as_such() {
    let program = Program::spawn(|| {
        // SAFETY: The harness's thread only waits, and no other has begun.
        unsafe { env::set_var(VARIABLE, make_folder(0o700).join("x".repeat(120))) };
        let refused = Inspector::start(&RunLoop::<()>::new().unwrap());
        assert!(matches!(refused, Err(Error::PathTooLong { .. })), "{refused:?}");
        mark("refused", ());
    });
    program.wait_for("refused");
}

#[test]
fn the_command_refuses_a_folder_that_is_not_private() {
    let home = TempDir::new().unwrap();
    let path = |name| home.path().join(name);
    for (name, mode) in [("private", 0o700), ("open", 0o755)] {
        fs::create_dir(path(name)).unwrap();
        fs::set_permissions(path(name), Permissions::from_mode(mode)).unwrap();
    }
    symlink(path("private"), path("link")).unwrap();
    fs::write(path("file"), "").unwrap();
    for (name, cause) in [
        ("open", "has mode 755"),
        ("link", "is a symbolic link"),
        ("link/", "is a symbolic link"),
        ("link/.", "is a symbolic link"),
        ("file", "is not a folder"),
    ] {
        let ran = Ran::of(mainspring().arg("ps").env(VARIABLE, path(name)));
        assert!(ran.complaint(2).contains(cause), "{ran:?}");
    }
}

#[test]
fn with_no_folder_named_the_command_looks_in_the_runtime_and_the_temporary_one() {
    let program = Program::with_loop::<()>(|_, _| {});
    let home = program.home.path();
    let runtime = home.join("mainspring");
    let temporary = home.join(format!("mainspring-{}", fs::metadata(home).unwrap().uid()));
    let ps = |runtime: &Path| {
        let mut ps = mainspring();
        ps.arg("ps").env_remove(VARIABLE).env("XDG_RUNTIME_DIR", runtime).env("TMPDIR", home);
        Ran::of(&mut ps).success()
    };
    assert!(ps(home).ends_with(&format!("{} or {}\n", runtime.display(), temporary.display())));
    assert!(ps(Path::new("")).ends_with(&format!(" in {}\n", temporary.display())));
    assert!(!runtime.exists() && !temporary.exists(), "looking makes no folder");

    let is_listed = || ps(home).contains(&format!("{}  command", program.pid()));
    fs::rename(program.folder(), &temporary).unwrap();
    assert!(is_listed());
    fs::rename(&temporary, &runtime).unwrap();
    fs::write(&temporary, "in the way").unwrap();
    assert!(is_listed());
}

#[test]
#[expect(unsafe_code)]
fn with_no_folder_named_a_program_serves_in_the_runtime_folder_or_else_the_temporary_one() {
    let program = Program::spawn(|| {
        let home = make_folder(0o700);
        let temporary = format!("mainspring-{}", fs::metadata(&home).unwrap().uid());
        let main = RunLoop::<()>::new().unwrap();
        for (runtime, name) in [(&*home, "mainspring"), (Path::new(""), &temporary)] {
            // SAFETY: The other threads are the harness's and the server's, which read no variable.
            unsafe {
                env::remove_var(VARIABLE);
                env::set_var("XDG_RUNTIME_DIR", runtime);
                env::set_var("TMPDIR", &home);
            }
            let _inspector = Inspector::start(&main).unwrap();
            assert!(home.join(name).join(format!("{}.sock", process::id())).exists());
        }
        mark("served", ());
    });
    program.wait_for("served");
}

#[test]
fn a_name_stands_for_an_id_only_when_one_program_is_known_to_have_it() {
    let [mut first, mut second] = [(); 2].map(|()| Program::with_loop::<()>(|_, _| {}));
    let (name, folder) = (first.ps()[0]["name"].as_str().unwrap().to_owned(), first.folder());
    let run = |words: &[&str]| Ran::of(mainspring().env(VARIABLE, &folder).args(words));
    for command in [&["dump"][..], &["top"], &["trace", "-o-"]] {
        let output = run(&[command, &[&name, "--json"]].concat()).success();
        assert!(output.contains(&format!("\"pid\":{}", first.pid())), "{output}");
    }
    assert!(run(&["objects", &name]).success().contains(&first.pid().to_string()));
    assert!(run(&["call", &name, "a", "b"]).complaint(2).starts_with("no object is named"));
    assert_eq!(
        run(&["dump", "comm"]).complaint(2),
        format!("no program is named `comm`; `mainspring ps` lists {name} ({})", first.pid())
    );

    for file in ["lock", "sock"].map(|ending| format!("{}.{ending}", second.pid())) {
        fs::rename(second.folder().join(&file), folder.join(&file)).unwrap();
    }
    let (low, high) = (first.pid().min(second.pid()), first.pid().max(second.pid()));
    assert_eq!(
        run(&["dump", &name]).complaint(2),
        format!("2 programs are named `{name}`; give an id: {low}, {high}")
    );
    second.suspend();
    let doubt = format!("give an id, since program {} may be `{name}`: ", second.pid());
    assert!(run(&["dump", &name]).complaint(2).starts_with(&doubt));

    second.kill();
    run(&["dump", &name]).success();
    first.kill();
    assert!(run(&["dump", &name]).complaint(2).contains("it must start an Inspector"));
}
