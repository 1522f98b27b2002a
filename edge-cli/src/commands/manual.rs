//! Shell completions and man pages, made from the parser so that they cannot fall behind it.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use super::options::Replacing;
use crate::io::files;
use crate::io::output::{Kind, Output};
use crate::io::terminal::print;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut Cli::command(),
            env!("CARGO_PKG_NAME"),
            &mut script,
        );
        // The bash generator spells a hyphenated program's name in two ways, which then never
        // match.
        print(
            String::from_utf8(script)?
                .replace("edge__subcmd__cli", "edge__cli")
                .trim_end(),
        )
    }
}

#[derive(Args)]
pub struct Man {
    /// Write a page for every command to this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    replacing: Replacing,
}

impl Man {
    pub fn run(self) -> Result<()> {
        if let Some(folder) = &self.output {
            files::create_folder(folder)?;
            let drafts = tempfile::tempdir()?;
            clap_mangen::generate_to(Cli::command(), drafts.path())?;
            let mut pages = Vec::new();
            for draft in drafts.path().read_dir()? {
                let draft = draft?;
                let output = Output::new(&folder.join(draft.file_name()))?
                    .of(Kind::ManPage, self.replacing.force)?;
                pages.push((output, files::read(&draft.path())?));
            }
            for (output, page) in pages {
                output.write(&page)?;
            }
            return Ok(());
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        print(String::from_utf8(page)?.trim_end())
    }
}
