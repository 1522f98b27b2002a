//! The device that Burn runs on.

use burn::tensor::Device;
use burn::tensor::wgpu::WgpuSetup;
use burn::tensor::wgpu::wgpu::{self, DeviceType};

use super::failure;
use crate::Result;

/// Desktop adapters allow buffers of gigabytes, which a board that shares its memory cannot spare.
pub(super) const BUFFER_BUDGET: u64 = 288 << 20;

/// An open device. Open it once in a process, and clone it.
#[derive(Clone)]
pub struct Gpu {
    pub(super) device: Device,
    pub(super) largest_buffer: usize,
    pub(super) name: String,
}

impl Gpu {
    /// Opens the adapter that the platform prefers, which in a browser is the only one on offer.
    pub async fn open_preferred() -> Result<Self> {
        Device::wgpu_options().init_with_setup_async().await.map(Self::from_wgpu).map_err(failure)
    }

    pub(super) fn from_wgpu((device, setup): (Device, WgpuSetup)) -> Self {
        let limits = setup.device.limits();
        let largest_buffer = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(BUFFER_BUDGET);
        Self { device, largest_buffer: largest_buffer as usize, name: describe(&setup.adapter.get_info()) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

pub(super) fn describe(adapter: &wgpu::AdapterInfo) -> String {
    let kind = if adapter.device_type == DeviceType::Cpu {
        "software".to_owned()
    } else {
        format!("{:?}", adapter.device_type)
    };
    format!("{} ({:?}, {kind})", adapter.name, adapter.backend)
}
