//! Finding a head: built in, in a file, or a home's default.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hdf_core::Head;

use super::Home;
use crate::io::files;
use crate::io::terminal::text_of;

impl Home {
    pub fn default_head_path(&self) -> PathBuf {
        self.data.join("default.head")
    }

    /// A built-in head or a file; with no choice, this home's default or else the first built-in.
    pub fn head(&self, choice: Option<&Path>) -> Result<Head> {
        self.head_or(choice, built_in_heads()[0])
    }

    pub fn head_or(&self, choice: Option<&Path>, built_in: &str) -> Result<Head> {
        let default = self.default_head_path();
        let choice = choice.unwrap_or(if files::is_present(&default) { &default } else { Path::new(built_in) });
        if let Some(bytes) = built_in_head(choice) {
            return Ok(Head::from_bytes(bytes)?);
        }
        let names = built_in_heads().join(", ");
        ensure!(
            files::is_present(choice),
            "there is no head file {}, and the built-in heads are {names}",
            text_of(choice)
        );
        Head::from_bytes(&files::read(choice)?).with_context(|| text_of(choice))
    }
}

pub fn built_in_heads() -> Vec<&'static str> {
    hdf_weights::HEADS.iter().map(|&(name, _)| name).collect()
}

pub fn built_in_head(name: &Path) -> Option<&'static [u8]> {
    hdf_weights::HEADS.iter().find(|(built_in, _)| name.as_os_str() == *built_in).map(|(_, bytes)| *bytes)
}
