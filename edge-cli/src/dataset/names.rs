//! Readable names for classes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::columns::Table;
use super::{class_name, sheet};
use crate::io::files::folder_of;
use crate::io::terminal::text_of;

const HEADINGS: [&str; 8] = [
    "label",
    "name",
    "display name",
    "display_name",
    "title",
    "class",
    "category",
    "scene",
];

/// A class's name from its folder's. The page writes what a file system forbids as a code, such as
/// `%2F` for a slash.
pub fn unescaped(folder_name: &str) -> String {
    let is_escaped_by_the_page =
        |letter: &char| letter.is_control() || r#"/\:*?"<>|.%"#.contains(*letter);
    let mut parts = folder_name.split('%');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let code = part.get(..2).filter(|code| {
            code.bytes()
                .all(|digit| matches!(digit, b'0'..=b'9' | b'A'..=b'F'))
        });
        match code
            .and_then(|code| u8::from_str_radix(code, 16).ok())
            .map(char::from)
            .filter(is_escaped_by_the_page)
        {
            Some(letter) => name += &format!("{letter}{}", &part[2..]),
            None => name += &format!("%{part}"),
        }
    }
    name
}

/// For some of `classes`, from rows of class and name.
pub fn read_names(list: &Path, classes: &[&str]) -> Result<HashMap<String, String>> {
    let is_class = |cell: &str| classes.contains(&class_name(cell).as_str());
    let (rows, keys) = sheet::read(list, is_class)?
        .with_context(|| format!("{} names none of the classes", text_of(list)))?;
    let table = Table::new(&rows, |row| is_class(row.cell(keys)));
    let names = table
        .label_column(&HEADINGS, &[keys])
        .and_then(|column| column.context("it has no column of names"));
    let names = names.with_context(|| text_of(list))?;
    let named = table
        .entries
        .iter()
        .filter(|row| !row.cell(names).is_empty());
    Ok(named
        .map(|row| (class_name(row.cell(keys)), row.cell(names).to_owned()))
        .collect())
}

/// Places365's lists number their classes, and a `categories*.txt` beside them has `/b/bedroom 52`.
pub fn category_names(list: &Path, classes: &[&str]) -> Option<(PathBuf, HashMap<String, String>)> {
    let is_categories = |path: &PathBuf| {
        let name = text_of(path.file_name().unwrap_or_default());
        name.starts_with("categories") && name.ends_with(".txt")
    };
    let beside = folder_of(list)
        .read_dir()
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    let [file] = <[PathBuf; 1]>::try_from(beside.filter(is_categories).collect::<Vec<_>>()).ok()?;
    let names = read_names(&file, classes).ok()?;
    let name_of = |&class: &&str| {
        let path = names.get(class).filter(|_| class.parse::<u32>().is_ok())?;
        Some((
            class.to_owned(),
            path.strip_prefix('/')?.split_once('/')?.1.to_owned(),
        ))
    };
    Some((file, classes.iter().map(name_of).collect::<Option<_>>()?))
}
