//! The command line: folders, downloads, caches and reports around `hdf-core`.

mod assessment;
mod batch;
mod cache;
mod commands;
mod dataset;
mod device;
mod download;
mod files;
mod home;
mod inputs;
mod options;
mod pipeline;
mod plan;
mod report;
mod secrets;
mod sources;
mod terminal;
#[cfg(feature = "gpu")]
mod tuning;
mod watch;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::{Command, Outcome};
use crate::options::{Global, Usage};
use crate::secrets::Secrets;
use crate::terminal::{PipeClosed, text_of};

/// Says what kind of place a photo shows, and learns your own scenes, on this device.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

fn main() -> ExitCode {
    // With no desktop session, Mesa's layer that picks the display's GPU only prints errors.
    if cfg!(target_os = "linux") && ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT"].map(std::env::var_os) == [None, None] {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    let Cli { command, global } = Cli::try_parse().unwrap_or_else(|error| refuse(&error));
    match command.run(&global) {
        Ok(Outcome::Complete) => ExitCode::SUCCESS,
        Ok(Outcome::Partial) => ExitCode::FAILURE,
        Err(error) if error.is::<PipeClosed>() => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            if error.is::<Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

/// The parser quotes what it rejects, which may be an address with its password.
fn refuse(error: &clap::Error) -> ! {
    let hide = |text: String, argument| Secrets::in_text(&text_of(argument)).hide(&text);
    let hidden = std::env::args_os().fold(error.to_string(), hide);
    if !error.use_stderr() || hidden == error.to_string() {
        error.exit();
    }
    hidden.lines().for_each(terminal::note);
    std::process::exit(error.exit_code())
}
