//! Names of stills: folders, patterns and their order.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use image::ImageFormat;

/// A file name with `*`, `%d` or `%04d` in the place of a number.
pub struct Pattern {
    pub folder: PathBuf,
    before: String,
    after: String,
    /// `None` for `*`.
    digits: Option<usize>,
}

impl Pattern {
    pub fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str().filter(|_| still_format(path).is_some())?;
        let numbered = name.match_indices('%').find_map(|(at, _)| {
            let (digits, after) = name[at + 1..].split_once('d')?;
            let digits = if digits.is_empty() { 0 } else { digits.parse::<u8>().ok()? };
            Some((&name[..at], after, Some(digits.into())))
        });
        let (before, after, digits) = numbered.or(name.split_once('*').map(|(before, after)| (before, after, None)))?;
        Some(Self { folder: folder_of(path).into(), before: before.into(), after: after.into(), digits })
    }

    pub fn name(&self, number: usize) -> String {
        format!("{}{number:02$}{}", self.before, self.after, self.digits.unwrap_or(6))
    }

    pub fn matches(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let middle = name.strip_prefix(&self.before).and_then(|rest| rest.strip_suffix(&self.after));
        middle.is_some_and(|middle| self.digits.is_none() || middle.parse::<u64>().is_ok())
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."))
}

pub fn still_format(path: &Path) -> Option<ImageFormat> {
    use ImageFormat::{Jpeg, Png, Tiff};
    ImageFormat::from_path(path).ok().filter(|format| matches!(format, Jpeg | Png | Tiff))
}

/// The stills in `folder`, in natural order. Hidden files are left out: macOS keeps metadata in `._NAME.jpg`.
pub fn stills_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read the folder {}", folder.display()))? {
        paths.push(entry?.path());
    }
    let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
    paths.retain(|path| still_format(path).is_some() && path.is_file() && !path.file_name().is_some_and(is_hidden));
    paths.sort_by(|a, b| alphanumeric_sort::compare_path(a, b));
    Ok(paths)
}
