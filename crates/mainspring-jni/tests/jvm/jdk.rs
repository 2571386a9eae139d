//! Finds a JDK, compiles the library and the cases with it, and runs one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

/// Far longer than any case takes, and far shorter than the holds that they leave open.
const PATIENCE_SECONDS: &str = "120";

pub struct Jdk {
    pub home: PathBuf,
    pub classes: PathBuf,
}

impl Jdk {
    /// The JDK of the `javac` on `PATH`.
    pub fn find() -> Option<&'static Self> {
        static JDK: OnceLock<Option<Jdk>> = OnceLock::new();
        let compiled = || {
            let home = tool("javac")?.ancestors().nth(2)?.to_owned();
            let jdk = Self { home, classes: empty_folder("classes") };
            succeed(jdk.javac("tests/jvm/java").arg("-d").arg(&jdk.classes));
            Some(jdk)
        };
        JDK.get_or_init(compiled).as_ref()
    }

    /// A strict compiler, given the sources of the jar and those in `folder` of this crate.
    pub fn javac(&self, folder: &str) -> Command {
        let mut javac = Command::new(self.home.join("bin/javac"));
        // `try` objects to a scene that is only entered and closed.
        javac.args(["--release", "8", "-encoding", "UTF-8", "-Xlint:all,-options,-try", "-Werror"]);
        for folder in ["java/mainspring", folder] {
            let files = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
            javac.args(files.map(|file| file.unwrap().path()));
        }
        javac
    }

    /// A JVM with G1, which lacks only its class path and what to run.
    pub fn java(&self) -> Command {
        let mut java = with_timeout(self.home.join("bin/java"));
        java.args(["-XX:+UseG1GC", "-Xcheck:jni", "-XX:-UsePerfData", &library_path()]);
        java.current_dir(&self.classes);
        java
    }

    pub fn run(&self, case: &str, options: &[&str]) {
        let mut java = self.java();
        java.args(["-XX:+ExplicitGCInvokesConcurrent", "-Xms256m", "-Xmx256m"]).args(options);
        let output = succeed(java.arg("-cp").arg(&self.classes).args(["Cases", case]));
        assert!(output.lines().any(|line| line == "passed"), "{output}");
        assert!(!output.contains("WARNING"), "JNI was misused:\n{output}");
    }
}

pub fn with_timeout(program: PathBuf) -> Command {
    let mut timeout = Command::new("timeout");
    timeout.args(["--signal=KILL", PATIENCE_SECONDS]).arg(program);
    timeout
}

/// Where Cargo has put the crate's library and, unless told to build only this test, the app's.
pub fn library_path() -> String {
    let test = env::current_exe().unwrap();
    let deps = test.parent().unwrap();
    format!("-Djava.library.path={}:{}", deps.display(), deps.with_file_name("examples").display())
}

/// The real path of a program. Without it a test skips itself, or fails if `CI` is set.
pub fn tool(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).find_map(|folder| folder.join(name).canonicalize().ok());
    if found.is_none() {
        assert!(env::var_os("CI").is_none(), "{name} is not installed");
        eprintln!("skipped: {name} is not installed");
    }
    found
}

pub fn empty_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jvm").join(name);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Runs `command`, and returns its standard output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}: {}\n{out}{errors}", output.status);
    out.into_owned()
}
