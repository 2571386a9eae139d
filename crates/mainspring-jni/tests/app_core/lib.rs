//! An app's own library: a Rust core, with `mainspring-jni` linked in. `Core.java` calls it.

#![cfg(target_os = "linux")]
#![expect(unsafe_code)]

use std::mem::forget;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

use mainspring_jni as _;
use mainspring_scene::{Scene, Stage};
use mainspring_vm::{Options, Task};

static PAGE: Mutex<Option<Scene>> = Mutex::new(None);

#[unsafe(export_name = "Java_Core_openPage")]
extern "system" fn open_page() {
    *PAGE.lock().unwrap() = Some(Stage::real().scene("page", Duration::MAX));
}

#[unsafe(export_name = "Java_Core_closePage")]
extern "system" fn close_page() {
    PAGE.lock().unwrap().take();
}

#[unsafe(export_name = "Java_Core_seesScroll")]
extern "system" fn sees_scroll() -> bool {
    Stage::real().open_scenes().iter().any(|scene| scene.name() == "scroll 📜")
}

#[unsafe(export_name = "Java_Core_installHooks")]
extern "system" fn install_hooks() -> bool {
    mainspring_vm::install(&Options::new().hold_limit(Duration::MAX)).map(|it| it.detach()).is_ok()
}

#[unsafe(export_name = "Java_Core_isCollectorHeld")]
extern "system" fn is_collector_held() -> bool {
    [Task::Collection, Task::Marking].iter().any(|task| task.gate().held().waiting() > 0)
}

#[unsafe(export_name = "Java_Core_holdsEndedByBudget")]
extern "system" fn holds_ended_by_budget() -> u64 {
    Task::ALL.iter().map(|task| task.gate().held().ended_by_budget()).sum()
}

#[unsafe(export_name = "Java_Core_letPass")]
extern "system" fn let_pass(_env: *mut (), _class: *mut (), task: i32) {
    forget(Task::ALL[task as usize].gate().pressure());
}

#[unsafe(export_name = "Java_Core_panicWhenTheSceneEnds")]
extern "system" fn panic_when_the_scene_ends() {
    struct Faulty;
    impl Wake for Faulty {
        fn wake(self: Arc<Self>) {
            panic!("the app's waker is faulty");
        }
    }
    let mut hold = Stage::real().gate("app").hold(Duration::MAX);
    _ = hold.poll(&Waker::from(Arc::new(Faulty)));
    forget(hold);
}
