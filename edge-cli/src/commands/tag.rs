use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use console::style;
use hdf_core::{Doubt, Head, Prediction};
use serde::Serialize;

use super::options::{Global, Replacing};
use crate::io::inputs::{self, Input};
use crate::io::output::{Kind, Output};
use crate::io::terminal::{self, count, note, percent, plain, print, print_json, table};
use crate::io::{Usage, probability};
use crate::runtime::{Pictures, Runtime};

const BAR_WIDTH: f32 = 30.0;

#[derive(Args)]
pub struct Tag {
    /// Pictures, folders to search, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A built-in head (see `weights list`) or a file [default: places100]
    #[arg(long, value_name = "NAME|FILE")]
    head: Option<PathBuf>,
    /// Show at most this many labels
    #[arg(long, value_name = "K", default_value = "5")]
    top: NonZero<usize>,
    /// Leave out labels that score under this, from 0 to 1
    #[arg(long, value_name = "P", default_value = "0", value_parser = probability)]
    threshold: f32,
    /// Draw the evidence for the top label over the picture
    #[arg(long, value_name = "OUT.png")]
    explain: Option<PathBuf>,
    #[command(flatten)]
    replacing: Replacing,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Line {
    Tagged {
        path: String,
        tags: Vec<hdf_core::Tag>,
        familiar: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<Doubt>,
    },
    Failed {
        path: String,
        error: String,
    },
}

impl Tag {
    pub fn run(self, global: &Global) -> Result<()> {
        let runtime = global.runtime()?;
        let (head, inputs) = (global.head(self.head.as_deref(), &runtime.home)?, inputs::expand(&self.paths)?);
        if let Some(overlay) = &self.explain {
            return self.explain(overlay, &inputs, &head, &runtime, global);
        }
        let failed = runtime
            .predict(&head, &inputs, Pictures::Passing, |index, found| self.show(&inputs[index], found, global))?;
        if failed > 0 && (global.json || inputs.len() > 1) {
            note(format_args!("{failed} of {} failed", count(inputs.len(), "input")));
        }
        Ok(())
    }

    fn explain(&self, overlay: &Path, inputs: &[Input], head: &Head, runtime: &Runtime, global: &Global) -> Result<()> {
        let [input] = inputs else { bail!(Usage("--explain takes one picture at a time")) };
        ensure!(head.has_evidence(), "evidence is drawn only for a head with an HDF preset and a linear classifier");
        let overlay = Output::new(overlay)?.sparing([input.path.as_path()].into_iter().chain(self.head.as_deref()))?;
        let overlay = overlay.of(Kind::HeatMap, self.replacing.force)?;
        let picture = match input.picture() {
            Ok(picture) => picture,
            Err(error) => return self.show(input, Err(error), global),
        };
        let prediction = runtime.tagger(head.method())?.explain(head, &picture).wait()?;
        overlay.write_image(
            &prediction.evidence().expect("the head has evidence").overlay(&picture.within(head.region())),
        )?;
        self.show(input, Ok(prediction), global)
    }

    fn show(&self, input: &Input, prediction: Result<Prediction>, global: &Global) -> Result<()> {
        let path = input.name();
        let line = match prediction {
            Ok(prediction) => {
                let (mut tags, reason) = (prediction.tags(), prediction.doubt());
                tags.truncate(self.top.get());
                tags.retain(|tag| tag.score >= self.threshold);
                Line::Tagged { path, tags, familiar: reason.is_none(), reason }
            }
            Err(error) => {
                terminal::record_failure();
                Line::Failed { path, error: format!("{error:#}") }
            }
        };
        match line {
            _ if global.json => print_json(&line),
            Line::Failed { path, error } => {
                terminal::error(format_args!("{path}: {error}"));
                Ok(())
            }
            Line::Tagged { path, tags, reason, .. } => {
                let rows = table(1, tags.iter().map(|tag| [tag.label.clone(), percent(tag.score.into())]));
                let mut rows: Vec<_> = rows
                    .iter()
                    .zip(&tags)
                    .map(|(row, tag)| format!("  {row}  {}", style(bar(tag.score)).cyan()))
                    .collect();
                if rows.is_empty() {
                    rows.push(format!("  no label scores {} or more", percent(self.threshold.into())));
                }
                rows.splice(..0, reason.map(|doubt| format!("  {}", style(doubt).yellow())));
                print(format_args!("{}\n{}", style(plain(&path)).bold(), rows.join("\n")))
            }
        }
    }
}

fn bar(score: f32) -> String {
    let eighths = ((score * BAR_WIDTH * 8.0).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
