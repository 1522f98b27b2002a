use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::options::Global;
use crate::io::http::Server;
use crate::label::{Labeller, Site};

#[derive(Args)]
pub struct Label {
    /// Frames, as `watch --collect` keeps them. Each scene becomes a folder here, beside the head, scenes.head
    dir: PathBuf,
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 8081)]
    port: u16,
}

impl Label {
    pub fn run(self, global: &Global) -> Result<()> {
        let labeller = Labeller::open(&self.dir, global.runtime()?.worker())?;
        let server = Server::bind((Ipv4Addr::LOCALHOST, self.port).into())?;
        let site = Site::new(labeller)?;
        global.announce(&site.url(&server)?, "Open that address in a browser")?;
        site.serve(server)
    }
}
