//! Files are written in a hidden folder beside their place, and get their names only when all is done.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::sequence::folder_of;

pub struct Staging {
    hidden: TempDir,
    folder: PathBuf,
    /// By device and inode, so that no link or other spelling gets past.
    inputs: HashSet<(u64, u64)>,
    force: bool,
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

impl Staging {
    /// `folder` is made at the end if it does not exist.
    pub fn folder(folder: &Path, inputs: &[PathBuf], force: bool) -> Result<Self> {
        let nearest = if folder.is_dir() { folder } else { folder_of(folder) };
        let hidden = tempfile::Builder::new().prefix(".blazebvd-").tempdir_in(nearest).map_err(|error| error.kind());
        let hidden = hidden.map_err(|cause| anyhow::anyhow!("cannot write in {} ({cause})", nearest.display()))?;
        Ok(Self {
            hidden,
            folder: folder.into(),
            inputs: inputs.iter().filter_map(|path| identity(path)).collect(),
            force,
        })
    }

    /// Also gives the path to write to.
    pub fn file(path: &Path, inputs: &[PathBuf], force: bool) -> Result<(Self, PathBuf)> {
        let name = path.file_name().filter(|_| !path.is_dir());
        let name = name.with_context(|| format!("{} is a folder; name a file", path.display()))?;
        ensure!(folder_of(path).is_dir(), "there is no folder {}; make it first", folder_of(path).display());
        let staging = Self::folder(folder_of(path), inputs, force)?;
        staging.check(path)?;
        let staged = staging.path().join(name);
        Ok((staging, staged))
    }

    pub fn path(&self) -> &Path {
        self.hidden.path()
    }

    /// Whether `path` may be written.
    pub fn check(&self, path: &Path) -> Result<()> {
        let Some(found) = identity(path) else { return Ok(()) };
        ensure!(!self.inputs.contains(&found), "{} is the input; choose another name", path.display());
        ensure!(self.force, "{} exists; choose another name, or replace it with --force", path.display());
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        let names = fs::read_dir(self.path())?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
        names.iter().try_for_each(|name| self.check(&self.folder.join(name)))?;
        let moved = fs::create_dir_all(&self.folder).and_then(|()| {
            names.iter().try_for_each(|name| fs::rename(self.path().join(name), self.folder.join(name)))
        });
        moved.with_context(|| format!("cannot write in {}", self.folder.display()))
    }
}
