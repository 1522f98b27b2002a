use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use hdf_core::head::Class;
use hdf_core::training::SMALLEST_CLASS;
use serde_json::json;

use super::data::DatasetOptions;
use super::options::{Global, Replacing};
use super::plan::{AnyPreset, PlanOptions};
use crate::dataset::{self, Corpus, Member, Sample, Split, report_unknown_classes};
use crate::io::Usage;
use crate::io::output::{Kind, Output};
use crate::io::terminal::{count, note, plain, print, print_json, text_of};
use crate::report::{self, Assessment};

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
    /// A CSV that gives classes more readable names: class, name
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
    /// Text to keep in the head, such as a credit for the data
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Decides the cross-validation folds, and what a weight-free preset learns from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The method
    #[arg(long, value_enum, default_value_t = AnyPreset::Balanced)]
    preset: AnyPreset,
    #[command(flatten)]
    plan: PlanOptions,
}

impl Train {
    pub fn run(self, global: &Global) -> Result<()> {
        let plan = self.plan.plans(&[self.preset])?.remove(0);
        let samples = self.data.open(&|_| false)?;
        let output = |path: &Path| Output::new(path)?.sparing(self.data.files(&samples).chain(self.names.as_deref()));
        let (head_file, report_file) = (output(&self.output)?, self.report.as_deref().map(output).transpose()?);
        if report_file.as_ref().map(Output::path) == Some(head_file.path()) {
            bail!(Usage("the head and the report need different names"));
        }
        let head_file = head_file.of(Kind::Head, self.replacing.force)?;
        let report_file = report_file.map(|file| file.of(Kind::Report, self.replacing.force)).transpose()?;
        dataset::announce(&samples);
        let (to_train, held_out): (Vec<_>, Vec<_>) = samples.iter().partition(|sample| sample.split == Split::Train);
        let keys: Vec<&str> = dataset::class_sizes(to_train.iter().copied()).into_keys().collect();
        check_sizes(&keys, to_train, "")?;
        let classes = self.name_classes(&keys)?;
        report_unknown_classes(held_out, |class| keys.contains(&class));

        let runtime = global.runtime()?;
        let corpus = Corpus::read(&samples, self.plan.basis(&plan, global, &runtime.home)?, &runtime)?;
        let members = |split| -> Vec<Member> {
            let chosen = corpus.samples.iter().enumerate().filter(|(_, sample)| Some(sample.split) == split);
            chosen.filter_map(|(at, sample)| Some((at, keys.binary_search(&sample.class.as_str()).ok()?))).collect()
        };
        let (trained, skipped) = (members(Some(Split::Train)), corpus.skipped);
        check_sizes(
            &keys,
            trained.iter().map(|&(at, _)| corpus.samples[at]),
            " that can be read and are not duplicates",
        )?;
        let (head, cross_validated) = corpus.train(&corpus.basis, plan.learner, &trained, classes, self.seed)?;
        let head = head.with_note(self.note.unwrap_or_default());

        let split = dataset::held_out_split(&samples);
        let mut assessment = Assessment::new(&head, split.map_or("cross-validation", Split::name));
        corpus.describe(head.method(), &members(split), |(at, _), features| {
            assessment.record(&corpus.samples[at].input, &corpus.samples[at].class, head.predict(&features)?.scores());
            Ok(())
        })?;
        if assessment.verdicts.is_empty() {
            assessment.basis = "cross-validation";
            for (&(at, _), scores) in trained.iter().zip(&cross_validated) {
                assessment.record(&corpus.samples[at].input, &corpus.samples[at].class, scores);
            }
        }
        // The head goes last, so that a failure leaves the previous one in place.
        if let Some(report_file) = report_file {
            report_file.write(report::render(&assessment)?.as_bytes())?;
        }
        head_file.write(&head.to_bytes())?;
        super::info::disclosure(&head).into_iter().for_each(note);

        let (path, setting, value) = (text_of(&self.output), plan.learner.setting(), head.training().chosen.c);
        if global.json {
            let mut summary = assessment.to_json();
            summary["training"] =
                json!({ "head": path, "images": trained.len(), "skipped": skipped, "scored_on": assessment.basis });
            summary["training"][setting.to_lowercase()] = value.into();
            print_json(&summary)?;
        } else {
            let learned = format!("{} from {}", count(keys.len(), "class"), count(trained.len(), "picture"));
            print(format_args!("Wrote {}: {learned}, {setting} = {value}\n{}", plain(&path), assessment.headline()))?;
        }
        Ok(())
    }

    fn name_classes(&self, keys: &[&str]) -> Result<Vec<Class>> {
        let names = match (&self.names, &self.data.list) {
            (Some(names), _) => dataset::read_names(names, keys)?,
            (None, Some(list)) if let Some((file, names)) = dataset::category_names(list, keys) => {
                note(format_args!("Naming the classes from {}", text_of(file)));
                names
            }
            _ => HashMap::new(),
        };
        let mut taken = HashSet::new();
        let class = |&key: &&str| {
            let label = names.get(key).map_or(key, String::as_str).to_owned();
            ensure!(
                taken.insert(label.clone()),
                "two classes are named {label:?}; rename one, or merge their pictures"
            );
            Ok(Class { key: key.to_owned(), label })
        };
        keys.iter().map(class).collect()
    }
}

fn check_sizes<'a>(classes: &[&str], samples: impl IntoIterator<Item = &'a Sample>, which: &str) -> Result<()> {
    let found = count(classes.len(), "class");
    ensure!(
        classes.len() >= 2,
        "training needs at least two classes and found {found}; give each a folder or label of its own"
    );
    let sizes = dataset::class_sizes(samples);
    let size = |class: &&str| sizes.get(class).copied().unwrap_or(0);
    let small: Vec<_> = classes
        .iter()
        .filter(|class| size(class) < SMALLEST_CLASS)
        .map(|class| format!("{class:?} has {}", size(class)))
        .collect();
    ensure!(
        small.is_empty(),
        "to be validated, a class needs at least {SMALLEST_CLASS} pictures{which}, but {}; add pictures (20 or more work well), or remove the class",
        small[..small.len().min(10)].join(", ")
    );
    Ok(())
}
