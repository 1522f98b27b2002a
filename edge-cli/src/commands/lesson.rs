//! From labelled pictures to a head and its score, for `train` and `label`.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hdf_core::Head;
use hdf_core::head::Class;
use hdf_core::training::{Learner, SMALLEST_CLASS};

use crate::dataset::{self, Basis, Corpus, Member, Sample, Split, report_unknown_classes};
use crate::io::terminal::{count, note};
use crate::report::Assessment;
use crate::runtime::Runtime;
use crate::store::{HeadSource, is_damage};

/// The head that is about to be replaced, whose region, names and note the new one keeps.
///
/// One that is whole but cannot be read, such as a later release's, is an error unless the user has agreed to lose those.
pub fn previous_head(path: &Path, may_lose_it: bool) -> Result<Option<Head>> {
    if !path.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(None);
    }
    match HeadSource::File(path.to_owned()).open() {
        Err(error) if may_lose_it || is_damage(&error) => {
            note(format_args!("Nothing is kept of the previous head: {error:#}"));
            Ok(None)
        }
        opened => opened
            .map(Some)
            .context("the previous head's region, names and note cannot be kept; to do without them, remove it"),
    }
}

pub struct Lesson<'a> {
    /// All with one region.
    samples: &'a [Sample],
    /// The training split's classes, in order.
    pub keys: Vec<&'a str>,
}

pub struct Learned<'a> {
    pub head: Head,
    pub trained: usize,
    pub skipped: usize,
    /// The held-out split, or with none the training pictures, each by the fold that held it out.
    pub scored: Vec<(&'a Sample, Vec<f32>)>,
    pub split: Option<Split>,
}

impl<'a> Lesson<'a> {
    /// Refuses too few pictures before the long work.
    pub fn new(samples: &'a [Sample]) -> Result<Self> {
        let (to_train, held_out): (Vec<_>, Vec<_>) = samples.iter().partition(|sample| sample.split == Split::Train);
        let keys: Vec<&str> = dataset::class_sizes(to_train.iter().copied()).into_keys().collect();
        check_sizes(&keys, to_train, "")?;
        report_unknown_classes(held_out, |class| keys.contains(&class));
        Ok(Self { samples, keys })
    }

    /// A class has the name that `names` gives it, or else the one that it had in the previous head, or else its folder's.
    pub fn name_classes(&self, names: &HashMap<String, String>, previous: Option<&Head>) -> Result<Vec<Class>> {
        let named_before = previous.into_iter().flat_map(Head::classes).filter(|class| class.label != class.key);
        let named_before: HashMap<_, _> = named_before.map(|class| (class.key.as_str(), &class.label)).collect();
        let mut taken = HashSet::new();
        let mut classes = Vec::new();
        for &key in &self.keys {
            let name = names.get(key).or(named_before.get(key).copied());
            let label = name.cloned().unwrap_or_else(|| dataset::unescaped(key));
            ensure!(
                taken.insert(label.clone()),
                "two classes are named {label:?}; rename one, or merge their pictures"
            );
            classes.push(Class { key: key.to_owned(), label });
        }
        Ok(classes)
    }

    /// `classes` follow [`Self::keys`].
    pub fn learn(
        &self,
        (basis, learner): (Basis, Learner),
        classes: Vec<Class>,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<Learned<'a>> {
        let (corpus, keys) = (Corpus::read(self.samples, basis, runtime)?, &self.keys);
        let members = |split| -> Vec<Member> {
            let chosen = corpus.samples.iter().enumerate().filter(|(_, sample)| Some(sample.split) == split);
            chosen.filter_map(|(at, sample)| Some((at, keys.binary_search(&sample.class.as_str()).ok()?))).collect()
        };
        let trained = members(Some(Split::Train));
        let trained_samples = trained.iter().map(|&(at, _)| corpus.samples[at]);
        check_sizes(keys, trained_samples.clone(), " that can be read and are not duplicates")?;
        let (head, cross_validated) = corpus.train(&corpus.basis, learner, &trained, classes, seed)?;
        let head = head.with_region(self.samples[0].input.region);

        let (mut split, mut scored) = (dataset::held_out_split(self.samples), Vec::new());
        corpus.describe(head.method(), &members(split), |(at, _), features| {
            scored.push((corpus.samples[at], head.predict(&features)?.scores().to_vec()));
            Ok(())
        })?;
        if scored.is_empty() {
            (split, scored) = (None, trained_samples.zip(cross_validated).collect());
        }
        Ok(Learned { head, trained: trained.len(), skipped: corpus.skipped, scored, split })
    }
}

impl Learned<'_> {
    pub fn assessment(&self) -> Assessment<'_> {
        let mut assessment = Assessment::new(&self.head, self.split.map_or("cross-validation", Split::name));
        self.scored.iter().for_each(|(sample, scores)| assessment.record(&sample.input, &sample.class, scores));
        assessment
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
