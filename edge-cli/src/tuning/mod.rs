//! Choosing a GPU's kernel by timing each on it, once, and keeping the choice in `EDGE_CLI_HOME`.

mod contest;

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};
use hdf_core::{Backbone, CpuEngine, Engine, Error, Gpu, Kernel, Picture, Readout, Recipe, Setting, View, ViewGroup};
use sha2::{Digest, Sha256};

use self::contest::{Contest, Example};
use crate::files::{self, Output};
use crate::home::Home;
use crate::terminal::{count, note};

const FORCED: &str = "EDGE_CLI_GPU_KERNEL";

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
    gpu.kernels_in_all_settings().into_iter().find(|kernel| kernel.to_string() == name.trim())
}

/// Another device, driver or set of kernels has a record of its own.
fn record_path(gpu: &Gpu) -> Result<std::path::PathBuf> {
    let names: Vec<_> = gpu.kernels_in_all_settings().iter().map(Kernel::to_string).collect();
    let key = Sha256::digest(format!("{} {names:?}", gpu.name()));
    Ok(Home::locate()?.folder().join("gpu-kernels").join(&hex::encode(key)[..16]))
}

/// A kernel that takes the lead has its settings chosen, one by one, before it meets the next.
fn fastest(gpu: &Gpu, backbone: &Backbone) -> Result<Kernel> {
    note(format_args!("Timing the kernels on {}; this happens once", gpu.name()));
    let smallest = *Recipe::SIDES.start();
    // A software adapter would take minutes at the usual side.
    let side = if gpu.is_software() { smallest } else { Recipe::DEFAULT_SIDE };
    let mut cpu = CpuEngine::new(backbone);
    // A kernel may take other paths through small maps, so it is checked on both.
    let (timed, small) = (examples(&mut cpu, side)?, examples(&mut cpu, smallest)?);
    drop(cpu);

    let start = Instant::now();
    let mut contest = Contest::new(|| start.elapsed());
    let enter = |contest: &mut Contest<_, _>, kernel, views: usize| {
        let batch: Vec<_> = timed.iter().cycle().take(views).collect();
        match gpu
            .engine(backbone, kernel)
            .map_err(Into::into)
            .and_then(|engine| contest.enter(kernel, engine, &batch, &small[0]))
        {
            Ok(ms) => note(format_args!("  {kernel}: {ms:.2} ms for {} at {side}x{side}", count(views, "view"))),
            Err(error) => note(format_args!("  {kernel}: unusable, since {error}")),
        }
    };
    for kernel in gpu.kernels() {
        enter(&mut contest, kernel, timed.len());
        if contest.leader() == Some(kernel) {
            for setting in Setting::ALL {
                for variant in contest.leader().map_or_else(Vec::new, |leader| leader.variants(setting)) {
                    enter(&mut contest, variant, setting.views());
                }
            }
        }
    }
    Ok(contest
        .leader()
        .ok_or_else(|| Error::Gpu("none of its kernels works on this device; use --device cpu".to_owned()))?)
}

/// Four views of noise, with the CPU engine's taps.
fn examples(cpu: &mut CpuEngine, side: usize) -> Result<Vec<Example>> {
    let mut noise = vec![0; 24 * 24 * 3];
    fastrand::Rng::with_seed(0).fill(&mut noise);
    let views = View::cut(&Picture::from_rgb(24, 24, noise).expect("sized just above"), &[ViewGroup::Quadrants], side);
    let taps = cpu.run(&views.values().flatten().collect::<Vec<_>>(), Readout::Averages)?;
    Ok(views.into_values().flatten().zip(taps).collect())
}
