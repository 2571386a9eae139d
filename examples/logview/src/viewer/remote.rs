//! What `mainspring call PID view` can do. No other method of the viewer is reflected.

use mainspring::{RunLoop, When};
use mainspring_reflect::reflect;
use serde_json::{Value, json};

use super::Viewer;
use crate::search::{Pattern, Seek};

#[reflect]
impl Viewer {
    /// Puts this line, counted from 1, at the top of the screen.
    #[reflect(name = "go_to")]
    pub fn go_to_line(&mut self, line: usize) {
        self.go_to(line.saturating_sub(1));
        self.on_change();
    }

    /// Starts a search from the first line, and moves to its first hit.
    pub fn search(&mut self, text: &str) -> Result<(), String> {
        let pattern = Pattern::new(text.as_bytes(), self.syntax).map_err(|it| format!("{it:#}"))?;
        // A search needs the loop, which a reflected method is not lent.
        self.asked_to_search
            .send_when(When::NOW.urgent(), pattern)
            .map(drop)
            .map_err(|it| it.to_string())
    }

    /// The line at the top, the lines and matches so far, and whether those are final.
    pub fn status(&self) -> Value {
        json!({
            "top": self.viewport.visible(self.lines()).start + 1,
            "lines": self.lines(),
            "matches": self.matches(),
            "settled": self.is_settled(),
        })
    }
}

impl Viewer {
    pub(super) fn search_from_start(&mut self, main: &RunLoop<Self>, pattern: Pattern) {
        self.start_search(main, pattern);
        self.seek = Some(Seek::From(0));
        self.on_change();
    }
}
