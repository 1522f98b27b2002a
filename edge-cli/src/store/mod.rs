//! What outlives a run: backbones, the default head and the caches.

mod backbones;
mod cache;
mod download;
mod head_file;
mod heads;
#[cfg(unix)]
mod migration;
pub mod sources;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::backbones::{Backbones, Listing, is_damage};
pub use self::cache::{Cache, Key};
pub use self::head_file::HeadFile;
pub use self::heads::{COLLECTION_HEAD, HeadSource};
use crate::io::files;
use crate::io::terminal::{note, text_of};

/// `EDGE_CLI_HOME`, or else two of the platform's folders.
#[derive(Clone)]
pub struct Home {
    /// For what cannot be made again.
    data: PathBuf,
    cache: PathBuf,
}

impl Home {
    pub fn locate() -> Result<Self> {
        if let Some(folder) = std::env::var_os("EDGE_CLI_HOME").filter(|path| !path.is_empty()) {
            return Ok(Self::at(Path::new(&folder)));
        }
        let own = |folder: Option<PathBuf>| {
            folder
                .map(|folder| folder.join("edge-cli"))
                .context("this user has no home folder; set EDGE_CLI_HOME")
        };
        let home = Self {
            data: own(dirs::data_local_dir())?,
            cache: own(dirs::cache_dir())?,
        };
        // Elsewhere the two are one folder.
        #[cfg(unix)]
        if let Err(error) = migration::move_out_of_cache(&home) {
            note(format_args!(
                "Heads and backbones stay in the cache folder, {}: {error:#}",
                text_of(&home.cache)
            ));
            return Ok(Self::at(&home.cache));
        }
        Ok(home)
    }

    pub fn at(folder: &Path) -> Self {
        Self {
            data: folder.to_owned(),
            cache: folder.to_owned(),
        }
    }

    pub fn data_folder(&self) -> &Path {
        &self.data
    }

    pub fn cache_folder(&self) -> &Path {
        &self.cache
    }

    pub fn backbones(&self) -> Backbones<'_> {
        Backbones::new(&self.data)
    }

    pub fn feature_cache(&self) -> Result<Cache> {
        Cache::new(self.cache.join("feature-cache"))
    }

    /// Keeps other runs from changing the data folder until the result is dropped.
    pub fn lock(&self) -> Result<File> {
        files::create_folder(&self.data)?;
        let failure = || format!("cannot write in {}", text_of(&self.data));
        let lock = File::create(self.data.join(".lock")).with_context(failure)?;
        if lock.try_lock().is_err() {
            note(format_args!(
                "Waiting for another run to finish with {}",
                text_of(&self.data)
            ));
            lock.lock().with_context(failure)?;
        }
        Ok(lock)
    }
}
