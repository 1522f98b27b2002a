//! Files that appear whole or not at all, and leave nothing behind when the run is interrupted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use super::files::folder_of;

pub const PREFIX: &str = ".tmp";

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    super::lock(&UNFINISHED)
}

/// A hidden file beside its target. It is removed unless it is committed.
pub struct Draft {
    pub file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn beside(target: &Path) -> io::Result<Self> {
        // Opened as any new file is, and not for its owner alone: a service may run as another user.
        let create = |path: &Path| File::options().write(true).create_new(true).open(path);
        let mut unfinished = unfinished();
        let (file, path) = tempfile::Builder::new().prefix(PREFIX).make_in(folder_of(target), create)?.keep()?;
        unfinished.push(path.clone());
        Ok(Self { file, path, target: target.to_owned() })
    }

    /// No signal comes between them.
    pub fn commit(drafts: &[Self]) -> io::Result<()> {
        let mut unfinished = unfinished();
        for draft in drafts {
            fs::rename(&draft.path, &draft.target)?;
            unfinished.retain(|path| *path != draft.path);
        }
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        for path in unfinished().extract_if(.., |path| *path == self.path) {
            let _ = fs::remove_file(path);
        }
    }
}

/// From now on, a signal that ends the program removes the drafts first.
#[cfg(unix)]
pub fn remove_on_signal() -> io::Result<()> {
    // `nohup` and a shell's `&` ask for some to be ignored.
    let is_heeded = |&signal: &i32| {
        // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction != libc::SIG_IGN
        }
    };
    let heeded = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(is_heeded);
    let mut signals = signal_hook::iterator::Signals::new(heeded)?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            let unfinished = unfinished();
            unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
