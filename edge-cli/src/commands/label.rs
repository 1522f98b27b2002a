use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::options::Global;
use crate::console::{Camera, Labeller, Site};
use crate::io::http::{Callers, Server};
use crate::io::terminal::text_of;

#[derive(Args)]
pub struct Label {
    /// Frames, as `watch --collect` keeps them. Each scene becomes a folder here, beside the head,
    /// scenes.head
    dir: PathBuf,
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 8081)]
    port: u16,
}

impl Label {
    pub fn run(self, global: &Global) -> Result<()> {
        let labeller = Labeller::open(&self.dir, global.runtime()?.worker().into())?;
        let server = Server::bind((Ipv4Addr::LOCALHOST, self.port).into())?;
        let site = Site::new(vec![Camera {
            name: text_of(&self.dir),
            live: None,
            labeller: Some(labeller),
        }])?;
        global.announce(&site.url(&server)?, "Open that address in a browser")?;
        site.serve(server, Callers::ThisMachine)
    }
}
