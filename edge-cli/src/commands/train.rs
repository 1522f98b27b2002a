use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use hdf_core::head::Class;
use hdf_core::picture::Region;
use hdf_core::{Head, Prediction};
use serde_json::json;

use super::data::DatasetOptions;
use super::lesson::{Learned, Lesson, previous_head};
use super::options::{Global, Replacing};
use super::plan::{AnyPreset, PlanOptions};
use crate::dataset::{self, Basis, Sample};
use crate::io::Usage;
use crate::io::output::{Kind, Output};
use crate::io::region::Rectangle;
use crate::io::terminal::{count, note, percent, plain, print, print_json, table, text_of};
use crate::report;
use crate::runtime::Runtime;

#[derive(Args)]
pub struct Train {
    #[command(flatten)]
    data: DatasetOptions,
    /// The head to write
    #[arg(short, long, value_name = "F.head")]
    output: PathBuf,
    /// Write a page that shows what to fix
    #[arg(long, value_name = "F.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    replacing: Replacing,
    /// A CSV that gives classes more readable names: class, name [default: the replaced head's names]
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
    /// Text to keep in the head, such as a credit for the data [default: the replaced head's]
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Decides the cross-validation folds, and what a weight-free preset learns from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Learn from this part of each picture, in pixels or with %; the head keeps it [default: the replaced head's, else all]
    #[arg(long, value_name = "X,Y,W,H")]
    region: Option<Rectangle>,
    /// The method [default: the replaced head's if no option changes it, else balanced]
    #[arg(long, value_enum)]
    preset: Option<AnyPreset>,
    #[command(flatten)]
    plan: PlanOptions,
}

impl Train {
    pub fn run(self, global: &Global) -> Result<()> {
        let plan = self.plan.plans(&[self.preset.unwrap_or(AnyPreset::Balanced)])?.remove(0);
        let mut samples = self.data.open(&|_| false)?;
        let output = |path: &Path| Output::new(path)?.sparing(self.data.files(&samples).chain(self.names.as_deref()));
        let (head_file, report_file) = (output(&self.output)?, self.report.as_deref().map(output).transpose()?);
        if report_file.as_ref().map(Output::path) == Some(head_file.path()) {
            bail!(Usage("the head and the report need different names"));
        }
        let head_file = head_file.of(Kind::Head, self.replacing.force)?;
        let report_file = report_file.map(|file| file.of(Kind::Report, self.replacing.force)).transpose()?;
        let runtime = global.runtime()?;
        let previous = previous_head(head_file.path(), self.replacing.force)?;
        let region = match self.region {
            Some(rectangle) => region_in(&samples, rectangle)?,
            None => previous
                .as_ref()
                .and_then(Head::region)
                .inspect(|region| note(format_args!("Keeping the previous head's region, {region}"))),
        };
        samples.iter_mut().for_each(|sample| sample.input.region = region);
        let is_told = self.preset.is_some() || self.plan.is_any_given() || global.names_backbones();
        let has_its_backbones =
            |head: &Head| head.method().deep().is_none_or(|deep| runtime.home.backbones().needed_by(deep).is_ok());
        let method = match &previous {
            Some(previous) if !is_told && has_its_backbones(previous) => {
                note(format_args!("Keeping the previous head's recipe: {}", previous.method()));
                (Basis::of(previous.method()), previous.training().learner)
            }
            _ => (self.plan.basis(&plan, global, &runtime.home)?, plan.learner),
        };

        dataset::announce(&samples);
        let lesson = Lesson::new(&samples)?;
        let classes = lesson.name_classes(&self.names(&lesson.keys)?, previous.as_ref())?;
        let mut learned = lesson.learn(method, classes, self.seed, &runtime)?;
        let kept_note = previous.as_ref().map(|previous| previous.note().to_owned());
        learned.head = learned.head.with_note(self.note.or(kept_note).unwrap_or_default());
        let (head, assessment) = (&learned.head, learned.assessment());
        let before = previous.and_then(|previous| accuracy_of(&previous, &learned, &runtime));
        // The head goes last, so that a failure leaves the previous one in place.
        if let Some(report_file) = report_file {
            report_file.write(report::render(&assessment)?.as_bytes())?;
        }
        head_file.write(&head.to_bytes())?;
        super::info::disclosure(head).into_iter().for_each(note);
        note_distinct_views(head);

        let (path, setting, value) =
            (text_of(&self.output), head.training().learner.setting(), head.training().chosen.c);
        if global.json {
            let mut summary = assessment.to_json();
            summary["training"] = json!({
                "head": path,
                "images": learned.trained,
                "skipped": learned.skipped,
                "scored_on": assessment.basis,
                "distinct_views": head.distinct_views(),
                "cautions": head.cautions(),
                "previous_accuracy": before,
            });
            summary["training"][setting.to_lowercase()] = value.into();
            return print_json(&summary);
        }
        let taught = format!("{} from {}", count(lesson.keys.len(), "class"), count(learned.trained, "picture"));
        print(format_args!("Wrote {}: {taught}, {setting} = {value}\n{}", plain(&path), assessment.headline()))?;
        if let Some(before) = before {
            let unfair = if learned.split.is_none() { ", though it may have been trained on some" } else { "" };
            print(format_args!("The previous head gets {} on the same pictures{unfair}", percent(before)))?;
        }
        head.cautions().iter().try_for_each(|caution| print(plain(caution)))
    }

    fn names(&self, keys: &[&str]) -> Result<HashMap<String, String>> {
        Ok(match (&self.names, &self.data.list) {
            (Some(names), _) => dataset::read_names(names, keys)?,
            (None, Some(list)) if let Some((file, names)) = dataset::category_names(list, keys) => {
                note(format_args!("Naming the classes from {}", text_of(file)));
                names
            }
            _ => HashMap::new(),
        })
    }
}

/// The previous head's accuracy on the pictures that the new one was scored on, if it knows all their classes.
fn accuracy_of(previous: &Head, learned: &Learned, runtime: &Runtime) -> Option<f64> {
    let samples: Vec<_> = learned.scored.iter().map(|&(sample, _)| sample).collect();
    let truths: Vec<_> = samples.iter().map(|sample| previous.class_named(&sample.class)).collect::<Option<_>>()?;
    let (inputs, mut right): (Vec<_>, _) = (samples.iter().map(|sample| sample.input.clone()).collect(), 0);
    let tally = |index: usize, prediction: Result<Prediction>| {
        prediction.map(|found| right += usize::from(found.class() == truths[index]))
    };
    runtime.predict(previous, &inputs, tally).ok()?;
    Some(right as f64 / samples.len() as f64)
}

/// Pixels are those of the first picture that can be read.
fn region_in(samples: &[Sample], rectangle: Rectangle) -> Result<Option<Region>> {
    let size = samples.iter().find_map(|sample| Some(sample.input.picture().ok()?.size()));
    Ok(Some(rectangle.region(size.context("no picture could be read")?)?).filter(|region| !region.is_whole()))
}

fn note_distinct_views(head: &Head) {
    let counts = head.training().pictures.iter().zip(head.distinct_views());
    let fewer: Vec<_> = head.classes().iter().zip(counts).filter(|(_, (pictures, views))| views < pictures).collect();
    if !fewer.is_empty() {
        note("Near copies were kept together in cross-validation. Distinct views:");
        let row =
            |(class, (pictures, views)): &(&Class, _)| [format!("  {}", class.label), format!("{views} of {pictures}")];
        table(1, fewer.iter().map(row)).into_iter().for_each(note);
    }
}
