//! Dividing a data set into training and test pictures.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::published::Draw;
use crate::dataset::{Member, Sample, Split, class_sizes};

#[derive(Debug, Default, PartialEq)]
pub struct Division {
    pub train: Vec<Member>,
    pub test: Vec<Member>,
}

impl Draw {
    pub fn check(self, samples: &[&Sample]) -> Result<()> {
        let needed = self.train + self.test.unwrap_or(1);
        for (class, size) in class_sizes(samples.iter().copied()) {
            ensure!(
                size >= needed,
                "each class needs {needed} different pictures, but {class:?} has {size}; \
                 --train and --test change that"
            );
        }
        Ok(())
    }

    pub fn divide(self, samples: &[&Sample], rng: &mut fastrand::Rng) -> Division {
        let mut division = Division::default();
        for (class, mut members) in by_class(samples).enumerate() {
            rng.shuffle(&mut members);
            let mut members = members.into_iter().map(|at| (at, class));
            division.train.extend(members.by_ref().take(self.train));
            division
                .test
                .extend(members.take(self.test.unwrap_or(usize::MAX)));
        }
        division
    }
}

/// The division that the data set came with.
pub fn as_published(samples: &[&Sample]) -> Result<Division> {
    let mut division = Division::default();
    for (class, members) in by_class(samples).enumerate() {
        let (train, test): (Vec<_>, Vec<_>) = members
            .iter()
            .map(|&at| (at, class))
            .partition(|&(at, _)| samples[at].split == Split::Train);
        ensure!(
            !train.is_empty(),
            "{:?} has no training pictures",
            samples[members[0]].class
        );
        division.train.extend(train);
        division.test.extend(test);
    }
    ensure!(
        !division.test.is_empty(),
        "there are no test pictures; put TrainImages.txt and TestImages.txt beside the \
         Images folder"
    );
    Ok(division)
}

fn by_class(samples: &[&Sample]) -> impl Iterator<Item = Vec<usize>> {
    let mut members: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (at, sample) in samples.iter().enumerate() {
        members.entry(&sample.class).or_default().push(at);
    }
    members.into_values()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::inputs::Input;

    #[test]
    fn a_draw_takes_the_stated_numbers_without_overlap_and_follows_its_seed() {
        let sample = |at: usize| Sample {
            input: Input::file("x".into()),
            region: None,
            class: (at % 3).to_string(),
            split: Split::Train,
        };
        let samples: Vec<_> = (0..420).map(sample).collect();
        let samples: Vec<_> = samples.iter().collect();
        for (test, tested) in [(Some(60), 60), (None, 70)] {
            let divide = |seed| {
                Draw { train: 70, test }.divide(&samples, &mut fastrand::Rng::with_seed(seed))
            };
            let division = divide(1);
            for class in 0..3 {
                let size = |part: &[(usize, usize)]| {
                    part.iter()
                        .filter(|&&(at, of)| of == class && at % 3 == class)
                        .count()
                };
                assert_eq!((size(&division.train), size(&division.test)), (70, tested));
            }
            assert!(
                division
                    .test
                    .iter()
                    .all(|member| !division.train.contains(member))
            );
            assert!(division == divide(1) && division != divide(2));
        }
    }
}
