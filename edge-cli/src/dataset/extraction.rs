//! Running a data set through the pipeline, and weeding out identical pictures.

use std::collections::HashMap;

use anyhow::Result;
use hdf_core::Readings;
use sha2::{Digest, Sha256};

use super::{Sample, Split};
use crate::inputs::ContentHash;
use crate::pipeline::Pipeline;
use crate::terminal::{self, count, note};

/// A sample that could be read.
pub struct Example<'a> {
    pub sample: &'a Sample,
    pub readings: Readings,
    hash: Option<ContentHash>,
}

/// Hands over each readable sample, names the others, and returns how many those are.
pub fn extract<'a>(samples: &'a [Sample], pipeline: Pipeline, mut receive: impl FnMut(Example<'a>)) -> Result<usize> {
    let inputs: Vec<_> = samples.iter().map(|sample| sample.input.clone()).collect();
    let skipped = pipeline.run(&inputs, |index, result| {
        match result {
            Ok(found) => receive(Example { sample: &samples[index], readings: found.readings, hash: found.hash }),
            Err(error) => terminal::error(format_args!("{}: {error:#}", inputs[index].name())),
        }
        Ok(())
    })?;
    if skipped > 0 {
        note(format_args!("Skipped {}", count(skipped, "unreadable picture")));
    }
    Ok(skipped)
}

/// Removes from the training split each picture that repeats another there, that is held out too,
/// or that is filed under two classes. Held-out splits stay whole, so their scores can be compared.
pub fn set_twins_aside(examples: &mut Vec<Example>) {
    let mut keep = vec![true; examples.len()];
    for twins in groups_of_twins(examples).into_iter().filter(|twins| twins.len() > 1) {
        let first = examples[twins[0]].sample;
        let others = || twins[1..].iter().map(|&at| examples[at].sample);
        for other in others().filter(|other| other.class != first.class) {
            let [first, other] = [first, other].map(|sample| format!("{} ({})", sample.input.name(), sample.class));
            note(format_args!("The same picture has two labels, so it is not trained on: {first} and {other}"));
        }
        let first_may_stay = others().all(|other| other.class == first.class && other.split == Split::Train);
        for &at in &twins {
            keep[at] = examples[at].sample.split != Split::Train || (at == twins[0] && first_may_stay);
        }
    }
    let dropped = keep.iter().filter(|kept| !**kept).count();
    if dropped > 0 {
        note(format_args!("Left {} out of training", count(dropped, "duplicate picture")));
    }
    let mut keep = keep.into_iter();
    examples.retain(|_| keep.next() == Some(true));
}

/// Twins have the same bytes, or the same readings and so the same pixels in another wrapping.
fn groups_of_twins(examples: &[Example]) -> Vec<Vec<usize>> {
    let mut group_of: HashMap<ContentHash, usize> = HashMap::new();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (at, example) in examples.iter().enumerate() {
        let seen = example.readings.0.values().next().map(|taps| Sha256::digest(taps.to_bytes()).into());
        let marks = [example.hash, seen].into_iter().flatten();
        let group = marks.clone().find_map(|mark| group_of.get(&mark).copied()).unwrap_or(groups.len());
        group_of.extend(marks.map(|mark| (mark, group)));
        groups.resize(groups.len().max(group + 1), Vec::new());
        groups[group].push(at);
    }
    groups
}
