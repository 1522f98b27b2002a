//! The table of results, for people and for scripts.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::published::Published;
use crate::commands::options::Global;
use crate::io::terminal::{count, percent, print, print_json, table};

/// One row. Accuracies run from 0 to 1.
#[derive(Serialize)]
pub struct Score {
    pub name: String,
    pub recipe: String,
    pub mean: f64,
    /// The sample standard deviation, given several splits.
    pub deviation: Option<f64>,
    pub paper: Option<f64>,
    pub accuracies: Vec<f64>,
    /// From decoded pixels to scores. Ablations are not timed.
    pub image_ms: Option<f64>,
    pub head_bytes: usize,
}

pub fn mean_and_deviation(accuracies: &[f64]) -> (f64, Option<f64>) {
    let splits = accuracies.len() as f64;
    let mean = accuracies.iter().sum::<f64>() / splits;
    let squares: f64 = accuracies
        .iter()
        .map(|accuracy| (accuracy - mean).powi(2))
        .sum();
    (
        mean,
        (splits > 1.0).then(|| (squares / (splits - 1.0)).sqrt()),
    )
}

pub fn show(
    published: &Published,
    [train, test]: [usize; 2],
    scores: &[Score],
    global: &Global,
) -> Result<()> {
    let splits = scores[0].accuracies.len();
    if global.json {
        return print_json(&json!({
            "protocol": published.title,
            "recipe": scores[0].recipe,
            "splits": splits,
            "train": train,
            "test": test,
            "results": scores,
        }));
    }
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
    let heading = [
        "Features",
        "Accuracy",
        "Deviation",
        "Paper",
        "A picture",
        "Head",
    ]
    .map(String::from);
    let row = |score: &Score| {
        [
            score.name.clone(),
            percent(score.mean),
            or_dash(
                score
                    .deviation
                    .map(|deviation| format!("{:.1}", 100.0 * deviation)),
            ),
            or_dash(score.paper.map(percent)),
            or_dash(score.image_ms.map(|ms| format!("{ms:.0} ms"))),
            format!("{:.2} MB", score.head_bytes as f64 / 1e6),
        ]
    };
    print(format_args!(
        "{}: {} of {train} training and {test} test pictures",
        published.title,
        count(splits, "split")
    ))?;
    for score in scores.iter().filter(|score| score.image_ms.is_some()) {
        print(&score.recipe)?;
    }
    print(format_args!(
        "\n{}",
        table(1, [heading].into_iter().chain(scores.iter().map(row))).join("\n")
    ))?;
    if published.classes_count_alike {
        print("\nAccuracy is the mean over the classes.")?;
    }
    if scores.iter().any(|score| score.paper.is_some()) {
        print("\nThe paper uses 20 parts and pool5, and joins all four streams.")?;
    }
    Ok(())
}
