//! The command line: folders, caches, cameras and reports around `hdf-core`.
//!
//! Each folder uses only those on the lines below its own:
//!
//! ```text
//! commands
//! dataset label report serve tagging watch
//! runtime
//! store
//! io
//! ```

mod commands;
mod dataset;
mod io;
mod label;
mod report;
mod runtime;
mod serve;
mod store;
mod tagging;
mod watch;

use std::process::ExitCode;

fn main() -> ExitCode {
    // With no desktop session, Mesa's layer that picks the display's GPU only prints errors.
    if cfg!(target_os = "linux") && ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT"].map(std::env::var_os) == [None, None] {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    let show_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !hdf_core::picture::is_decoding() {
            show_panic(panic);
        }
    }));
    commands::run()
}
