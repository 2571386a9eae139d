//! A process for each test, since winit allows one event loop in each.

use std::process::{self, Command};
use std::time::Duration;
use std::{env, thread};

use winit::event_loop::EventLoop;
#[cfg(windows)]
use winit::platform::windows::EventLoopBuilderExtWindows;
#[cfg(target_os = "linux")]
use winit::platform::x11::EventLoopBuilderExtX11;

const IS_CHILD: &str = "MAINSPRING_WINIT_TEST_CHILD";

/// How long a test may take before it counts as a hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs the calling test again in a process and on a display of its own, and there calls `test`.
pub fn with_event_loop<T: 'static>(test: impl FnOnce(EventLoop<T>)) {
    if env::var_os(IS_CHILD).is_some() {
        thread::spawn(|| {
            thread::sleep(PATIENCE);
            eprintln!("the test hangs");
            process::exit(1);
        });
        return test(EventLoop::with_user_event().with_any_thread(true).build().unwrap());
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "--nocapture", thread::current().name().unwrap()]).env(IS_CHILD, "1");
    #[cfg(target_os = "linux")]
    let Some(xvfb) = crate::xvfb::Xvfb::start() else { return };
    #[cfg(target_os = "linux")]
    child.env("DISPLAY", xvfb.display()).env_remove("WAYLAND_DISPLAY");

    let output = child.output().unwrap();
    let has_passed = String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed");
    assert!(has_passed, "{}", String::from_utf8_lossy(&output.stderr));
}
