//! Lists of pictures and lists of class names. Columns are found by what they hold.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::sheet::{self, Row};
use super::{Sample, Split, class_name};
use crate::io::files::folder_of;
use crate::io::inputs::{Input, has_picture_ending};
use crate::io::terminal::{note, text_of};

/// MIT-67 publishes these beside its `Images` folder.
pub const MIT67_LISTS: [(&str, Split); 2] = [("TrainImages.txt", Split::Train), ("TestImages.txt", Split::Test)];
const LABEL_HEADINGS: [&str; 4] = ["label", "class", "category", "scene"];

/// Paths start from `base`, or else from the list's own folder.
pub fn read(list: &Path, base: Option<&Path>, split: Split) -> Result<Vec<Sample>> {
    let base = base.unwrap_or(folder_of(list));
    let locate = |cell: &str| -> Option<PathBuf> {
        let spellings = [cell.to_owned(), cell.replace('\\', "/")];
        let mut places = spellings.iter().flat_map(|path| [base.join(path), base.join("Images").join(path)]);
        places.find(|place| place.is_file())
    };
    let (rows, paths) = sheet::read(list, |cell| locate(cell).is_some())?.with_context(|| {
        format!(
            "{} names no file under {}; give the folder that its paths start from as DIR",
            text_of(list),
            text_of(base)
        )
    })?;
    let is_entry = |row: &Row| has_picture_ending(Path::new(row.cell(paths))) || locate(row.cell(paths)).is_some();
    let (titles, entries) = rows.split_at(rows.iter().position(is_entry).unwrap_or(0));
    let labels = label_column(titles.last(), entries, paths).with_context(|| text_of(list))?;

    let mut samples = Vec::new();
    let mut spellings = HashMap::new();
    for row in entries {
        let place = || format!("{}, line {}", text_of(list), row.line);
        if !is_entry(row) {
            note(format_args!("Passing over {}: {:?} is not a picture's path", place(), row.cell(paths)));
            continue;
        }
        let path = locate(row.cell(paths)).unwrap_or_else(|| base.join(row.cell(paths)));
        let class = class_name(match labels {
            Some(column) => row.cell(column),
            None => row.cell(paths).rsplit(['/', '\\']).nth(1).filter(|folder| *folder != ".").unwrap_or_default(),
        });
        ensure!(!class.is_empty(), "{}: {} has no label; add one, or remove the line", place(), row.cell(paths));
        let first = spellings.entry(class.to_lowercase()).or_insert(class.clone());
        ensure!(
            *first == class,
            "{}: the label {class:?} differs from {first:?} only in case; spell them alike",
            place()
        );
        samples.push(Sample { input: Input::file(path), class, split });
    }
    Ok(samples)
}

/// Readable names for some of `classes`, from rows of class and name.
pub fn read_names(list: &Path, classes: &[&str]) -> Result<HashMap<String, String>> {
    let is_class = |cell: &str| classes.contains(&class_name(cell).as_str());
    let (rows, keys) =
        sheet::read(list, is_class)?.with_context(|| format!("{} names none of the classes", text_of(list)))?;
    let (titles, entries) = rows.split_at(rows.iter().position(|row| is_class(row.cell(keys))).unwrap_or(0));
    let names =
        label_column(titles.last(), entries, keys).and_then(|column| column.context("it has no column of names"));
    let names = names.with_context(|| text_of(list))?;
    let named = entries.iter().filter(|row| !row.cell(names).is_empty());
    Ok(named.map(|row| (class_name(row.cell(keys)), row.cell(names).to_owned())).collect())
}

/// The column whose heading says so, or else the only other one with anything in it.
fn label_column(header: Option<&Row>, entries: &[Row], keys: usize) -> Result<Option<usize>> {
    let headings: Vec<&str> = header.map(|header| header.cells().collect()).unwrap_or_default();
    let headed =
        |wanted: &&str| (0..headings.len()).find(|&at| at != keys && headings[at].eq_ignore_ascii_case(wanted));
    let width = entries.iter().map(|row| row.cells().count()).max().unwrap_or(0);
    let first_filled = |column: usize| Some((column, entries.iter().find(|row| !row.cell(column).is_empty())?));
    let others: Vec<_> = (0..width).filter(|&column| column != keys).filter_map(first_filled).collect();
    match (LABEL_HEADINGS.iter().find_map(headed), &others[..]) {
        // Most likely the rest of a label with an unquoted comma.
        (Some(labels), &[.., (last, row)])
            if last > labels && headings.get(last).is_none_or(|text| text.is_empty()) =>
        {
            bail!(
                "line {} has {:?} beyond the headed columns; quote the label, or head the column",
                row.line,
                row.cell(last)
            )
        }
        (Some(labels), _) | (None, &[(labels, _)]) => Ok(Some(labels)),
        (None, []) => Ok(None),
        (None, [.., (_, row)]) => {
            bail!("several columns could be the label, as on line {}; head the right one \"label\"", row.line)
        }
    }
}
