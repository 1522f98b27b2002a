//! The command line's words. Only this folder knows the parser.

mod bench;
mod cache;
mod data;
mod eval;
mod export;
mod features;
mod info;
mod label;
mod manual;
mod options;
mod plan;
mod protocol;
mod serve;
mod slices;
mod tag;
mod train;
mod watch;
mod weights;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::options::Global;
use crate::io::Usage;
use crate::io::secrets::Secrets;
use crate::io::terminal::{self, PipeClosed, text_of};

/// Says what kind of place a photo shows, and learns your own scenes, on this device.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Say what kind of place each picture shows
    Tag(tag::Tag),
    /// Write each picture's feature vector to a NumPy file
    Features(features::Features),
    /// Learn a head from labelled pictures
    Train(train::Train),
    /// Score a head on labelled pictures
    Eval(eval::Eval),
    /// Run a published train/test protocol
    Protocol(protocol::Protocol),
    /// Follow a camera, stream or video, and report each change of scene
    Watch(watch::Watch),
    /// Sort collected frames into scenes in your browser, and train a head on them
    Label(label::Label),
    /// Tag pictures over HTTP, and serve the browser demo or write it out as a static site
    Serve(serve::Serve),
    /// Draw the views that the network sees
    Slices(slices::Slices),
    /// List the backbones, or add others
    #[command(subcommand)]
    Weights(weights::Weights),
    /// Show or clear the feature cache
    Cache(cache::Cache),
    /// Write a head and its backbones to a folder that can be another machine's EDGE_CLI_HOME
    Export(export::Export),
    /// Show the engines found, or what a head or backbone holds
    Info(info::Info),
    /// Time the engine on this machine
    Bench(bench::Bench),
    /// Print a completion script for a shell
    Completions(manual::Completions),
    /// Print the man page
    Man(manual::Man),
    #[command(name = crate::watch::gstreamer::COMMAND, hide = true)]
    RunPipeline,
}

impl Command {
    fn run(self, global: &Global) -> Result<()> {
        if let Some(threads) = global.threads {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads.get().into())
                .build_global()?;
        }
        // `watch` ends its own way.
        #[cfg(unix)]
        if !matches!(self, Self::Watch(_) | Self::RunPipeline) {
            crate::io::draft::remove_on_signal()?;
        }
        match self {
            Self::Tag(command) => command.run(global),
            Self::Features(command) => command.run(global),
            Self::Train(command) => command.run(global),
            Self::Eval(command) => command.run(global),
            Self::Protocol(command) => command.run(global),
            Self::Watch(command) => command.run(global),
            Self::Label(command) => command.run(global),
            Self::Serve(command) => command.run(global),
            Self::Slices(command) => command.run(global),
            Self::Weights(command) => command.run(global),
            Self::Cache(command) => command.run(global),
            Self::Export(command) => command.run(global),
            Self::Info(command) => command.run(global),
            Self::Bench(command) => command.run(global),
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
            Self::RunPipeline => crate::watch::gstreamer::run_pipeline(),
        }
    }
}

pub fn run() -> ExitCode {
    let Cli { command, global } = Cli::try_parse().unwrap_or_else(|error| refuse(&error));
    #[cfg(target_os = "linux")]
    crate::io::secrets::hide_own_arguments();
    match command.run(&global) {
        Err(error) if !error.is::<PipeClosed>() => {
            terminal::error(format_args!("{error:#}"));
            if error.is::<Usage>() {
                ExitCode::from(2)
            } else {
                ExitCode::FAILURE
            }
        }
        _ if terminal::has_failed() => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    }
}

/// The parser quotes what it rejects, which may be an address with its password.
fn refuse(error: &clap::Error) -> ! {
    let hide = |text: String, argument| Secrets::in_text(&text_of(argument)).hide(&text);
    let hidden = std::env::args_os().fold(error.to_string(), hide);
    if !error.use_stderr() || hidden == error.to_string() {
        error.exit();
    }
    for line in hidden.lines() {
        terminal::note(line);
    }
    std::process::exit(error.exit_code())
}
