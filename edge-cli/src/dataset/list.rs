//! Lists of pictures. Columns are found by what they hold.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::columns::Table;
use super::sheet::{self, Row};
use super::splits::is_unlabelled;
use super::{Sample, Spellings, Split, class_name};
use crate::io::files::{as_on_disk, folder_of};
use crate::io::inputs::Input;
use crate::io::search::has_picture_ending;
use crate::io::terminal::{note, text_of};

const LABEL_HEADINGS: [&str; 5] = ["label", "class", "category", "scene", "choice"];
/// What Places365 and Label Studio put before a path that starts from the data's folder.
const FALSE_ROOTS: [&str; 3] = ["/", "/data/", "/data/local-files/?d="];

/// Paths start from `base`, or else from the list's own folder. A column of splits overrules
/// `split`.
pub fn read(list: &Path, base: Option<&Path>, split: Split) -> Result<Vec<Sample>> {
    let base = base.unwrap_or(folder_of(list));
    let locate = |cell: &str| -> Option<PathBuf> {
        let forward = cell.replace('\\', "/");
        let spellings = [cell, &forward].into_iter().chain(
            FALSE_ROOTS
                .iter()
                .filter_map(|root| forward.strip_prefix(root)),
        );
        let places = spellings.flat_map(|path| [base.join(path), base.join("Images").join(path)]);
        places.map(as_on_disk).find(|place| place.is_file())
    };
    let (rows, paths) = sheet::read(list, |cell| locate(cell).is_some())?.with_context(|| {
        format!(
            "{} names no file under {}; give the folder that its paths start from as DIR",
            text_of(list),
            text_of(base)
        )
    })?;
    let is_entry = |row: &Row| {
        has_picture_ending(Path::new(row.cell(paths))) || locate(row.cell(paths)).is_some()
    };
    let table = Table::new(&rows, is_entry);
    let splits = table.split_column();
    let taken: Vec<_> = splits.into_iter().chain([paths]).collect();
    let labels = match table.one_hot_columns(&LABEL_HEADINGS, &taken) {
        Some(columns) => Labels::OneHot(columns),
        None => {
            let column = table
                .label_column(&LABEL_HEADINGS, &taken)
                .with_context(|| text_of(list))?;
            column.map_or(Labels::Folder, Labels::Column)
        }
    };

    let mut samples = Vec::new();
    let mut spellings = Spellings::default();
    for row in table.entries {
        let path = row.cell(paths);
        let place = || format!("{}, line {}", text_of(list), row.line);
        if !is_entry(row) {
            note(format_args!(
                "Passing over {}: {path:?} is not a picture's path",
                place()
            ));
            continue;
        }
        let class = class_name(labels.of(&table, row, path).with_context(place)?);
        if matches!(labels, Labels::OneHot(_)) && is_unlabelled(&class) {
            note(format_args!(
                "Passing over {}: {path} is marked {class}",
                place()
            ));
            continue;
        }
        ensure!(
            !class.is_empty(),
            "{}: {path} has no label; add one, or remove the line",
            place()
        );
        spellings.check(&class).with_context(place)?;
        let named = |word| {
            Split::named(word)
                .with_context(|| format!("{}: {word:?} is not train, val or test", place()))
        };
        let split = splits.map_or(Ok(split), |column| named(row.cell(column)))?;
        let input = Input::file(locate(path).unwrap_or_else(|| base.join(path)));
        samples.push(Sample {
            input,
            region: None,
            class,
            split,
        });
    }
    Ok(samples)
}

/// Where a list has them.
enum Labels {
    Column(usize),
    /// In the heading of whichever column holds a 1.
    OneHot(Vec<usize>),
    Folder,
}

impl Labels {
    /// Empty if the row has none.
    fn of<'a>(&self, table: &'a Table, row: &'a Row, path: &'a str) -> Result<&'a str> {
        Ok(match self {
            Self::Column(column) => row.cell(*column),
            Self::Folder => path
                .rsplit(['/', '\\'])
                .nth(1)
                .filter(|folder| *folder != ".")
                .unwrap_or_default(),
            Self::OneHot(columns) => {
                let mut marked = columns
                    .iter()
                    .filter(|&&column| row.cell(column) == "1")
                    .map(|&at| table.heading(at));
                match (marked.next(), marked.next()) {
                    (Some(first), Some(second)) => {
                        bail!("{path} is both {first} and {second}; a picture has one class")
                    }
                    (only, _) => only.unwrap_or_default(),
                }
            }
        })
    }
}
