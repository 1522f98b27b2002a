use std::num::NonZero;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use hdf_core::{Backbone, CpuEngine, Extractor, LAYERS, Picture, Readout, Recipe, View, ViewGroup};
use serde_json::json;

use crate::device::Device;
use crate::home::Home;
use crate::options::{Global, RecipeOptions, Usage};
use crate::terminal::{count, print, print_json, table};

/// A slow device gets fewer runs.
const TIME_A_FIGURE: Duration = Duration::from_secs(20);

#[derive(Args)]
pub struct Bench {
    /// Timed runs for each median
    #[arg(long, value_name = "N", default_value = "20")]
    runs: NonZero<usize>,
    /// Also time each layer of the CPU engine; conv1_2 includes conv1_1
    #[arg(long)]
    layers: bool,
    #[command(flatten)]
    recipe: RecipeOptions,
}

impl Bench {
    pub fn run(self, global: &Global) -> Result<()> {
        let device = Device::open(global.device)?;
        if self.layers && !matches!(device, Device::Cpu) {
            bail!(Usage("--layers needs --device cpu"));
        }
        let (kinds, backbones) = Home::locate()?.chosen_backbones(global)?;
        let recipe = self.recipe.recipe(&kinds);
        let picture = noise();
        let views = View::cut(&picture, &[ViewGroup::Whole], Recipe::DEFAULT_SIDE);
        let view = &views[&ViewGroup::Whole][0];
        let layers = if self.layers { self.time_layers(&backbones[0], view)? } else { Vec::new() };

        let mut engines = device.engines(backbones)?;
        let pass_ms = self.time(|| engines[0].run(&[view], Readout::Averages))?;
        let all_views = recipe.cut(&picture, &recipe.groups());
        let batch: Vec<_> = all_views.values().flatten().collect();
        let batch_ms = self.time(|| engines[0].run(&batch, Readout::Averages))?;
        let mut extractor = Extractor::new(recipe.clone(), engines)?;
        let image_ms = self.time(|| Ok(extractor.read(&picture)?.features(&recipe)))?;

        if global.json {
            let mut result = json!({ "device": device.name(), "detail": device.detail(), "pass_ms": pass_ms, "batch_ms": batch_ms, "image_ms": image_ms });
            if self.layers {
                result["layers"] = layers.iter().map(|(name, ms)| json!({ "name": name, "ms": ms })).collect();
            }
            return print_json(&result);
        }
        let picture = format!("One picture ({} at {1}x{1})", count(recipe.passes(), "pass"), recipe.side);
        let batch = format!("One batch of {}", count(batch.len(), "view"));
        let totals = [("One pass at 224x224", pass_ms), (&batch, batch_ms), (&picture, image_ms)];
        let rows = layers.into_iter().chain(totals).map(|(name, ms)| [name.to_owned(), format!("{ms:.2} ms")]);
        print(format_args!("{}: {}\n{}", device.name(), device.detail(), table(1, rows).join("\n")))
    }

    /// The median in milliseconds, after one run to warm up.
    fn time<T>(&self, mut work: impl FnMut() -> hdf_core::Result<T>) -> Result<f64> {
        work()?;
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < self.runs.get() && start.elapsed() < TIME_A_FIGURE {
            let before = Instant::now();
            std::hint::black_box(work()?);
            times.push(before.elapsed());
        }
        Ok(median_ms(times))
    }

    fn time_layers(&self, backbone: &Backbone, view: &View) -> Result<Vec<(&'static str, f64)>> {
        let mut engine = CpuEngine::new(backbone);
        let mut times = Vec::new();
        self.time(|| {
            let mut last = Instant::now();
            engine.run_traced(&[view], Readout::Averages, &mut |layer| {
                times.push((layer.name, last.elapsed()));
                last = Instant::now();
            })
        })?;
        // conv1_1 is part of conv1_2, and the first run only warms up.
        let layers = &LAYERS[1..];
        let timed = &times[layers.len()..];
        let of_layer = |name| timed.iter().filter(|(other, _)| *other == name).map(|&(_, time)| time).collect();
        Ok(layers.iter().map(|layer| (layer.name, median_ms(of_layer(layer.name)))).collect())
    }
}

pub fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_micros() as f64 / 1000.0
}

/// No kernel's time depends on the pixels, so noise serves as well as a photo.
fn noise() -> Picture {
    let mut pixels = vec![0; 640 * 480 * 3];
    fastrand::Rng::with_seed(0).fill(&mut pixels);
    Picture::from_rgb(640, 480, pixels).expect("sized just above")
}
