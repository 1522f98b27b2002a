//! The device that Burn runs on.

use burn::backend::DispatchDevice;
use burn::tensor::Device;
use burn::tensor::wgpu::WgpuSetup;
use burn::tensor::wgpu::wgpu::{self, DeviceType};
use cubecl::prelude::Client;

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
    pub(super) is_software: bool,
    pub(super) has_shared_memory: bool,
}

impl Gpu {
    /// Opens the adapter that the platform prefers, which in a browser is the only one on offer.
    pub async fn open_preferred() -> Result<Self> {
        Device::wgpu_options()
            .init_with_setup_async()
            .await
            .map(Self::from_wgpu)
            .map_err(failure)
    }

    pub(super) fn from_wgpu((device, setup): (Device, WgpuSetup)) -> Self {
        let limits = setup.device.limits();
        let info = setup.adapter.get_info();
        let largest_buffer = limits
            .max_storage_buffer_binding_size
            .min(limits.max_buffer_size)
            .min(BUFFER_BUDGET);
        Self {
            device,
            largest_buffer: largest_buffer as usize,
            name: describe(&info),
            is_software: info.device_type == DeviceType::Cpu,
            has_shared_memory: has_shared_memory(&setup.adapter),
        }
    }

    pub(super) fn client(&self) -> Result<Client> {
        match self.device.as_dispatch() {
            DispatchDevice::Cube(device) => Ok(device.client()),
            #[cfg(not(target_family = "wasm"))]
            _ => Err(failure("this device has only the direct kernel")),
        }
    }

    /// Whether it is a CPU that plays a GPU.
    pub fn is_software(&self) -> bool {
        self.is_software
    }

    /// With its backend and driver.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Without this extension, CubeCL 0.11 writes invalid SPIR-V for shared memory, and a driver may
/// crash on it.
#[cfg(any(target_os = "linux", target_os = "android", windows))]
fn has_shared_memory(adapter: &wgpu::Adapter) -> bool {
    // SAFETY: the handle is only read, and not kept.
    let vulkan = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() };
    vulkan.is_none_or(|vulkan| {
        vulkan
            .physical_device_capabilities()
            .supports_extension(c"VK_KHR_workgroup_memory_explicit_layout")
    })
}

#[cfg(not(any(target_os = "linux", target_os = "android", windows)))]
fn has_shared_memory(_adapter: &wgpu::Adapter) -> bool {
    true
}

pub(super) fn describe(adapter: &wgpu::AdapterInfo) -> String {
    let kind = if adapter.device_type == DeviceType::Cpu {
        "software".to_owned()
    } else {
        format!("{:?}", adapter.device_type)
    };
    let driver = if adapter.driver_info.is_empty() {
        String::new()
    } else {
        format!(", driver {}", adapter.driver_info)
    };
    format!("{} ({:?}, {kind}{driver})", adapter.name, adapter.backend)
}
