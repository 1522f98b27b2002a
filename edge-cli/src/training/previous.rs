//! The head that training is about to replace.

use std::path::Path;

use anyhow::{Context, Result};
use hdf_core::Head;

use crate::dataset::Sample;
use crate::io::terminal::note;
use crate::runtime::{Reader, Runtime};
use crate::store::{HeadSource, is_damage};

/// The head that is about to be replaced, whose region, names and note the new one keeps.
///
/// One that is whole but cannot be read, such as a later release's, is an error unless the user has
/// agreed to lose those.
pub fn previous_head(path: &Path, may_lose_it: bool) -> Result<Option<Head>> {
    if !path.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(None);
    }
    match HeadSource::File(path.to_owned()).open() {
        Err(error) if may_lose_it || is_damage(&error) => {
            note(format_args!(
                "Nothing is kept of the previous head: {error:#}"
            ));
            Ok(None)
        }
        opened => opened.map(Some).context(
            "the previous head's region, names and note cannot be kept; to do without \
             them, remove it",
        ),
    }
}

/// That head's accuracy on some pictures, if it can be run and knows all their classes.
pub fn accuracy_of_previous(
    previous: &Head,
    samples: &[&Sample],
    runtime: &Runtime,
) -> Option<f64> {
    let truths: Vec<_> = samples
        .iter()
        .map(|sample| previous.class_named(&sample.class))
        .collect::<Option<_>>()?;
    let inputs = samples
        .iter()
        .map(|sample| (&sample.input, sample.region.or(previous.region())));
    let worker = runtime.worker();
    let reader = Reader::new(&worker, previous.method()).ok()?;
    let mut right = 0;
    let outcome = reader.read_all(inputs, |index, reading| {
        let prediction = reading?.findings.predict(previous)?;
        right += usize::from(prediction.class() == truths[index]);
        Ok(())
    });
    outcome.ok()?;
    Some(right as f64 / samples.len() as f64)
}
