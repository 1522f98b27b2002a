//! Work on many pictures that needs no engine.

use anyhow::Result;
use hdf_core::weight_free::Canvas;
use rayon::prelude::*;

use super::pipeline::MOST_DECODERS;
use crate::io::inputs::Input;
use crate::io::terminal;

pub fn canvas(input: &Input) -> Result<Canvas> {
    Ok(Canvas::of(&*input.picture()?))
}

/// Hands each input's index and result to `receive`, in order, and returns how many inputs failed.
pub fn run<T: Send>(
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
