//! The layout of the screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect, Size};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Clear, Padding, Paragraph};

use super::Viewer;
use super::controls::KEYS;
use super::row::{MATCH, Row};

impl Viewer {
    /// Draws the lines, each after its number, above a status row.
    pub(super) fn draw_log(&mut self, frame: &mut Frame) {
        let screen = frame.area();
        if screen.is_empty() {
            return;
        }
        self.fit(screen.as_size());
        let (digits, columns) = (self.digits(), self.viewport.columns as u16);

        let pattern = self.search.as_ref().map(|search| &search.pattern);
        let current = self.current_hit.map(|hit| self.log.index.line_at(hit));
        let buffer = frame.buffer_mut();
        for (line, y) in self.viewport.visible(self.lines()).zip(0..) {
            let style = if current == Some(line) { MATCH } else { Style::new().dim() };
            buffer.set_string(0, y, format!("{:1$}", line + 1, digits.into()), style);
            let row = Row::read(&self.log, line, &self.viewport, pattern).unwrap_or_else(|error| {
                Row { text: Line::from(error.to_string().red()), is_cut: false }
            });
            buffer.set_line(digits + 1, y, &row.text, columns);
            if row.is_cut {
                buffer.set_string(screen.right() - 1, y, ">", Style::new().dim());
            }
        }
        self.draw_status(frame, Rect { y: screen.bottom() - 1, height: 1, ..screen });
    }

    /// Sizes the viewport for `screen`. Keys and hits may need that before the first frame.
    pub fn fit(&mut self, screen: Size) {
        self.viewport.rows = screen.height.saturating_sub(1).into();
        // One column parts the numbers from the text, and the last marks lines that are cut.
        self.viewport.columns = screen.width.saturating_sub(self.digits() + 2).into();
    }

    fn digits(&self) -> u16 {
        self.lines().max(1000).ilog10() as u16 + 1
    }
}

/// Draws the list of keys over the middle of the screen.
pub fn draw_help(frame: &mut Frame) {
    let rows =
        KEYS.map(|(keys, effect)| Line::from(vec![format!("{keys:22}").bold(), effect.into()]));
    let width = rows.iter().map(Line::width).max().unwrap_or(0) as u16 + 4;
    let height = rows.len() as u16 + 2;
    let area = frame.area().centered(Constraint::Length(width), Constraint::Length(height));
    let border = Block::bordered()
        .padding(Padding::horizontal(1))
        .title(" Help ")
        .title_bottom(" any key closes this ");
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(rows.to_vec()).block(border), area);
}
