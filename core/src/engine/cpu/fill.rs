//! Following a slice's fill through the layers. All its pixels stay alike until the slice or the
//! padding reaches them, so one tile of it can stand for the rest.

use std::ops::Range;

use crate::views::View;

/// Which pixels of a square map still hold the fill.
#[derive(Clone)]
pub struct Fill {
    /// For each row, the columns that the slice has reached.
    reached: Vec<Range<usize>>,
    /// How far in the padding has reached.
    margin: usize,
}

fn union<'a>(runs: impl Iterator<Item = &'a Range<usize>>) -> Option<Range<usize>> {
    runs.filter(|run| !run.is_empty())
        .cloned()
        .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

impl Fill {
    /// To the first layer the fill is zero, as the padding is, so that leaves no margin.
    pub fn after_first_layer(view: &View) -> Self {
        Self {
            margin: 0,
            ..Self {
                reached: view.inside.clone(),
                margin: 0,
            }
            .convolved()
        }
    }

    pub fn side(&self) -> usize {
        self.reached.len()
    }

    /// In the next layer's map.
    pub fn after(&self, pooled: bool) -> Self {
        if pooled {
            self.convolved().pooled()
        } else {
            self.convolved()
        }
    }

    fn convolved(&self) -> Self {
        let around = |row: usize| {
            union(
                self.reached
                    .iter()
                    .take(row + 2)
                    .skip(row.saturating_sub(1)),
            )
        };
        let widen = |row| around(row).map_or(0..0, |run| run.start.saturating_sub(1)..run.end + 1);
        Self {
            reached: (0..self.reached.len()).map(widen).collect(),
            margin: self.margin + 1,
        }
    }

    fn pooled(&self) -> Self {
        let halve = |rows: &[Range<usize>]| {
            union(rows.iter()).map_or(0..0, |run| run.start / 2..run.end.div_ceil(2))
        };
        Self {
            reached: self.reached.chunks_exact(2).map(halve).collect(),
            margin: self.margin.div_ceil(2),
        }
    }

    /// Whether the 6x6 pixels that a tile reads are all fill.
    pub fn covers_tile(&self, row: usize, column: usize) -> bool {
        let is_clear_of_padding = |tile: usize| {
            4 * tile > self.margin && 4 * tile + 5 + self.margin <= self.reached.len()
        };
        let misses = |run: &Range<usize>| run.end < 4 * column || run.start >= 4 * column + 5;
        is_clear_of_padding(row)
            && is_clear_of_padding(column)
            && self.reached[4 * row - 1..][..6].iter().all(misses)
    }
}
