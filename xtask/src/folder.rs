//! Folders for what a task builds.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result};

/// Empties or makes `folder`, so that nothing of a deleted source stays in it.
pub fn empty(folder: PathBuf) -> Result<PathBuf> {
    match fs::remove_dir_all(&folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::create_dir_all(&folder),
    }
    .with_context(|| format!("cannot empty {}", folder.display()))?;
    Ok(folder)
}
