//! Frames in which each of several named regions has a label of its own, as the bays of a car park
//! have.
//!
//! Two spreadsheets in the frames' folder hold them. One names the regions, and the other has a row
//! for each label.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hdf_core::picture::NamedRegion;

use super::{Sample, Spellings, Split, class_name, sheet};
use crate::io::files::{self, as_on_disk};
use crate::io::inputs::Input;
use crate::io::output::Output;
use crate::io::region::Rectangle;
use crate::io::search::pictures_under;
use crate::io::terminal::text_of;

pub const REGIONS_FILE: &str = "regions.csv";
pub const LABELS_FILE: &str = "labels.csv";
const REGION_HEADINGS: [&str; 5] = ["name", "x", "y", "width", "height"];
const LABEL_HEADINGS: [&str; 3] = ["frame", "region", "label"];
const MOST_REGIONS: usize = 1000;

#[derive(Clone, Default)]
pub struct RegionLabels {
    pub regions: Vec<NamedRegion>,
    /// By the frame's path within the folder, and the region's name.
    pub labels: BTreeMap<(PathBuf, String), String>,
}

impl RegionLabels {
    /// Gives `None` for a folder that names no regions.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        if !folder.join(REGIONS_FILE).is_file() {
            return Ok(None);
        }
        let regions = read_regions(folder)?;
        let names: BTreeSet<_> = regions.iter().map(|named| named.name.as_str()).collect();
        let path = folder.join(LABELS_FILE);
        let rows = if files::is_present(&path) {
            rows_of(&path, LABEL_HEADINGS)?
        } else {
            Vec::new()
        };
        let mut labels = BTreeMap::new();
        let mut spellings = Spellings::default();
        for (place, [frame, region, label]) in rows {
            ensure!(
                names.contains(region.as_str()),
                "{place}: {REGIONS_FILE} has no region {region:?}"
            );
            ensure!(
                !label.is_empty(),
                "{place}: there is no label; add one, or remove the line"
            );
            spellings.check(&label).with_context(|| place.clone())?;
            let frame = PathBuf::from(frame.replace('\\', "/").trim_start_matches("./"));
            let earlier = labels.insert((frame, region), label.clone());
            ensure!(
                earlier.is_none_or(|earlier| earlier == label),
                "{place}: an earlier line gives another label"
            );
        }
        Ok(Some(Self { regions, labels }))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        check_regions(&self.regions)?;
        let mut regions = csv::Writer::from_writer(Vec::new());
        regions.write_record(REGION_HEADINGS)?;
        for NamedRegion { name, region } in &self.regions {
            let [left, top, width, height] =
                <[f32; 4]>::from(*region).map(|share| (share * 1e5).round());
            // Rounding must not push a region past the picture's edge.
            let lengths = [left, top, width.min(1e5 - left), height.min(1e5 - top)];
            let cells = lengths.map(|length| format!("{}%", length / 1e3));
            regions.write_record([name].into_iter().chain(&cells))?;
        }
        let mut labels = csv::Writer::from_writer(Vec::new());
        labels.write_record(LABEL_HEADINGS)?;
        for ((frame, region), label) in &self.labels {
            // With `./` first, no spreadsheet takes a file's name for a formula.
            labels.write_record([&format!("./{}", text_of(frame)), region, label])?;
        }
        Output::new(&folder.join(LABELS_FILE))?.write(&labels.into_inner()?)?;
        Output::new(&folder.join(REGIONS_FILE))?.write(&regions.into_inner()?)
    }

    pub fn samples(&self, folder: &Path) -> Vec<Sample> {
        let by_name: BTreeMap<_, _> = self
            .regions
            .iter()
            .map(|named| (&named.name, named.region))
            .collect();
        let mut samples = Vec::new();
        for ((frame, region), label) in &self.labels {
            samples.push(Sample {
                input: Input::file(as_on_disk(folder.join(frame))),
                region: by_name.get(region).copied(),
                class: label.clone(),
                split: Split::Train,
            });
        }
        samples
    }
}

/// Regions in pixels are measured on the folder's first picture that can be read.
fn read_regions(folder: &Path) -> Result<Vec<NamedRegion>> {
    let path = folder.join(REGIONS_FILE);
    let rows = rows_of(&path, REGION_HEADINGS)?;
    let is_in_pixels = rows
        .iter()
        .any(|(_, [_, lengths @ ..])| !lengths.iter().all(|length| length.ends_with('%')));
    let size = if is_in_pixels {
        let size = pictures_under(folder, &[])
            .iter()
            .find_map(|input| Some(input.picture().ok()?.size()));
        size.with_context(|| {
            format!(
                "{} has no picture to measure its regions on",
                text_of(folder)
            )
        })?
    } else {
        (100, 100)
    };
    let mut regions = Vec::new();
    for (place, [name, lengths @ ..]) in rows {
        // Some spreadsheets write a comma for the decimal point.
        let lengths = lengths.map(|length| length.replace(',', ".")).join(",");
        let rectangle: Rectangle = lengths
            .parse()
            .map_err(|advice| anyhow!("{place}: {advice}"))?;
        regions.push(NamedRegion {
            name,
            region: rectangle.region(size).context(place)?,
        });
    }
    check_regions(&regions).with_context(|| text_of(&path))?;
    Ok(regions)
}

fn check_regions(regions: &[NamedRegion]) -> Result<()> {
    ensure!(
        (1..=MOST_REGIONS).contains(&regions.len()),
        "there must be from 1 to {MOST_REGIONS} regions"
    );
    let mut names = BTreeSet::new();
    for NamedRegion { name, .. } in regions {
        ensure!(!name.is_empty(), "a region has no name");
        ensure!(names.insert(name), "two regions are named {name:?}");
    }
    Ok(())
}

/// Each row's place for a message, and its cells under these headings, which may come in any order.
fn rows_of<const N: usize>(path: &Path, headings: [&str; N]) -> Result<Vec<(String, [String; N])>> {
    let no_headings = || {
        format!(
            "{} needs a first line with the headings {}",
            text_of(path),
            headings.join(", ")
        )
    };
    let is_first_heading = |cell: &str| cell.eq_ignore_ascii_case(headings[0]);
    let (rows, key_column) = sheet::read(path, is_first_heading)?.with_context(no_headings)?;
    let mut rows = rows
        .iter()
        .skip_while(|row| !is_first_heading(row.cell(key_column)));
    let heading_row = rows.next().with_context(no_headings)?;
    let mut columns = [0; N];
    for (column, heading) in columns.iter_mut().zip(headings) {
        *column = heading_row
            .cells()
            .position(|cell| cell.eq_ignore_ascii_case(heading))
            .with_context(no_headings)?;
    }
    let place_of = |row: &sheet::Row| format!("{}, line {}", text_of(path), row.line);
    Ok(rows
        .map(|row| {
            (
                place_of(row),
                columns.map(|column| class_name(row.cell(column))),
            )
        })
        .collect())
}
