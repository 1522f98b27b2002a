//! A list of paths that is read as it arrives.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::inputs::{Input, STANDARD_INPUT, pictures_in};
use super::terminal::text_of;

/// Far over any system's limit.
const LONGEST_PATH: u64 = 1 << 16;

/// A fault in the list itself is its last input.
pub fn read(list: &Path, separator: u8) -> Result<impl Iterator<Item = Input> + Send + use<>> {
    let source: Box<dyn Read + Send> = match list.as_os_str() == STANDARD_INPUT {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(list).with_context(|| format!("cannot read {}", text_of(list)))?),
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let (mut lines, list) = (Some(BufReader::new(text)), list.to_owned());
    let next = move || match next_path(lines.as_mut()?, separator) {
        Ok(path) => path.map(Input::file),
        Err(fault) => lines.take().map(|_| Input::faulty(list.clone(), fault)),
    };
    Ok(std::iter::from_fn(next).filter(|input| !input.path.as_os_str().is_empty()).flat_map(pictures_in))
}

fn next_path(lines: &mut impl BufRead, separator: u8) -> Result<Option<PathBuf>> {
    let mut line = Vec::new();
    let length = lines.take(LONGEST_PATH).read_until(separator, &mut line)? as u64;
    line.pop_if(|last| *last == separator);
    if separator == b'\n' {
        line.truncate(line.trim_ascii_end().len());
    }
    ensure!(!line.contains(&0), "this list is not one path a line; if NULs part its paths, pass -0");
    ensure!(length < LONGEST_PATH, "this list has a path of over 64 KiB");
    #[cfg(unix)]
    let path: OsString = std::os::unix::ffi::OsStringExt::from_vec(line);
    #[cfg(not(unix))]
    let path: OsString = String::from_utf8(line)?.into();
    Ok((length > 0).then(|| path.into()))
}
