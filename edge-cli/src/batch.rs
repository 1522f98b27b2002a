//! A head's features for many pictures, whichever method it has.

use anyhow::Result;
use hdf_core::weight_free::Canvas;
use hdf_core::{Deep, Method};
use rayon::prelude::*;

use crate::inputs::Input;
use crate::pipeline::{MOST_DECODERS, Pipeline};
use crate::terminal;

/// Hands each input's index and features to `receive`, in order, and returns how many inputs failed.
pub fn features<'a>(
    method: &'a Method,
    inputs: &[Input],
    pipeline: impl FnOnce(&'a Deep) -> Result<Pipeline<'a>>,
    mut receive: impl FnMut(usize, Result<Vec<f32>>) -> Result<()>,
) -> Result<usize> {
    match method {
        Method::Deep(deep) => pipeline(deep)?
            .run(inputs, |index, found| receive(index, found.map(|found| found.readings.features(&deep.recipe)))),
        Method::WeightFree(encoder) => in_parallel(inputs, |input| Ok(encoder.encode(&canvas(input)?)), receive),
    }
}

pub fn canvas(input: &Input) -> Result<Canvas> {
    Ok(Canvas::of(&input.picture()?))
}

/// As [`Pipeline::run`], for work that needs no engine.
pub fn in_parallel<T: Send>(
    inputs: &[Input],
    work: impl Fn(&Input) -> Result<T> + Sync,
    mut receive: impl FnMut(usize, Result<T>) -> Result<()>,
) -> Result<usize> {
    const FOR_EACH_THREAD: usize = 16;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().min(MOST_DECODERS)).build()?;
    let bar = terminal::progress("Reading pictures", inputs.len());
    let chunks = inputs.chunks(FOR_EACH_THREAD * pool.current_num_threads());
    let mut failed = 0;
    for (index, result) in
        chunks.flat_map(|chunk| pool.install(|| chunk.par_iter().map(&work).collect::<Vec<_>>())).enumerate()
    {
        failed += usize::from(result.is_err());
        receive(index, result)?;
        bar.inc(1);
    }
    Ok(failed)
}
