//! A list of paths that is read as it arrives.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::files::as_on_disk;
use super::inputs::{Input, STANDARD_INPUT};
use super::search::{Exclusion, pictures_in};
use super::terminal::text_of;

/// Far over any system's limit.
const LONGEST_PATH: u64 = 1 << 16;

/// A fault in the list itself is its last input.
pub fn read(
    list: &Path,
    ends_with_nul: bool,
    excluded: Vec<Exclusion>,
) -> Result<impl Iterator<Item = Input> + Send + use<>> {
    let source: Box<dyn Read + Send> = match list.as_os_str() == STANDARD_INPUT {
        true => Box::new(io::stdin()),
        false => {
            Box::new(File::open(list).with_context(|| format!("cannot read {}", text_of(list)))?)
        }
    };
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let mut lines = Some(BufReader::new(text));
    let list = list.to_owned();
    let next = move || match next_path(lines.as_mut()?, ends_with_nul) {
        Ok(path) => path.map(as_on_disk).map(Input::file),
        Err(fault) => lines.take().map(|_| Input::faulty(list.clone(), fault)),
    };
    let listed = std::iter::from_fn(next).filter(|input| !input.path.as_os_str().is_empty());
    Ok(listed.flat_map(move |input| pictures_in(input, &excluded)))
}

/// A line ends at a CR or an LF, so the pair of them gives an empty path too.
fn next_path(lines: &mut impl BufRead, ends_with_nul: bool) -> Result<Option<PathBuf>> {
    let ends: &[u8] = if ends_with_nul { b"\0" } else { b"\r\n" };
    let mut line = Vec::new();
    let mut length = 0;
    for byte in lines.take(LONGEST_PATH).bytes() {
        let byte = byte?;
        length += 1;
        if ends.contains(&byte) {
            break;
        }
        line.push(byte);
    }
    if !ends_with_nul {
        line.truncate(line.trim_ascii_end().len());
    }
    ensure!(
        !line.contains(&0),
        "this list is not one path a line; if NULs part its paths, pass -0"
    );
    ensure!(length < LONGEST_PATH, "this list has a path of over 64 KiB");
    #[cfg(unix)]
    let path: OsString = std::os::unix::ffi::OsStringExt::from_vec(line);
    #[cfg(not(unix))]
    let path: OsString = String::from_utf8(line)?.into();
    Ok((length > 0).then(|| path.into()))
}
