//! The loop's state: which pictures there are, and which of them are decoded.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use eframe::egui::{Context, TextureHandle, TextureOptions};
use mainspring::RunLoop;
use mainspring::pool::Offload;

use crate::files;

const THUMBNAIL_PIXELS: u32 = 256;
const PREVIEW_PIXELS: u32 = 1024;

/// The pictures of one folder. Only those near the screen are kept, however many there are.
#[derive(Default)]
pub struct Gallery {
    egui: Option<Context>,
    /// `None` until the folder has been listed.
    pub(crate) paths: Option<Vec<PathBuf>>,
    pub(crate) thumbnails: HashMap<usize, Picture>,
    pub(crate) preview: Option<(usize, Picture)>,
    pub(crate) visible: Range<usize>,
}

pub(crate) enum Picture {
    /// Dropping this cancels the decoding.
    Decoding {
        _offload: Offload,
    },
    Ready(TextureHandle),
    Broken(String),
}

impl Gallery {
    /// Starts to list `folder`. The loop fails if it cannot be read.
    pub fn open(&mut self, main: &RunLoop<Self>, egui: &Context, folder: PathBuf) {
        self.egui = Some(egui.clone());
        let name = folder.display().to_string();
        let listing = main.offload(
            move |_| files::list(&folder),
            move |gallery, main, listed| match listed {
                Ok(Ok(paths)) => {
                    gallery.paths = Some(paths);
                    gallery.egui().request_repaint();
                }
                Ok(Err(error)) => main.fail(format!("cannot read {name}: {error}")),
                Err(error) => main.fail(error),
            },
        );
        listing.urgent().detach();
    }

    /// Whether [`Gallery::open`] has been called.
    pub fn was_opened(&self) -> bool {
        self.egui.is_some()
    }

    pub(crate) fn paths(&self) -> &[PathBuf] {
        self.paths.as_deref().unwrap_or_default()
    }

    /// Decodes the thumbnails that are on the screen, and then those within a screen of it. All
    /// others are dropped, so a fast scroll leaves no queue behind.
    pub(crate) fn scroll_to(&mut self, main: &RunLoop<Self>, visible: Range<usize>) {
        let end = (visible.end + visible.len()).min(self.paths().len());
        let near = visible.start.saturating_sub(visible.len())..end;
        self.thumbnails.retain(|index, _| near.contains(index));
        for index in (visible.start..near.end).chain(near.start..visible.start) {
            if !self.thumbnails.contains_key(&index) {
                let _offload = self.decode(main, index, THUMBNAIL_PIXELS, Self::set_thumbnail);
                self.thumbnails.insert(index, Picture::Decoding { _offload });
            }
        }
        self.visible = visible;
    }

    /// The user is waiting for this picture, so it goes ahead of the thumbnails.
    pub(crate) fn open_preview(&mut self, main: &RunLoop<Self>, index: usize) {
        let _offload = self.decode(main, index, PREVIEW_PIXELS, Self::set_preview).urgent();
        self.preview = Some((index, Picture::Decoding { _offload }));
    }

    fn set_thumbnail(&mut self, index: usize, picture: Picture) {
        self.thumbnails.insert(index, picture);
        // Nothing else repaints, so a thumbnail off the screen costs no frame.
        if self.visible.contains(&index) {
            self.egui().request_repaint();
        }
    }

    fn set_preview(&mut self, index: usize, picture: Picture) {
        self.preview = Some((index, picture));
        self.egui().request_repaint();
    }

    #[track_caller]
    fn decode(
        &self,
        main: &RunLoop<Self>,
        index: usize,
        pixels: u32,
        on_decoded: fn(&mut Self, usize, Picture),
    ) -> Offload {
        let path = self.paths()[index].clone();
        main.offload(
            move |_| files::decode(&path, pixels),
            move |gallery, _, decoded| {
                let picture = match decoded {
                    Ok(Ok(image)) => {
                        let egui = gallery.egui();
                        Picture::Ready(egui.load_texture("picture", image, TextureOptions::LINEAR))
                    }
                    Ok(Err(error)) => Picture::Broken(error.to_string()),
                    Err(error) => Picture::Broken(error.to_string()),
                };
                on_decoded(gallery, index, picture);
            },
        )
    }

    fn egui(&self) -> &Context {
        self.egui.as_ref().expect("all work begins with `open`")
    }
}
