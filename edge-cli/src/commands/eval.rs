use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::Outcome;
use crate::assessment::{Assessment, report_unknown_classes};
use crate::dataset::{self, DatasetOptions, Split};
use crate::files::Output;
use crate::home::Home;
use crate::options::Global;
use crate::pipeline::Pipeline;
use crate::terminal::print_json;
use crate::{batch, report};

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    data: DatasetOptions,
    /// A built-in head (see `weights list`) or a file [default: places100]
    #[arg(long, value_name = "NAME|FILE")]
    head: Option<PathBuf>,
    /// Write a page that shows what to fix
    #[arg(long, value_name = "F.html")]
    report: Option<PathBuf>,
}

impl Eval {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let home = Home::locate()?;
        let (head, mut samples) = (home.head(self.head.as_deref())?, self.data.open()?);
        let output = |path: &Path| Output::new(path)?.sparing(self.data.files(&samples).chain(self.head.as_deref()));
        let report_file = self.report.as_deref().map(output).transpose()?;
        let split = dataset::held_out_split(&samples);
        samples.retain(|sample| split.is_none_or(|split| sample.split == split));
        let unknown = report_unknown_classes(&samples, |class| head.class_named(class).is_some());
        samples.retain(|sample| head.class_named(&sample.class).is_some());
        ensure!(!samples.is_empty(), "none of these classes is the head's; `edge-cli info HEAD` lists them");

        let inputs: Vec<_> = samples.iter().map(|sample| sample.input.clone()).collect();
        let mut assessment = Assessment::new(&head, split.map_or("as given", Split::name));
        let record = |index: usize, features| {
            if let Some(features) = dataset::readable::<Vec<f32>>(&inputs[index], features) {
                assessment.record(&samples[index], &head.classifier.scores(&features));
            }
            Ok(())
        };
        let skipped = batch::features(
            &head.method,
            &inputs,
            |deep| Pipeline::new(&deep.recipe, home.backbones_for(&head, global)?, &home, global),
            record,
        )?;
        dataset::note_skipped(skipped);
        ensure!(skipped < samples.len(), "no picture could be read");

        if let Some(report_file) = report_file {
            report_file.write(report::render(&assessment)?.as_bytes())?;
        }
        if global.json {
            print_json(&assessment.to_json())?;
        } else {
            assessment.print()?;
        }
        Ok(Outcome::unless(skipped > 0 || unknown))
    }
}
