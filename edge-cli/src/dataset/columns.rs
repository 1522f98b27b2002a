//! What a list's columns hold.

use anyhow::{Result, bail};

use super::Split;
use super::sheet::Row;

/// A list's rows, and the last of any above them.
pub struct Table<'a> {
    pub header: Option<&'a Row>,
    pub entries: &'a [Row],
}

impl<'a> Table<'a> {
    pub fn new(rows: &'a [Row], is_entry: impl Fn(&Row) -> bool) -> Self {
        let (titles, entries) = rows.split_at(rows.iter().position(is_entry).unwrap_or(0));
        Self {
            header: titles.last(),
            entries,
        }
    }

    pub fn heading(&self, column: usize) -> &str {
        self.header.map_or("", |header| header.cell(column))
    }

    /// The first column, apart from those `taken`, with the earliest of these headings.
    fn headed(&self, headings: &[&str], taken: &[usize]) -> Option<usize> {
        let width = self.header.map_or(0, |header| header.cells().count());
        let has = |wanted: &&str| {
            (0..width)
                .find(|at| !taken.contains(at) && self.heading(*at).eq_ignore_ascii_case(wanted))
        };
        headings.iter().find_map(has)
    }

    /// One that is headed so, or else one of a vaguer heading that names a split in its first row.
    pub fn split_column(&self) -> Option<usize> {
        let names_one = |&column: &usize| {
            self.entries
                .first()
                .is_some_and(|row| Split::named(row.cell(column)).is_some())
        };
        let vague = || {
            self.headed(
                &[
                    "set",
                    "subset",
                    "partition",
                    "data set",
                    "dataset",
                    "phase",
                    "usage",
                ],
                &[],
            )
        };
        self.headed(&["split"], &[])
            .or_else(|| vague().filter(names_one))
    }

    /// Each column that is not `taken` and has anything in it, with the first row that has.
    fn filled(&self, taken: &[usize]) -> Vec<(usize, &Row)> {
        let width = self
            .entries
            .iter()
            .map(|row| row.cells().count())
            .max()
            .unwrap_or(0);
        let first_filled = |column| {
            Some((
                column,
                self.entries
                    .iter()
                    .find(|row| !row.cell(column).is_empty())?,
            ))
        };
        (0..width)
            .filter(|column| !taken.contains(column))
            .filter_map(first_filled)
            .collect()
    }

    /// Two or more columns of 0 and 1 that are headed by classes, if all the others are those.
    pub fn one_hot_columns(&self, label_headings: &[&str], taken: &[usize]) -> Option<Vec<usize>> {
        let columns: Vec<_> = self
            .filled(taken)
            .into_iter()
            .map(|(column, _)| column)
            .collect();
        let is_flag = |&column: &usize| {
            !self.heading(column).is_empty()
                && self
                    .entries
                    .iter()
                    .all(|row| ["", "0", "1"].contains(&row.cell(column)))
        };
        (columns.len() > 1
            && self.headed(label_headings, taken).is_none()
            && columns.iter().all(is_flag))
        .then_some(columns)
    }

    /// The column whose heading says so, or else the only other one with anything in it.
    pub fn label_column(&self, headings: &[&str], taken: &[usize]) -> Result<Option<usize>> {
        match (self.headed(headings, taken), &self.filled(taken)[..]) {
            // Most likely the rest of a label with an unquoted comma.
            (Some(labels), &[.., (last, row)])
                if last > labels && self.heading(last).is_empty() =>
            {
                bail!(
                    "line {} has {:?} beyond the headed columns; quote the label, or \
                     head the column",
                    row.line,
                    row.cell(last)
                )
            }
            (Some(labels), _) | (None, &[(labels, _)]) => Ok(Some(labels)),
            (None, []) => Ok(None),
            (None, [.., (_, row)]) => {
                bail!(
                    "several columns could be the label, as on line {}; head the right one {:?}",
                    row.line,
                    headings[0]
                )
            }
        }
    }
}
