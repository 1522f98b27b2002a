use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::options::{Global, Replacing};
use crate::io::files;
use crate::io::output::{Kind, Output};
use crate::io::terminal::{note, print_json, text_of};
use crate::store::Home;

#[derive(Args)]
pub struct Export {
    /// A built-in head (see `weights list`) or a file [default: places100]
    #[arg(long, value_name = "NAME|FILE")]
    head: Option<PathBuf>,
    /// The folder to fill; the head becomes its default
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    replacing: Replacing,
}

impl Export {
    pub fn run(self, global: &Global) -> Result<()> {
        let (home, target) = (Home::locate()?, Home::at(&self.output));
        let head = global.head(self.head.as_deref(), &home)?;
        let needed = head.method().deep().map(|deep| home.backbones().needed_by(deep)).transpose()?.unwrap_or_default();
        let backbones: Vec<_> = head.method().needs().into_iter().map(|(kind, _)| kind).zip(needed).collect();
        for (kind, backbone) in backbones.iter().filter(|_| !self.replacing.force) {
            let holds_another = target.backbones().installed(*kind)?.is_some_and(|other| other.id() != backbone.id());
            ensure!(
                !holds_another,
                "{} holds a different {kind} backbone; export to an empty folder, or keep both with --force",
                text_of(&self.output)
            );
        }
        files::create_folder(&self.output)?;
        let head_file = Output::new(&target.default_head_path())?.of(Kind::Head, self.replacing.force)?;
        let mut written = Vec::new();
        for (kind, backbone) in &backbones {
            target.backbones().install(*kind, backbone)?;
            written.push(text_of(target.backbones().default_path(*kind)));
        }
        head_file.write(&head.to_bytes())?;
        let head_path = text_of(target.default_head_path());
        if global.json {
            return print_json(&json!({ "head": head_path, "backbones": written }));
        }
        note(format_args!("Wrote {}", [vec![head_path], written].concat().join(" and ")));
        note(
            "On the other machine, point EDGE_CLI_HOME at a copy of that folder and run `edge-cli tag --offline PHOTO`",
        );
        Ok(())
    }
}
