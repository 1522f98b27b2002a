//! Files that appear whole or not at all, and leave nothing behind when the run is interrupted or
//! killed.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use super::files::folder_of;

const PREFIX: &str = ".edge-cli-";
const SUFFIX: &str = ".tmp";

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// The folders that this run has cleared of abandoned drafts.
static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    super::lock(&UNFINISHED)
}

/// A hidden file that is to become its target. It is removed unless it is committed.
///
/// It stays locked for as long as its run lives, which tells it from one that a killed run left.
pub struct Draft {
    pub file: File,
    path: PathBuf,
    target: PathBuf,
    /// The target, if that must be written over and not replaced.
    in_place: Option<File>,
}

impl Draft {
    /// With no `permissions`, it has those of any new file, since a service may run as another
    /// user.
    pub fn beside(target: &Path, permissions: Option<Permissions>) -> io::Result<Self> {
        Self::within(folder_of(target), target, permissions)
    }

    /// `folder` must be on the target's file system.
    pub fn within(
        folder: &Path,
        target: &Path,
        permissions: Option<Permissions>,
    ) -> io::Result<Self> {
        if super::lock(&SWEPT).insert(folder.to_owned()) {
            remove_abandoned(folder);
        }
        let create = |path: &Path| create_locked(path, permissions.as_ref());
        let mut unfinished = unfinished();
        let (file, path) = tempfile::Builder::new()
            .prefix(PREFIX)
            .suffix(SUFFIX)
            .make_in(folder, create)?
            .keep()?;
        unfinished.push(path.clone());
        Ok(Self {
            file,
            path,
            target: target.to_owned(),
            in_place: None,
        })
    }

    /// Has its bytes copied into the target when it is committed. That keeps what a new file cannot
    /// be given, such as another user as its owner.
    pub fn write_in_place(&mut self) -> io::Result<()> {
        self.in_place = Some(File::options().write(true).open(&self.target)?);
        Ok(())
    }

    /// No signal comes between them.
    pub fn commit(drafts: &[Self]) -> io::Result<()> {
        let mut unfinished = unfinished();
        for draft in drafts {
            match draft.in_place.as_ref() {
                Some(target) => copy_over(&draft.file, target)?,
                None => {
                    fs::rename(&draft.path, &draft.target)?;
                    unfinished.retain(|path| *path != draft.path);
                }
            }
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

fn create_locked(path: &Path, permissions: Option<&Permissions>) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create_new(true);
    // Whoever opened it before its permissions were set could go on reading it.
    #[cfg(unix)]
    if let Some(permissions) = permissions {
        use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
        options.mode(permissions.mode());
    }
    let file = options.open(path)?;
    // Where the file system has no locks, no other run takes it for abandoned either.
    let _ = file.lock();
    if !path.exists() {
        // Another run removed it just before it was locked. This error has another name tried.
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    if let Some(permissions) = permissions {
        file.set_permissions(permissions.clone())?;
    }
    Ok(file)
}

fn copy_over(mut source: &File, mut target: &File) -> io::Result<()> {
    source.rewind()?;
    let length = io::copy(&mut source, &mut target)?;
    target.set_len(length)?;
    target.sync_all()
}

fn remove_abandoned(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_draft = entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
        if is_draft
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock_shared().is_ok()
        {
            let _ = fs::remove_file(entry.path());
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
    let heeded = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP]
        .into_iter()
        .filter(is_heeded);
    let mut signals = signal_hook::iterator::Signals::new(heeded)?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            let unfinished = unfinished();
            for path in unfinished.iter() {
                drop(fs::remove_file(path));
            }
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
