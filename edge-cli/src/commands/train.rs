use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use hdf_core::{Backbone, Class, Examples, Head, Preset, SMALLEST_CLASS};
use serde_json::json;

use super::Outcome;
use crate::assessment::{Assessment, report_unknown_classes};
use crate::dataset::{self, DatasetOptions, Sample, Split};
use crate::files::Output;
use crate::home::Home;
use crate::options::{Global, RecipeOptions, Usage};
use crate::pipeline::Pipeline;
use crate::report;
use crate::terminal::{self, count, plain, print, print_json, text_of};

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
    /// A CSV that gives classes more readable names: class, name
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
    /// Text to keep in the head, such as a credit for the data
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Decides the cross-validation folds
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    recipe: RecipeOptions,
}

impl Train {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        if self.report.as_ref() == Some(&self.output) {
            bail!(Usage("the head and the report need different names"));
        }
        let samples = self.data.open()?;
        let output = |path: &Path| Output::new(path)?.sparing(self.data.files(&samples).chain(self.names.as_deref()));
        let (head_file, report_file) = (output(&self.output)?, self.report.as_deref().map(output).transpose()?);
        dataset::announce(&samples);
        let (to_train, held_out): (Vec<_>, Vec<_>) = samples.iter().partition(|sample| sample.split == Split::Train);
        let keys: Vec<&str> = dataset::class_sizes(to_train.iter().copied()).into_keys().collect();
        check_sizes(&keys, to_train, "")?;
        let classes = self.name_classes(&keys)?;
        let unknown = report_unknown_classes(held_out, |class| keys.contains(&class));

        let home = Home::locate()?;
        let (kinds, backbones) = home.chosen_backbones(global)?;
        let (recipe, ids) =
            (self.recipe.recipe(Preset::Balanced, &kinds), backbones.iter().map(Backbone::id).collect());
        let pipeline = Pipeline::new(&recipe, backbones, &home, global)?;
        let mut found = Vec::new();
        let skipped = dataset::extract(&samples, pipeline, |example| found.push(example))?;
        dataset::set_twins_aside(&mut found);
        let found = found.into_iter().map(|example| (example.sample, example.readings.features(&recipe)));
        let (trained, held_out): (Vec<_>, Vec<_>) = found.partition(|(sample, _)| sample.split == Split::Train);
        let (trained, features): (Vec<_>, Vec<_>) = trained.into_iter().unzip();
        check_sizes(&keys, trained.iter().copied(), " that can be read and are not duplicates")?;

        let class_of = |sample: &&Sample| keys.partition_point(|key| *key < sample.class.as_str());
        let examples = Examples { features, classes: trained.iter().map(class_of).collect() };
        let bar = terminal::progress("Fitting", hdf_core::FIT_STEPS);
        let fit = hdf_core::fit(&examples, self.seed, || bar.inc(1))?;
        drop(bar);
        let note = self.note.unwrap_or_default();
        let head = Head { recipe, backbones: ids, classes, classifier: fit.classifier, training: fit.training, note };

        let split = dataset::held_out_split(&samples);
        let mut assessment = Assessment::new(&head, split.map_or("cross-validation", Split::name));
        for (sample, features) in held_out.iter().filter(|(sample, _)| Some(sample.split) == split) {
            assessment.record(sample, &head.classifier.scores(features));
        }
        if assessment.verdicts.is_empty() {
            assessment.basis = "cross-validation";
            trained.iter().zip(&fit.held_out).for_each(|(sample, scores)| assessment.record(sample, scores));
        }
        // The head goes last, so that a failure leaves the previous one in place.
        if let Some(report_file) = report_file {
            report_file.write(report::render(&assessment)?.as_bytes())?;
        }
        head_file.write(&head.to_bytes())?;

        let (path, c) = (text_of(&self.output), head.training.chosen.c);
        if global.json {
            let mut summary = assessment.to_json();
            summary["training"] = json!({ "head": path, "images": trained.len(), "skipped": skipped, "c": c, "scored_on": assessment.basis });
            print_json(&summary)?;
        } else {
            let learned = format!("{} from {}", count(keys.len(), "class"), count(trained.len(), "picture"));
            print(format_args!("Wrote {}: {learned}, C = {c}\n{}", plain(&path), assessment.headline()))?;
        }
        Ok(Outcome::unless(skipped > 0 || unknown))
    }

    fn name_classes(&self, keys: &[&str]) -> Result<Vec<Class>> {
        let names = self.names.as_ref().map(|list| dataset::read_names(list, keys)).transpose()?.unwrap_or_default();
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
