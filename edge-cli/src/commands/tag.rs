use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, sync_channel};

use anyhow::{Result, bail, ensure};
use clap::Args;
use hdf_core::Head;
use hdf_core::job::{Findings, Job};

use super::options::{Excluding, Global, Replacing};
use crate::dataset::class_name;
use crate::io::inputs::Input;
use crate::io::output::{Kind, Output};
use crate::io::terminal::{count, note};
use crate::io::{Usage, path_list, probability, search};
use crate::runtime::{Answer, Reader, Reading, Worker};
use crate::store::HeadSource;
use crate::tagging::{Author, Format, Listing, Sidecars};

/// A keyword stays with its photo, so it should more likely be right than wrong.
const KEYWORD_THRESHOLD: f32 = 0.5;
/// How far a list is read ahead.
const PATHS_AHEAD: usize = 64;

#[derive(Args)]
pub struct Tag {
    /// Pictures, folders to search, or - for standard input
    #[arg(required_unless_present = "files_from", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Take the paths from this list, or with - from standard input, and answer each as it arrives
    #[arg(long, value_name = "FILE", conflicts_with_all = ["paths", "explain"])]
    files_from: Option<PathBuf>,
    /// Paths end with NUL and not a new line, in that list and from --label
    #[arg(short = '0', long)]
    null: bool,
    /// A built-in head (see `weights list`) or a file [default: places100]
    #[arg(long, value_name = "NAME|FILE")]
    head: Option<PathBuf>,
    /// Show at most this many labels
    #[arg(long, value_name = "K", default_value_t = NonZero::new(Answer::USUAL_TOP).expect("it is not zero"))]
    top: NonZero<usize>,
    /// Leave out labels that score under this, from 0 to 1 [default: 0, or 0.5 with --xmp]
    #[arg(long, value_name = "P", value_parser = probability)]
    threshold: Option<f32>,
    /// Print a row for each picture, for a spreadsheet
    #[arg(long)]
    csv: bool,
    /// Take only the pictures of this place, and list them best first
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// Add each familiar picture's labels to its sidecar, photo.jpg.xmp, for a photo manager
    #[arg(long)]
    xmp: bool,
    /// The keyword that those go under
    #[arg(long, value_name = "WORD", default_value = "Scene", requires = "xmp")]
    xmp_parent: String,
    /// Draw the evidence for the top label over the picture
    #[arg(long, value_name = "OUT.png")]
    explain: Option<PathBuf>,
    #[command(flatten)]
    excluding: Excluding,
    #[command(flatten)]
    replacing: Replacing,
}

impl Tag {
    pub fn run(self, global: &Global) -> Result<()> {
        ensure!(
            !self.null || self.files_from.is_some() || self.label.is_some(),
            Usage("-0 goes with --files-from or --label")
        );
        let runtime = global.runtime()?;
        let inputs = search::expand(&self.paths, &self.excluding.exclude)?;
        let source = runtime.home.head(self.head.as_deref(), HeadSource::DEFAULT)?;
        let head = &global.agreeing(source.open()?, &runtime.home)?;
        let threshold = self.threshold.unwrap_or(if self.xmp { KEYWORD_THRESHOLD } else { 0.0 });
        let label = self.label.as_deref().map(|name| label_named(name, head)).transpose()?;
        let mut sidecars = if self.xmp { Some(Sidecars::by(Author::new(&source, head, &self.xmp_parent)?)) } else { None };
        let mut listing = Listing::start(self.format(head, threshold, global)?, label)?;

        let mut seen = 0;
        let mut failed = 0;
        self.read(&inputs, head, &runtime.worker(), |input, findings| {
            let prediction = findings.and_then(|findings| Ok(findings.predict(head)?));
            let answer = prediction.map(|prediction| Answer::new(input, &prediction, self.top.get(), threshold));
            if let (Some(sidecars), Ok(answer)) = (&mut sidecars, &answer)
                && listing.takes(answer)
            {
                sidecars.update(input, answer);
            }
            seen += 1;
            failed += usize::from(answer.is_err());
            listing.add(input, answer)
        })?;
        listing.finish()?;
        if let Some(sidecars) = sidecars {
            sidecars.finish();
        }
        if failed > 0 && self.explain.is_none() && (global.json || self.csv || seen > 1) {
            note(format_args!("{failed} of {} failed", count(seen, "input")));
        }
        Ok(())
    }

