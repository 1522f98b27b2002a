//! What the engine has found in the items. It is kept in memory, so that moving a frame reads no
//! file again.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::Result;
use hdf_core::head::Method;
use hdf_core::job::Findings;

use super::labels::Item;
use crate::io::lock;
use crate::runtime::{Parts, Reader, Worker};

/// Past this many, the memo starts again from those that are in use.
const MOST_KEPT: usize = 6000;

pub struct Memo {
    worker: Arc<Worker>,
    found: Mutex<HashMap<Key, Option<Arc<Findings>>>>,
}

/// A frame keeps all of this when it is moved to another scene's folder.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    file_name: Option<OsString>,
    bytes_and_time: Option<(u64, Option<SystemTime>)>,
    region: Option<[u32; 4]>,
    method: [u8; 32],
}

impl Memo {
    pub fn new(worker: Arc<Worker>) -> Self {
        Self {
            worker,
            found: Mutex::default(),
        }
    }

    pub fn worker(&self) -> &Worker {
        &self.worker
    }

    /// For each item its findings, or `None` if it cannot be read.
    pub fn findings(&self, method: &Method, items: &[&Item]) -> Result<Vec<Option<Arc<Findings>>>> {
        let method_hash =
            <sha2::Sha256 as sha2::Digest>::digest(serde_json::to_vec(method)?).into();
        let keys: Vec<_> = items
            .iter()
            .map(|item| Key::of(item, method_hash))
            .collect();
        let mut found = lock(&self.found);
        if found.len() > MOST_KEPT {
            *found = keys
                .iter()
                .filter_map(|key| found.remove_entry(key))
                .collect();
        }

        // The regions of one frame are listed together, and share its decoding.
        let missing: Vec<_> = (0..items.len())
            .filter(|&at| !found.contains_key(&keys[at]))
            .collect();
        let frames: Vec<_> = missing
            .chunk_by(|&a, &b| items[a].input.path == items[b].input.path)
            .collect();
        let task_of = |frame: &&[usize]| {
            let parts = frame.iter().map(|&at| items[at].region.into()).collect();
            (items[frame[0]].input.clone(), Parts::Listed(parts))
        };
        Reader::new(&self.worker, method)?.read_parts(
            frames.iter().map(task_of).collect(),
            |index, readings| {
                let mut readings = readings.unwrap_or_default().into_iter();
                for &at in frames[index] {
                    found.insert(
                        keys[at].clone(),
                        readings.next().map(|reading| Arc::new(reading.findings)),
                    );
                }
                Ok(())
            },
        )?;
        Ok(keys.iter().map(|key| found[key].clone()).collect())
    }
}

impl Key {
    fn of(item: &Item, method: [u8; 32]) -> Self {
        let path = &item.input.path;
        Self {
            file_name: path.file_name().map(OsString::from),
            bytes_and_time: path
                .metadata()
                .ok()
                .map(|file| (file.len(), file.modified().ok())),
            region: item
                .region
                .map(|region| <[f32; 4]>::from(region).map(f32::to_bits)),
            method,
        }
    }
}
