use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::data::DatasetOptions;
use super::options::{Global, Replacing};
use crate::dataset::{self, Split, report_unknown_classes};
use crate::io::output::{Kind, Output};
use crate::io::terminal::print_json;
use crate::report::{self, Assessment};
use crate::runtime::Reader;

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
    #[command(flatten)]
    replacing: Replacing,
}

impl Eval {
    pub fn run(self, global: &Global) -> Result<()> {
        let runtime = global.runtime()?;
        let head = global.head(self.head.as_deref(), &runtime.home)?;
        let mut samples = self.data.open(&|name| head.class_named(name).is_some())?;
        let output = |path: &Path| {
            let inputs = self.data.files(&samples).chain(self.head.as_deref());
            Output::new(path)?.sparing(inputs)?.of(Kind::Report, self.replacing.force)
        };
        let report_file = self.report.as_deref().map(output).transpose()?;
        let split = dataset::held_out_split(&samples);
        samples.retain(|sample| split.is_none_or(|split| sample.split == split));
        report_unknown_classes(&samples, |class| head.class_named(class).is_some());
        samples.retain(|sample| head.class_named(&sample.class).is_some());
        ensure!(!samples.is_empty(), "none of these classes is the head's; `edge-cli info HEAD` lists them");

        let inputs: Vec<_> = samples.iter().map(|sample| sample.input.clone()).collect();
        let mut assessment = Assessment::new(&head, split.map_or("as given", Split::name));
        let worker = runtime.worker();
        let skipped = Reader::for_head(&worker, &head)?.read_all(&inputs, |index, reading| {
            if let Some(reading) = dataset::readable(&inputs[index], reading) {
                let prediction = reading.findings.predict(&head)?;
                assessment.record(&samples[index].input, &samples[index].class, prediction.scores());
                *assessment.unfamiliar.get_or_insert(0) += usize::from(prediction.doubt().is_some());
            }
            Ok(())
        })?;
        dataset::note_skipped(skipped);
        ensure!(skipped < samples.len(), "no picture could be read");

        if let Some(report_file) = report_file {
            report_file.write(report::render(&assessment)?.as_bytes())?;
        }
        if global.json { print_json(&assessment.to_json()) } else { assessment.print() }
    }
}