    /// Hands over what is found in each picture, or why it could not be read.
    fn read(
        &self,
        inputs: &[Input],
        head: &Head,
        worker: &Worker,
        mut receive: impl FnMut(&Input, Result<Findings>) -> Result<()>,
    ) -> Result<()> {
        if let Some(overlay) = &self.explain {
            let [input] = inputs else { bail!(Usage("--explain takes one picture at a time")) };
            return receive(input, self.explain(overlay, input, head, worker)?);
        }
        let findings_of = |reading: Result<Reading>| reading.map(|reading| reading.findings);
        let reader = Reader::for_head(worker, head)?;
        if let Some(list) = &self.files_from {
            reader.read_queue(self.follow_list(list)?, None, |input, reading| receive(&input, findings_of(reading)))?;
            return Ok(());
        }
        // One picture is not worth leaving a trace of.
        let reader = if inputs.len() == 1 { reader.without_cache() } else { reader };
        reader.read_all(inputs, |index, reading| receive(&inputs[index], findings_of(reading)))?;
        Ok(())
    }

    /// The list is read on a thread of its own, so that waiting for its next line holds up no answer.
    fn follow_list(&self, list: &Path) -> Result<Receiver<Input>> {
        let paths = path_list::read(list, self.null, self.excluding.exclude.clone())?;
        let (sender, queue) = sync_channel(PATHS_AHEAD);
        std::thread::spawn(move || {
            for input in paths {
                if sender.send(input).is_err() {
                    break;
                }
            }
        });
        Ok(queue)
    }

    fn format(&self, head: &Head, threshold: f32, global: &Global) -> Result<Format> {
        Ok(match (global.json, self.csv) {
            (true, true) => bail!(Usage("choose one of --json and --csv")),
            (true, _) => Format::Json,
            (_, true) => Format::Csv { labels: self.top.get().min(head.classes().len()) },
            _ if self.label.is_some() => Format::Paths { ends_with_nul: self.null },
            _ => Format::Bars { threshold },
        })
    }

    /// The inner error is the picture's.
    fn explain(&self, overlay: &Path, input: &Input, head: &Head, worker: &Worker) -> Result<Result<Findings>> {
        ensure!(head.has_evidence(), "evidence is drawn only for a head with an HDF preset and a linear classifier");
        let overlay = Output::new(overlay)?.sparing([input.path.as_path()].into_iter().chain(self.head.as_deref()))?;
        let overlay = overlay.of(Kind::HeatMap, self.replacing.force)?;
        let picture = match input.picture_for(head) {
            Ok(picture) => picture,
            Err(error) => return Ok(Err(error)),
        };
        worker.add(head.method())?;
        let device = worker.runtime().device.for_job(head.method(), 1);
        let job = Job::for_head(head, &*picture).with_maps();
        let findings = worker.submit_on(device, vec![job]).wait()?.remove(0);
        let prediction = findings.predict(head)?;
        let evidence = prediction.evidence().expect("the head has evidence");
        overlay.write_image(&evidence.overlay(&*picture))?;
        Ok(Ok(findings))
    }
}

/// By key or label, and in any case if none matches exactly.
fn label_named(name: &str, head: &Head) -> Result<String> {
    let (name, classes) = (class_name(name), head.classes());
    let alike = || classes.iter().find(|class| class.label.to_lowercase() == name.to_lowercase());
    let class = head.class_named(&name).map(|at| &classes[at]).or_else(alike);
    Ok(class.ok_or(Usage("the head has no such label; `edge-cli info HEAD` lists them"))?.label.clone())
}
