//! The scenes that a launch and the user's gestures open.

use std::time::Duration;

use mainspring::{Scene, Stage};
use winit::event::{ElementState, MouseButton, Touch, TouchPhase, WindowEvent};

/// The launch ends with the first frame, or after this long if none is drawn.
const LAUNCH_LIMIT: Duration = Duration::from_secs(2);

/// A gesture's scene outlasts its last event by this long, which covers a toolkit's smoothing.
const GESTURE_LIMIT: Duration = Duration::from_millis(250);

pub(crate) struct Scenes {
    stage: Stage,
    launch: Option<Scene>,
    scroll: Option<Scene>,
    drag: Option<Scene>,
    resize: Option<Scene>,
    pressed: Vec<MouseButton>,
}

impl Scenes {
    pub(crate) fn launch(stage: &Stage) -> Self {
        Self {
            stage: stage.clone(),
            launch: Some(stage.scene("launch", LAUNCH_LIMIT)),
            scroll: None,
            drag: None,
            resize: None,
            pressed: Vec::new(),
        }
    }

    pub(crate) fn end_launch(&mut self) {
        self.launch = None;
    }

    /// Opens or renews the scene of the gesture that `event` belongs to.
    pub(crate) fn observe(&mut self, event: &WindowEvent) {
        self.track_buttons(event);
        let (scene, name) = match event {
            WindowEvent::MouseWheel { .. }
            | WindowEvent::PanGesture { .. }
            | WindowEvent::PinchGesture { .. }
            | WindowEvent::RotationGesture { .. } => (&mut self.scroll, "scroll"),
            WindowEvent::CursorMoved { .. } if !self.pressed.is_empty() => (&mut self.drag, "drag"),
            WindowEvent::Moved(_) | WindowEvent::Touch(Touch { phase: TouchPhase::Moved, .. }) => {
                (&mut self.drag, "drag")
            }
            WindowEvent::Resized(_) => (&mut self.resize, "resize"),
            _ => return,
        };
        match scene {
            Some(scene) => scene.renew(),
            None => *scene = Some(self.stage.scene(name, GESTURE_LIMIT)),
        }
    }

    fn track_buttons(&mut self, event: &WindowEvent) {
        match event {
            WindowEvent::MouseInput { state, button, .. } => {
                self.pressed.retain(|other| other != button);
                if *state == ElementState::Pressed {
                    self.pressed.push(*button);
                }
            }
            // Another window may get the release.
            WindowEvent::Focused(false) => self.pressed.clear(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use winit::event::{DeviceId, MouseScrollDelta};

    use super::*;

    const DEVICE: DeviceId = DeviceId::dummy();

    fn open(stage: &Stage) -> Vec<String> {
        stage.open_scenes().iter().map(|scene| scene.name().to_owned()).collect()
    }

    fn scenes_after(events: &[WindowEvent]) -> Vec<String> {
        let (stage, _clock) = Stage::simulated();
        let mut scenes = Scenes::launch(&stage);
        scenes.end_launch();
        events.iter().for_each(|event| scenes.observe(event));
        open(&stage)
    }

    fn button(button: MouseButton, state: ElementState) -> WindowEvent {
        WindowEvent::MouseInput { device_id: DEVICE, state, button }
    }

    fn motion() -> WindowEvent {
        WindowEvent::CursorMoved { device_id: DEVICE, position: (1.0, 1.0).into() }
    }

    #[test]
    fn a_scroll_lasts_while_its_events_come_and_can_begin_again() {
        let (stage, clock) = Stage::simulated();
        let mut scenes = Scenes::launch(&stage);
        assert_eq!(open(&stage), ["launch"]);
        scenes.end_launch();

        let (delta, phase) = (MouseScrollDelta::LineDelta(0.0, 1.0), TouchPhase::Moved);
        for _scroll in 0..2 {
            for _event in 0..10 {
                scenes.observe(&WindowEvent::MouseWheel { device_id: DEVICE, delta, phase });
                clock.advance(GESTURE_LIMIT / 2);
                assert_eq!(open(&stage), ["scroll"]);
            }
            clock.advance(GESTURE_LIMIT / 2);
            assert!(!stage.is_in_scene());
        }
    }

    #[test]
    fn motion_is_a_drag_only_while_a_button_is_down() {
        let [left, right] = [MouseButton::Left, MouseButton::Right];
        let (down, up) =
            (|it| button(it, ElementState::Pressed), |it| button(it, ElementState::Released));
        assert_eq!(scenes_after(&[down(left), motion()]), ["drag"]);
        assert_eq!(scenes_after(&[down(left), down(right), up(right), motion()]), ["drag"]);
        assert!(scenes_after(&[motion(), down(left), down(left), up(left), motion()]).is_empty());
        assert!(scenes_after(&[down(left), WindowEvent::Focused(false), motion()]).is_empty());
    }

    #[test]
    fn moving_and_resizing_the_window_open_scenes() {
        assert_eq!(scenes_after(&[WindowEvent::Moved((1, 1).into())]), ["drag"]);
        assert_eq!(scenes_after(&[WindowEvent::Resized((1, 1).into())]), ["resize"]);
    }
}
