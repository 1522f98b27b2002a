//! Delimited text, as spreadsheets save it.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::io::files;
use crate::io::terminal::text_of;

const DELIMITERS: [u8; 5] = *b",;\t| ";
/// How many rows decide the delimiter and the columns.
pub const SAMPLED_ROWS: usize = 200;

pub struct Row {
    pub line: u64,
    cells: csv::StringRecord,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim)
    }
}

/// The rows that are not blank, and the column that holds what `is_key` looks for. The delimiter is
/// the one that yields most keys. `None` if no cell is a key.
pub fn read(path: &Path, is_key: impl Fn(&str) -> bool) -> Result<Option<(Vec<Row>, usize)>> {
    let bytes = files::read(path)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !malformed && !text.contains('\0'),
        "{} is not UTF-8 text; save it as \"CSV UTF-8\"",
        text_of(path)
    );

    let mut best = (0, DELIMITERS[0], 0);
    for delimiter in DELIMITERS {
        let sample = rows(&text, delimiter)
            .take(SAMPLED_ROWS)
            .collect::<Result<Vec<_>>>()?;
        for column in 0..sample
            .iter()
            .map(|row| row.cells.len())
            .max()
            .unwrap_or(0)
            .min(100)
        {
            let keys = sample.iter().filter(|row| is_key(row.cell(column))).count();
            if keys > best.0 {
                best = (keys, delimiter, column);
            }
        }
    }
    let (keys, delimiter, column) = best;
    (keys > 0)
        .then(|| Ok((rows(&text, delimiter).collect::<Result<_>>()?, column)))
        .transpose()
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row>> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let row = |cells: csv::Result<csv::StringRecord>| {
        let cells = cells?;
        let start = cells
            .position()
            .expect("a record that was read has a position");
        // The position is where reading began, which is before any line ends that were skipped.
        let skipped = text.as_bytes()[start.byte() as usize..]
            .iter()
            .take_while(|byte| b"\r\n".contains(byte));
        Ok(Row {
            line: start.line() + skipped.filter(|&&byte| byte == b'\n').count() as u64,
            cells,
        })
    };
    let is_blank = |row: &Row| row.cells().all(str::is_empty);
    reader
        .into_records()
        .map(row)
        .filter(move |row| !row.as_ref().is_ok_and(is_blank))
}
