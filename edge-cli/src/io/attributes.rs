//! What a file has besides its bytes: its permissions, its owner and its extended attributes.

use std::fs::{File, Metadata, Permissions};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

/// The permissions for a file that replaces `old`, and that may be no more open to others than
/// `source`.
#[cfg(unix)]
pub fn permissions(old: Option<&Metadata>, source: Option<&Metadata>) -> Option<Permissions> {
    const OF_THE_OWNER: u32 = 0o700;
    let mode = match (old, source) {
        (None, None) => return None,
        (Some(old), None) => old.mode(),
        // Its owner may always write it, and nobody runs it.
        (None, Some(source)) => source.mode() & 0o666 | 0o600,
        (Some(old), Some(source)) => old.mode() & (source.mode() | OF_THE_OWNER),
    };
    Some(Permissions::from_mode(mode & 0o7777))
}

/// Whether the file now has the owner and the group of `model`. Only root can give a file to
/// another user.
#[cfg(unix)]
pub fn take_owner(file: &File, model: &Metadata) -> bool {
    // Alone, the group may be allowed where both are not.
    let _ = fchown(file, None, Some(model.gid()));
    let _ = fchown(file, Some(model.uid()), None);
    file.metadata()
        .is_ok_and(|now| now.uid() == model.uid() && now.gid() == model.gid())
}

/// Whether the file now has all the extended attributes of `model`, which hold its access list and
/// a desktop's tags.
#[cfg(unix)]
pub fn take_extended(file: &File, model: &Path) -> bool {
    use xattr::FileExt;

    // A file system that has none refuses to list them.
    xattr::list(model)
        .into_iter()
        .flatten()
        .all(|name| match xattr::get(model, &name) {
            Ok(Some(value)) => {
                file.get_xattr(&name)
                    .is_ok_and(|own| own.as_ref() == Some(&value))
                    || file.set_xattr(&name, &value).is_ok()
            }
            Ok(None) => true,
            Err(_) => false,
        })
}

#[cfg(not(unix))]
pub fn permissions(old: Option<&Metadata>, _source: Option<&Metadata>) -> Option<Permissions> {
    old.map(Metadata::permissions)
}

#[cfg(not(unix))]
pub fn take_owner(_file: &File, _model: &Metadata) -> bool {
    true
}

#[cfg(not(unix))]
pub fn take_extended(_file: &File, _model: &Path) -> bool {
    true
}
