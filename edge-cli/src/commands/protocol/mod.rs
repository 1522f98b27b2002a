mod published;
mod splits;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use hdf_core::{Aggregation, Evaluation, Parts, Preset, Recipe, SMALLEST_CLASS, Tap};
use serde::Serialize;
use serde_json::json;

use self::published::{Draw, Name, Published};
use self::splits::Division;
use super::Outcome;
use crate::dataset::{self, Example, Sample, Split};
use crate::home::Home;
use crate::options::{Global, RecipeOptions, Usage};
use crate::pipeline::Pipeline;
use crate::terminal::{self, count, note, percent, print, print_json, table};

const PAPER_SPLITS: usize = 10;

#[derive(Args)]
pub struct Protocol {
    name: Name,
    /// The data set, as it was published
    dir: PathBuf,
    /// Also score each stream alone and each aggregation, at pool5: the paper's Tables II and III
    #[arg(long)]
    ablate: bool,
    /// Random splits to average [default: 10]
    #[arg(long, value_name = "N", value_parser = at_least(1))]
    splits: Option<usize>,
    /// Training pictures a class, in place of the paper's number
    #[arg(long, value_name = "N", value_parser = at_least(SMALLEST_CLASS))]
    train: Option<usize>,
    /// Test pictures a class, in place of the paper's number
    #[arg(long, value_name = "N", value_parser = at_least(1))]
    test: Option<usize>,
    /// Decides the splits and the folds
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    recipe: RecipeOptions,
}

fn at_least(least: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least as u64..=100_000)
}

/// A recipe to score, and the paper's nearest figure in per cent.
struct Variant {
    name: String,
    recipe: Recipe,
    paper: f64,
}

/// Shares from 0 to 1.
#[derive(Serialize)]
struct Score {
    name: String,
    mean: f64,
    /// The sample standard deviation, given several splits.
    deviation: Option<f64>,
    paper: f64,
    accuracies: Vec<f64>,
}

impl Protocol {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let published = self.name.published();
        let draw =
            published.draw.map(|draw| Draw { train: self.train.unwrap_or(draw.train), test: self.test.or(draw.test) });
        if draw.is_none() && self.splits.or(self.train).or(self.test).is_some() {
            bail!(Usage("this data set has one fixed split; leave out --splits, --train and --test"));
        }
        let mut samples = dataset::open_folder(&dataset::unwrap_single_folders(&self.dir)?)?;
        if draw.is_some() {
            samples.iter_mut().for_each(|sample| sample.split = Split::Train);
        }
        dataset::announce(&samples);
        let classes = dataset::class_sizes(&samples).len();
        if classes != published.classes {
            note(format_args!(
                "{} has {} classes, so these results will not compare with the paper's",
                published.title, published.classes
            ));
        }
        // Any fault in the layout shows before the long work.
        self.divide(draw, &samples.iter().collect::<Vec<_>>())?;

        let home = Home::locate()?;
        let (kinds, backbones) = home.chosen_backbones(global)?;
        let recipe = self.recipe.recipe(Preset::Paper, &kinds);
        let pipeline = Pipeline::new(&recipe, backbones, &home, global)?;
        let mut examples = Vec::new();
        let skipped = dataset::extract(&samples, pipeline, |example| examples.push(example))?;
        dataset::set_twins_aside(&mut examples);
        let divisions = self.divide(draw, &examples.iter().map(|example| example.sample).collect::<Vec<_>>())?;

