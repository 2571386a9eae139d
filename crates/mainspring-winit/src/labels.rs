//! The names of window events, for reports.

use winit::event::WindowEvent;

/// The name of the event's variant. It holds nothing that the user typed.
pub(crate) fn of(event: &WindowEvent) -> &'static str {
    macro_rules! name_among {
        ($($variant:ident)*) => {
            match event {
                $(WindowEvent::$variant { .. } => stringify!($variant),)*
            }
        };
    }
    name_among! {
        ActivationTokenDone AxisMotion CloseRequested CursorEntered CursorLeft CursorMoved
        Destroyed DoubleTapGesture DroppedFile Focused HoveredFile HoveredFileCancelled Ime
        KeyboardInput ModifiersChanged MouseInput MouseWheel Moved Occluded PanGesture
        PinchGesture RedrawRequested Resized RotationGesture ScaleFactorChanged ThemeChanged Touch
        TouchpadPressure
    }
}
