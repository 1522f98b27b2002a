//! Moving heads and backbones out of the cache folder, which a cleaner may empty at any time.
//!
//! The old files go only once all the new ones are whole.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Home;
use crate::io::files;
use crate::io::output::{Output, keep_copy};
use crate::io::terminal::{note, text_of};

pub fn move_out_of_cache(home: &Home) -> Result<()> {
    if strays(home).is_empty() {
        return Ok(());
    }
    let _lock = home.lock()?;
    // A cache folder that cannot be written must stop the move before anything has changed.
    tempfile::tempfile_in(&home.cache)?;
    // Another run may have moved them meanwhile.
    let strays = strays(home);
    for (old, new) in &strays {
        copy_one(old, new).with_context(|| format!("cannot move {}", text_of(old)))?;
    }
    for (old, new) in &strays {
        fs::remove_file(old).with_context(|| format!("cannot remove {}", text_of(old)))?;
        note(format_args!(
            "Moved {} to {}, where clearing the cache spares it",
            text_of(old),
            text_of(new)
        ));
    }
    Ok(())
}

/// Where each is, and where it belongs. Plain files come before links, which may lead to them.
fn strays(home: &Home) -> Vec<(PathBuf, PathBuf)> {
    let entries = home.cache.read_dir().into_iter().flatten().flatten();
    let is_stray = |(old, new): &(PathBuf, PathBuf)| {
        let is_ours = old
            .extension()
            .is_some_and(|ending| ending == "head" || ending == "backbone");
        is_ours && old.is_file() && old.canonicalize().ok() != new.canonicalize().ok()
    };
    let mut strays: Vec<_> = entries
        .map(|entry| (entry.path(), home.data.join(entry.file_name())))
        .filter(is_stray)
        .collect();
    strays.sort_by_key(|(old, _)| (old.is_symlink(), old.clone()));
    strays
}

fn copy_one(old: &Path, new: &Path) -> Result<()> {
    let written = |path: &Path| path.metadata()?.modified();
    if new.exists() && files::read(new)? != files::read(old)? {
        let is_superseded = written(old)? < written(new)?;
        let (loser, winner) = if is_superseded {
            (old, new)
        } else {
            (new, old)
        };
        let copy = keep_copy(loser, new, "previous")?;
        note(format_args!(
            "{} is the newer, so {} is kept as {}",
            text_of(winner),
            text_of(loser),
            text_of(&copy)
        ));
        if is_superseded {
            return Ok(());
        }
    }
    match fs::read_link(old) {
        // The user's own link goes on following its target, which has moved too if it was beside
        // it.
        Ok(target) => {
            let from = files::folder_of(old);
            let to = files::folder_of(new);
            let target = from.join(target);
            let folder = files::folder_of(&target).canonicalize()?;
            let name = target.file_name().unwrap_or_default();
            let has_moved = folder == from.canonicalize()? && to.join(name).is_file();
            link_beside(new, &if has_moved { to } else { &folder }.join(name))?.persist(new)?;
        }
        Err(_) => {
            // Not through a link, whose target is not ours to replace.
            if new.is_symlink() {
                fs::remove_file(new)?;
            }
            Output::new(new)?.write(&files::read(old)?)?;
            fs::set_permissions(new, old.metadata()?.permissions())?;
        }
    }
    Ok(())
}

/// A link that can be renamed to `path`.
fn link_beside(path: &Path, target: &Path) -> Result<tempfile::NamedTempFile<()>> {
    Ok(tempfile::Builder::new().make_in(files::folder_of(path), |draft| symlink(target, draft))?)
}
