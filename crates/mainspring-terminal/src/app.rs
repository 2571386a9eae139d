//! What a program provides.

use mainspring::{Hz, RunLoop};
use ratatui::Frame;
use ratatui::crossterm::event::Event;

/// The state of a terminal program, which is also the state of its loop.
pub trait App: Sized + 'static {
    /// The most frames that are drawn in a second.
    const FRAME_RATE: Hz = Hz(60);

    /// Acts on a key, a paste, the mouse, or a change of size or focus. A frame follows.
    fn event(&mut self, main: &RunLoop<Self>, event: Event);

    /// Draws the whole screen. Only the cells that have changed are sent to the terminal.
    fn draw(&mut self, main: &RunLoop<Self>, frame: &mut Frame<'_>);

    /// Is told when a frame has been sent, with when it was due and how many were missed before it.
    fn drawn(&mut self, _main: &RunLoop<Self>, _timing: mainspring::Frame<'_>) {}
}
