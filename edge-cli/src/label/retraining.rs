//! Training a folder's head on its labelled frames.

use std::path::Path;

use anyhow::{Result, ensure};
use hdf_core::picture::Region;
use serde_json::{Value, json};

use super::album::Frame;
use crate::dataset::{Sample, Split, class_name};
use crate::io::output::{Kind, Output};
use crate::io::terminal::{note, text_of};
use crate::runtime::Runtime;
use crate::store::{COLLECTION_HEAD, HeadSource};
use crate::training::{Choices, Learned, Lesson, disclosure, previous_head};

const SUSPECTS_SHOWN: usize = 12;

/// Trains with the recipe of the head that is replaced, or else of `places100-fast`. Gives what the page shows of it.
pub fn retrain(folder: &Path, frames: &[Frame], region: Option<Region>, runtime: &Runtime) -> Result<Value> {
    let path = folder.join(COLLECTION_HEAD);
    ensure!(!path.is_symlink(), "{} is a link, which may lead out of the folder", text_of(&path));
    let head_file = Output::new(&path)?.of(Kind::Head, false)?;
    let previous = previous_head(&path, false)?;
    let fast = HeadSource::FAST.open()?;
    let template = previous.as_ref().unwrap_or(&fast);

    let mut samples = Vec::new();
    for frame in frames {
        if let Some(label) = &frame.label {
            samples.push(Sample { input: frame.input(), class: class_name(label), split: Split::Train });
        }
    }
    let choices = Choices { region, ..Choices::like(template, previous.as_ref()) };
    let learned = Lesson::new(&samples)?.learn(choices, runtime)?;
    head_file.write(&learned.head.to_bytes())?;
    if let Some(disclosure) = disclosure(&learned.head) {
        note(disclosure);
    }
    Ok(describe(&learned, folder))
}

fn describe(learned: &Learned, folder: &Path) -> Value {
    let assessment = learned.assessment();
    let classes = learned.head.classes();
    let mut suspects = Vec::new();
    for verdict in assessment.mistakes(SUSPECTS_SHOWN) {
        let path = &verdict.input.path;
        // The page knows scenes by their folders, which are their keys.
        suspects.push(json!({
            "name": text_of(path.strip_prefix(folder).unwrap_or(path)),
            "label": classes[verdict.truth].key,
            "takenFor": classes[verdict.taken_for].key,
        }));
    }
    let labels = classes.iter().map(|class| &class.label);
    let views: Vec<_> = labels.zip(learned.head.distinct_views()).collect();
    json!({
        "head": text_of(folder.join(COLLECTION_HEAD)),
        "headline": assessment.headline(),
        "views": views,
        "cautions": learned.head.cautions(),
        "suspects": suspects,
    })
}
