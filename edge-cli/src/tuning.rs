//! Choosing a GPU's kernel by timing each on it, once, and keeping the choice in `EDGE_CLI_HOME`.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hdf_core::{Backbone, CpuEngine, Engine, Error, Gpu, Kernel, Picture, Readout, Recipe, Tap, Taps, View, ViewGroup};
use sha2::{Digest, Sha256};

use crate::files::{self, Output};
use crate::home::Home;
use crate::terminal::note;

const FORCED: &str = "EDGE_CLI_GPU_KERNEL";
const RUNS: usize = 3;
/// A sound kernel is within 0.01 of the CPU engine, and a miscompiled one is nowhere near.
const MOST_ERROR: f32 = 0.03;

pub fn kernel_for(gpu: &Gpu, backbone: &Backbone) -> Result<Kernel> {
    if let Some(name) = std::env::var(FORCED).ok().filter(|name| !name.is_empty()) {
        let offered: Vec<_> = gpu.kernels().iter().map(Kernel::to_string).collect();
        return named(gpu, &name).with_context(|| format!("{FORCED} must be one of {}", offered.join(", ")));
    }
    if let Some(kernel) = remembered(gpu) {
        return Ok(kernel);
    }
    let kernel = fastest(gpu, backbone)?;
    let path = record_path(gpu)?;
    let keep = files::create_folder(files::folder_of(&path))
        .and_then(|()| Output::new(&path)?.write(kernel.to_string().as_bytes()));
    if let Err(error) = keep {
        note(format_args!("The kernels will be timed again next time: {error:#}"));
    }
    Ok(kernel)
}

pub fn remembered(gpu: &Gpu) -> Option<Kernel> {
    named(gpu, &fs::read_to_string(record_path(gpu).ok()?).ok()?)
}

fn named(gpu: &Gpu, name: &str) -> Option<Kernel> {
    gpu.kernels().into_iter().find(|kernel| kernel.to_string() == name.trim())
}

/// Another device, driver or set of kernels has a record of its own.
fn record_path(gpu: &Gpu) -> Result<std::path::PathBuf> {
    let key =
        Sha256::digest(format!("{} {:?}", gpu.name(), gpu.kernels().iter().map(Kernel::to_string).collect::<Vec<_>>()));
    Ok(Home::locate()?.folder().join("gpu-kernels").join(&hex::encode(key)[..16]))
}

fn fastest(gpu: &Gpu, backbone: &Backbone) -> Result<Kernel> {
    note(format_args!("Timing the kernels on {}; this happens once", gpu.name()));
    // A software adapter would take minutes at the usual side.
    let side = if gpu.is_software() { *Recipe::SIDES.start() } else { Recipe::DEFAULT_SIDE };
    let mut noise = vec![0; 24 * 24 * 3];
    fastrand::Rng::with_seed(0).fill(&mut noise);
    let views = View::cut(&Picture::from_rgb(24, 24, noise).expect("sized just above"), &[ViewGroup::Quadrants], side);
    let views: Vec<_> = views.values().flatten().collect();
    let expected = CpuEngine::new(backbone).run(&views, Readout::Averages)?;

    let mut best: Option<(Kernel, Box<dyn Engine>)> = None;
    for kernel in gpu.kernels() {
        let attempt = checked(gpu.engine(backbone, kernel), &views, &expected).and_then(|mut engine| {
            Ok((race(&mut *engine, best.as_mut().map(|(_, leader)| &mut **leader), &views)?, engine))
        });
        match attempt {
            Ok(((time, has_won), engine)) => {
                note(format_args!(
                    "  {kernel}: {:.2} ms a pass at {side}x{side}",
                    time.as_secs_f64() * 1e3 / views.len() as f64
                ));
                if has_won {
                    best = Some((kernel, engine));
                }
            }
            Err(error) => note(format_args!("  {kernel}: unusable, since {error}")),
        }
    }
    Ok(best.ok_or_else(|| Error::Gpu("none of its kernels works on this device; use --device cpu".to_owned()))?.0)
}

/// This first run also compiles its kernels.
fn checked(engine: hdf_core::Result<Box<dyn Engine>>, views: &[&View], expected: &[Taps]) -> Result<Box<dyn Engine>> {
    let mut engine = engine?;
    for (found, expected) in engine.run(views, Readout::Averages)?.iter().zip(expected) {
        let (found, expected) = (&found[Tap::Pool5], &expected[Tap::Pool5]);
        let errors: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
        ensure!(
            errors <= MOST_ERROR.powi(2) * expected.iter().map(|value| value * value).sum::<f32>(),
            "it gives wrong values"
        );
    }
    Ok(engine)
}

/// The engine's quickest run, and whether it beat the leader's. They take turns, because a GPU's clock
/// follows its load. One that is far behind gets no more.
fn race(
    engine: &mut (dyn Engine + 'static),
    mut leader: Option<&mut (dyn Engine + 'static)>,
    views: &[&View],
) -> Result<(Duration, bool)> {
    let time = |engine: &mut dyn Engine| {
        let start = Instant::now();
        engine.run(views, Readout::Averages).map(|_| start.elapsed())
    };
    let (mut least, mut to_beat) = (Duration::MAX, Duration::MAX);
    for _ in 0..RUNS {
        least = least.min(time(engine)?);
        if let Some(leader) = &mut leader {
            to_beat = to_beat.min(time(*leader)?);
        }
        if least / 2 > to_beat {
            break;
        }
    }
    Ok((least, least < to_beat))
}
