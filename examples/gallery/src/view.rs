//! The eframe app, which draws the gallery and tells it what is on the screen.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use eframe::egui::{self, Align2, Image, Rect, Response, Sense, TextStyle, Ui, Vec2, vec2};
use mainspring::RunLoop;

use crate::gallery::{Gallery, Picture};

const TILE: Vec2 = vec2(148.0, 111.0);

/// A grid of thumbnails, each of which opens a preview.
pub struct View<'a> {
    main: &'a RunLoop<Gallery>,
    gallery: &'a RefCell<Gallery>,
    title: String,
}

impl<'a> View<'a> {
    /// Shows `gallery`, which is the state of `main`.
    pub fn new(main: &'a RunLoop<Gallery>, gallery: &'a RefCell<Gallery>) -> Self {
        Self { main, gallery, title: String::new() }
    }

    fn grid(&self, ui: &mut Ui, gallery: &mut Gallery) {
        let gap = ui.spacing().item_spacing.x;
        let columns = (((ui.available_width() + gap) / (TILE.x + gap)) as usize).max(1);
        let count = gallery.paths().len();
        let area = egui::ScrollArea::vertical().auto_shrink(false);
        area.show_rows(ui, TILE.y, count.div_ceil(columns), |ui, rows| {
            let first_of = |row: usize| (row * columns).min(count);
            gallery.scroll_to(self.main, first_of(rows.start)..first_of(rows.end));
            for row in rows {
                ui.horizontal(|ui| {
                    for index in first_of(row)..first_of(row + 1) {
                        let tile = show_picture(ui, &gallery.thumbnails[&index], TILE);
                        if tile.on_hover_text(name(&gallery.paths()[index])).clicked() {
                            gallery.open_preview(self.main, index);
                        }
                    }
                });
            }
        });
    }

    fn update_title(&mut self, ui: &Ui, gallery: &Gallery) {
        let title = format!("Gallery: {}", status(gallery));
        // A command causes a repaint, so one in each frame would keep the window awake.
        if title != self.title {
            self.title = title.clone();
            ui.send_viewport_cmd(egui::ViewportCommand::Title(title));
        }
    }
}

impl eframe::App for View<'_> {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let gallery = &mut *self.gallery.borrow_mut();
        egui::CentralPanel::default().show(ui, |ui| {
            let button = ui.button("Freeze for 500 ms");
            if button.on_hover_text("The watchdog reports it on standard error").clicked() {
                freeze();
            }
            ui.separator();
            self.grid(ui, gallery);
        });
        show_preview(ui, gallery);
        self.update_title(ui, gallery);
    }
}

/// The mistake that this example is here to show: slow work in a click handler.
#[inline(never)]
fn freeze() {
    std::thread::sleep(Duration::from_millis(500));
    // Otherwise the optimiser makes the sleep a tail call, and this function leaves the stack.
    std::hint::black_box(());
}

fn show_preview(ui: &Ui, gallery: &mut Gallery) {
    let Some((index, picture)) = &gallery.preview else { return };
    let size = ui.content_rect().size() * 0.8;
    let modal = egui::Modal::new(egui::Id::unique("preview")).show(ui, |ui| {
        ui.label(name(&gallery.paths()[*index]));
        if let Picture::Broken(reason) = picture {
            ui.colored_label(ui.visuals().error_fg_color, reason);
        }
        show_picture(ui, picture, size).clicked()
    });
    if modal.inner || modal.should_close() {
        gallery.preview = None;
    }
}

fn show_picture(ui: &mut Ui, picture: &Picture, size: Vec2) -> Response {
    let (rect, response) = ui.allocate_exact_size(size, Sense::click());
    ui.painter().rect_filled(rect, 4.0, ui.visuals().extreme_bg_color);
    match picture {
        Picture::Decoding { .. } => {}
        Picture::Ready(texture) => {
            let fitted = texture.resolution_vec2() * (size / texture.resolution_vec2()).min_elem();
            let image = Image::new(texture).corner_radius(4.0);
            image.paint_at(ui, Rect::from_center_size(rect.center(), fitted));
        }
        Picture::Broken(_) => {
            let (font, color) = (TextStyle::Body.resolve(ui.style()), ui.visuals().error_fg_color);
            ui.painter().text(rect.center(), Align2::CENTER_CENTER, "Unreadable", font, color);
        }
    }
    response
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

fn status(gallery: &Gallery) -> String {
    let is_decoding = |index| matches!(gallery.thumbnails[&index], Picture::Decoding { .. });
    match gallery.paths.as_ref().map(Vec::len) {
        None => "reading the folder".to_owned(),
        Some(0) => "no JPEG or PNG pictures".to_owned(),
        Some(count) => {
            let (first, last) = (gallery.visible.start + 1, gallery.visible.end);
            let suffix = if gallery.visible.clone().any(is_decoding) { ", decoding" } else { "" };
            format!("{first} to {last} of {count}{suffix}")
        }
    }
}
