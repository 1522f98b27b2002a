//! Weeding out identical pictures.

use std::collections::HashMap;

use super::{Sample, Split};
use crate::io::inputs::ContentHash;
use crate::io::terminal::{count, note};

/// Hashes of a picture's bytes and of what was seen in it. Twins share one or the other, since the
/// same pixels can come in another wrapping.
pub type Marks = [Option<ContentHash>; 2];

/// Leaves out of the training split each picture that repeats another there, that is held out too,
/// or that is filed under two classes. Held-out splits stay whole, so their scores can be compared.
pub fn to_keep(examples: &[(&Sample, Marks)]) -> Vec<bool> {
    let mut keep = vec![true; examples.len()];
    for twins in groups_of_twins(examples)
        .into_iter()
        .filter(|twins| twins.len() > 1)
    {
        let first = examples[twins[0]].0;
        let others = || twins[1..].iter().map(|&at| examples[at].0);
        for other in others().filter(|other| other.class != first.class) {
            let [first, other] =
                [first, other].map(|sample| format!("{} ({})", sample.input.name(), sample.class));
            note(format_args!(
                "The same picture has two labels, so it is not trained on: {first} and {other}"
            ));
        }
        let first_may_stay =
            others().all(|other| other.class == first.class && other.split == Split::Train);
        for &at in &twins {
            keep[at] = examples[at].0.split != Split::Train || (at == twins[0] && first_may_stay);
        }
    }
    let dropped = keep.iter().filter(|kept| !**kept).count();
    if dropped > 0 {
        note(format_args!(
            "Left {} out of training",
            count(dropped, "duplicate picture")
        ));
    }
    keep
}

fn groups_of_twins(examples: &[(&Sample, Marks)]) -> Vec<Vec<usize>> {
    let mut group_of: HashMap<ContentHash, usize> = HashMap::new();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (at, (_, marks)) in examples.iter().enumerate() {
        let marks = marks.iter().flatten().copied();
        let group = marks
            .clone()
            .find_map(|mark| group_of.get(&mark).copied())
            .unwrap_or(groups.len());
        group_of.extend(marks.map(|mark| (mark, group)));
        groups.resize(groups.len().max(group + 1), Vec::new());
        groups[group].push(at);
    }
    groups
}
