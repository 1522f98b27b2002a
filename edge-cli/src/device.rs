//! Choosing where the trunks run.

use anyhow::{Result, bail};
use clap::ValueEnum;
#[cfg(feature = "gpu")]
use hdf_core::{Adapters, Gpu, GpuEngine};
use hdf_core::{Backbone, CpuEngine, Engine};

use crate::terminal::count;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DeviceChoice {
    /// A hardware GPU if there is one, else the CPU
    Auto,
    /// Any GPU adapter, a software one too
    Gpu,
    Cpu,
}

pub enum Device {
    Cpu,
    #[cfg(feature = "gpu")]
    Gpu(Gpu),
}

impl Device {
    #[cfg(feature = "gpu")]
    pub fn open(choice: DeviceChoice) -> Result<Self> {
        Ok(match choice {
            DeviceChoice::Cpu => Self::Cpu,
            DeviceChoice::Gpu => match Gpu::open(Adapters::Any)? {
                Some(gpu) => Self::Gpu(gpu),
                None => bail!("no GPU adapter was found; install a Vulkan driver, or use --device cpu"),
            },
            DeviceChoice::Auto => Gpu::open(Adapters::Hardware)
                .inspect_err(|error| crate::terminal::note(format_args!("Using the CPU, since {error}")))
                .ok()
                .flatten()
                .map_or(Self::Cpu, Self::Gpu),
        })
    }

    #[cfg(not(feature = "gpu"))]
    pub fn open(choice: DeviceChoice) -> Result<Self> {
        if choice == DeviceChoice::Gpu {
            bail!("this build has no GPU engine; rebuild with the `gpu` feature, or use --device cpu");
        }
        Ok(Self::Cpu)
    }

    pub fn engines(&self, backbones: Vec<Backbone>) -> Result<Vec<Box<dyn Engine>>> {
        let engine = |backbone: Backbone| -> Result<Box<dyn Engine>> {
            Ok(match self {
                Self::Cpu => Box::new(CpuEngine::new(&backbone)),
                #[cfg(feature = "gpu")]
                Self::Gpu(gpu) => Box::new(GpuEngine::new(&backbone, gpu)?),
            })
        };
        backbones.into_iter().map(engine).collect()
    }

    /// As `--device` spells it.
    pub fn name(&self) -> &'static str {
        if matches!(self, Self::Cpu) { "cpu" } else { "gpu" }
    }

    pub fn detail(&self) -> String {
        match self {
            Self::Cpu => {
                format!("{} kernels, {}", CpuEngine::instruction_set(), count(rayon::current_num_threads(), "thread"))
            }
            #[cfg(feature = "gpu")]
            Self::Gpu(gpu) => gpu.name().to_owned(),
        }
    }
}
