//! Choosing a GPU's kernel by timing each on it, once, and keeping the choice in the cache folder.

mod contest;

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Context;
use hdf_core::backbone::BackboneKind;
use hdf_core::engine::{CpuEngine, Engine, Gpu, Kernel, Readout, Request, Setting};
use hdf_core::recipe::Recipe;
use hdf_core::views::{View, ViewGroup};
use hdf_core::{Error, Network, Picture, Result};
use sha2::{Digest, Sha256};

use self::contest::{Contest, Example};
use crate::io::files;
use crate::io::output::Output;
use crate::io::terminal::{count, note};
use crate::store::Home;

const FORCED: &str = "EDGE_CLI_GPU_KERNEL";

pub fn forced(gpu: &Gpu) -> anyhow::Result<Option<Kernel>> {
    let Some(name) = std::env::var(FORCED).ok().filter(|name| !name.is_empty()) else { return Ok(None) };
    let offered: Vec<_> = gpu.kernels().iter().map(Kernel::to_string).collect();
    named(gpu, &name).map(Some).with_context(|| format!("{FORCED} must be one of {}", offered.join(", ")))
}

pub fn fastest(gpu: &Gpu, home: &Home) -> Result<Kernel> {
    if let Some(kernel) = remembered(gpu, home) {
        return Ok(kernel);
    }
    let (kernel, path) = (hold_contest(gpu)?, record_path(gpu, home));
    let keep = files::create_folder(files::folder_of(&path))
        .and_then(|()| Output::new(&path)?.write(kernel.to_string().as_bytes()));
    if let Err(error) = keep {
        note(format_args!("The kernels will be timed again next time: {error:#}"));
    }
    Ok(kernel)
}

pub fn remembered(gpu: &Gpu, home: &Home) -> Option<Kernel> {
    named(gpu, &fs::read_to_string(record_path(gpu, home)).ok()?)
}

fn named(gpu: &Gpu, name: &str) -> Option<Kernel> {
    gpu.kernels_in_all_settings().into_iter().find(|kernel| kernel.to_string() == name.trim())
}

/// Another device, driver or set of kernels has a record of its own.
fn record_path(gpu: &Gpu, home: &Home) -> PathBuf {
    let names: Vec<_> = gpu.kernels_in_all_settings().iter().map(Kernel::to_string).collect();
    let key = Sha256::digest(format!("{} {names:?}", gpu.name()));
    home.cache_folder().join("gpu-kernels").join(&hex::encode(key)[..16])
}

/// A kernel that takes the lead has its settings chosen, one by one, before it meets the next.
fn hold_contest(gpu: &Gpu) -> Result<Kernel> {
    note(format_args!("Timing the kernels on {}; this happens once", gpu.name()));
    let smallest = *Recipe::SIDES.start();
    // A software adapter would take minutes at the usual side.
    let side = if gpu.is_software() { smallest } else { Recipe::DEFAULT_SIDE };
    let network = Network::new([hdf_weights::backbone(BackboneKind::Object)]);
    let cpu = CpuEngine::new(&network);
    // A kernel may take other paths through small maps, so it is checked on both.
    let (timed, small) = (examples(&cpu, &network, side)?, examples(&cpu, &network, smallest)?);
    drop(cpu);

    let start = Instant::now();
    let mut contest = Contest::new(network.backbones(), || start.elapsed());
    let enter = |contest: &mut Contest<_, _>, kernel, views: usize| {
        let batch: Vec<_> = timed.iter().cycle().take(views).collect();
        match gpu
            .engine(&network, kernel)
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
    contest.leader().ok_or_else(|| Error::Gpu("none of its kernels works on this device".to_owned()))
}

/// Four views of noise, with the CPU engine's taps.
fn examples(cpu: &CpuEngine, network: &Network, side: usize) -> Result<Vec<Example>> {
    let mut noise = vec![0; 24 * 24 * 3];
    fastrand::Rng::with_seed(0).fill(&mut noise);
    let views = View::cut(&Picture::from_rgb(24, 24, noise).expect("sized just above"), &[ViewGroup::Quadrants], side);
    let views: Vec<_> = views.into_values().flatten().collect();
    let request = Request { views: views.clone(), backbones: network.backbones(), readout: Readout::Averages };
    Ok(views.into_iter().zip(cpu.submit(request).wait()?.concat()).collect())
}
