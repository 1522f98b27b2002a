//! How `train` and `eval` are told where the labelled pictures are.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::dataset::{self, Sample};

#[derive(Args)]
pub struct DatasetOptions {
    /// One folder a class, or train/ with val/ or test/. With --list, where the listed paths start
    #[arg(required_unless_present = "list")]
    dir: Option<PathBuf>,
    /// A CSV of path and label, or a list of paths whose folders are the labels
    #[arg(long, value_name = "FILE")]
    pub list: Option<PathBuf>,
}

impl DatasetOptions {
    pub fn open(&self, is_class: &dyn Fn(&str) -> bool) -> Result<Vec<Sample>> {
        match (&self.list, &self.dir) {
            (Some(list), dir) => dataset::open_list(list, dir.as_deref()),
            (None, dir) => dataset::open_folder(dir.as_deref().unwrap_or(Path::new(".")), is_class),
        }
    }

    /// Every file that the data is read from.
    pub fn files<'a>(&'a self, samples: &'a [Sample]) -> impl Iterator<Item = &'a Path> {
        samples.iter().map(|sample| sample.input.path.as_path()).chain(self.list.as_deref())
    }
}