        let variants = self.variants(&recipe, &published);
        let bar = terminal::progress("Fitting", variants.len() * divisions.len() * hdf_core::FIT_STEPS);
        let score = |variant| self.score(variant, &examples, &divisions, || bar.inc(1));
        let scores = variants.into_iter().map(score).collect::<Result<Vec<_>>>()?;
        drop(bar);
        show(&published, &recipe, &divisions, &scores, global)?;
        Ok(Outcome::unless(skipped > 0))
    }

    fn divide(&self, draw: Option<Draw>, samples: &[&Sample]) -> Result<Vec<Division>> {
        let Some(draw) = draw else { return Ok(vec![splits::as_published(samples)?]) };
        draw.check(samples)?;
        let mut rng = fastrand::Rng::with_seed(self.seed);
        Ok((0..self.splits.unwrap_or(PAPER_SPLITS)).map(|_| draw.divide(samples, &mut rng)).collect())
    }

    fn variants(&self, recipe: &Recipe, published: &Published) -> Vec<Variant> {
        let mut variants =
            vec![Variant { name: "HDF".to_owned(), recipe: recipe.clone(), paper: published.aggregations[3] }];
        if !self.ablate {
            return variants;
        }
        let pool5 = Recipe { taps: vec![Tap::Pool5], ..recipe.clone() };
        for &stream in &recipe.streams {
            let parts = if stream.is_whole() { Parts::None } else { recipe.parts };
            let recipe = Recipe { streams: vec![stream], parts, ..pool5.clone() };
            variants.push(Variant { name: stream.to_string(), recipe, paper: published.streams[stream as usize] });
        }
        if recipe.streams.len() > 1 {
            let aggregations = [Aggregation::Max, Aggregation::Mean, Aggregation::Min, Aggregation::Concat];
            for (aggregation, paper) in aggregations.into_iter().zip(published.aggregations) {
                variants.push(Variant {
                    name: format!("{aggregation:?}"),
                    recipe: Recipe { aggregation, ..pool5.clone() },
                    paper,
                });
            }
        }
        variants
    }

    fn score(&self, variant: Variant, examples: &[Example], divisions: &[Division], step: impl Fn()) -> Result<Score> {
        let features: Vec<_> = examples.iter().map(|example| example.readings.features(&variant.recipe)).collect();
        let accuracy = |division: &Division| {
            let training = division.train.iter().map(|&(at, class)| (features[at].clone(), class)).collect();
            let classifier = hdf_core::fit(&training, self.seed, &step)?.classifier;
            let mut tally = Evaluation::new(classifier.bias.len());
            for &(at, class) in &division.test {
                tally.record(class, &classifier.scores(&features[at]));
            }
            Ok(tally.accuracy())
        };
        let accuracies = divisions.iter().map(accuracy).collect::<Result<Vec<f64>>>()?;
        let splits = accuracies.len() as f64;
        let mean = accuracies.iter().sum::<f64>() / splits;
        let squares: f64 = accuracies.iter().map(|accuracy| (accuracy - mean).powi(2)).sum();
        let deviation = (splits > 1.0).then(|| (squares / (splits - 1.0)).sqrt());
        Ok(Score { name: variant.name, mean, deviation, paper: (variant.paper * 10.0).round() / 1000.0, accuracies })
    }
}

fn show(
    published: &Published,
    recipe: &Recipe,
    divisions: &[Division],
    scores: &[Score],
    global: &Global,
) -> Result<()> {
    let (train, test) = (divisions[0].train.len(), divisions[0].test.len());
    if global.json {
        return print_json(&json!({
            "protocol": published.title,
            "recipe": recipe.to_string(),
            "splits": divisions.len(),
            "train": train,
            "test": test,
            "results": scores,
        }));
    }
    let heading = ["Features", "Accuracy", "Deviation", "Paper"].map(String::from);
    let row = |score: &Score| {
        let deviation = score.deviation.map_or("-".to_owned(), |deviation| format!("{:.1}", 100.0 * deviation));
        [score.name.clone(), percent(score.mean), deviation, percent(score.paper)]
    };
    print(format_args!(
        "{}: {} of {train} training and {test} test pictures",
        published.title,
        count(divisions.len(), "split")
    ))?;
    print(format_args!("{recipe}\n\n{}\n", table(1, [heading].into_iter().chain(scores.iter().map(row))).join("\n")))?;
    print("The paper uses 20 parts and pool5, and joins all four streams.")
}
