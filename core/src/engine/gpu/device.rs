//! Finding and opening the device that Burn runs on.

use burn::tensor::wgpu::wgpu::{self, DeviceType};
use burn::tensor::{Device, DeviceKind};

use super::guarded;
use crate::{Error, Result};

/// Desktop adapters allow buffers of gigabytes, which a board that shares its memory cannot spare.
const BUFFER_BUDGET: u64 = 288 << 20;

/// Which adapters [`Gpu::open`] may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adapters {
    Hardware,
    /// Software ones too. They are far slower than the CPU engine.
    Any,
}

/// An open device. Open it once in a process, and clone it.
#[derive(Clone)]
pub struct Gpu {
    pub(super) device: Device,
    pub(super) largest_buffer: usize,
    name: String,
}

impl Gpu {
    /// A line about each adapter on this machine.
    pub fn adapters() -> Result<Vec<String>> {
        guarded(|| Ok(find_adapters().iter().map(describe).collect()))
    }

    /// Opens the best adapter allowed, or gives `None` if there is none.
    pub fn open(allowed: Adapters) -> Result<Option<Self>> {
        guarded(|| {
            let found: Vec<_> = find_adapters().iter().map(|adapter| adapter.device_type).collect();
            let Some(kind) = choose(&found, allowed) else { return Ok(None) };
            let opened = Device::wgpu_options().device_kind(kind).init_with_setup();
            let (device, setup) = opened.map_err(|error| Error::Gpu(error.to_string()))?;
            let (limits, info) = (setup.device.limits(), setup.adapter.get_info());
            let largest_buffer = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(BUFFER_BUDGET);
            Ok(Some(Self { device, largest_buffer: largest_buffer as usize, name: describe(&info) }))
        })
    }

    /// Burn's own CPU device, for checking the model at sizes where a software adapter takes
    /// minutes. It takes batches as an adapter with this buffer limit would.
    pub fn flex(largest_buffer: usize) -> Self {
        Self { device: Device::flex(), largest_buffer, name: "Burn flex".to_owned() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

fn find_adapters() -> Vec<wgpu::AdapterInfo> {
    let backends = wgpu::Backends::PRIMARY;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    pollster::block_on(instance.enumerate_adapters(backends)).iter().map(wgpu::Adapter::get_info).collect()
}

fn describe(adapter: &wgpu::AdapterInfo) -> String {
    let kind = if adapter.device_type == DeviceType::Cpu {
        "software".to_owned()
    } else {
        format!("{:?}", adapter.device_type)
    };
    format!("{} ({:?}, {kind})", adapter.name, adapter.backend)
}

fn choose(found: &[DeviceType], allowed: Adapters) -> Option<DeviceKind> {
    let ranked = [
        (DeviceType::DiscreteGpu, DeviceKind::DiscreteGpu(0), true),
        (DeviceType::IntegratedGpu, DeviceKind::IntegratedGpu(0), true),
        (DeviceType::VirtualGpu, DeviceKind::VirtualGpu(0), true),
        (DeviceType::Other, DeviceKind::DefaultDevice, false),
        (DeviceType::Cpu, DeviceKind::Cpu, false),
    ];
    let best =
        ranked.into_iter().find(|(kind, _, hardware)| found.contains(kind) && (*hardware || allowed == Adapters::Any));
    best.map(|(_, kind, _)| kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hardware_wins_and_software_needs_leave() {
        let laptop = [DeviceType::Cpu, DeviceType::IntegratedGpu, DeviceType::DiscreteGpu];
        assert_eq!(choose(&laptop, Adapters::Any), Some(DeviceKind::DiscreteGpu(0)));
        assert_eq!(choose(&laptop[..2], Adapters::Hardware), Some(DeviceKind::IntegratedGpu(0)));
        assert_eq!(choose(&laptop[..1], Adapters::Hardware), None);
        assert_eq!(choose(&laptop[..1], Adapters::Any), Some(DeviceKind::Cpu));
        assert_eq!(choose(&[], Adapters::Any), None);
    }
}
