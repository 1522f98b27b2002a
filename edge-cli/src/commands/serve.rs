use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use hdf_core::backbone::BackboneKind;
use hdf_core::{Backbone, Head};
use serde_json::json;

use super::options::{Global, Replacing};
use crate::io::terminal::{note, print_json, text_of};
use crate::serve::site::{self, Site};
use crate::store::{HeadSource, Home};

#[derive(Args)]
pub struct Serve {
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// Write the site to this folder, for any static host, and serve nothing
    #[arg(long, value_name = "DIR", conflicts_with = "port")]
    export: Option<PathBuf>,
    #[command(flatten)]
    replacing: Replacing,
    /// Offer this head too, and start with it
    #[arg(long, value_name = "NAME|FILE")]
    head: Option<PathBuf>,
    /// What web/build wrote [default: web/dist]
    #[arg(long, value_name = "DIR", env = "EDGE_CLI_PAGE")]
    page: Option<PathBuf>,
}

impl Serve {
    pub fn run(self, global: &Global) -> Result<()> {
        let (home, mut site) = (Home::locate()?, Site::from_page(&self.page_folder()?)?);
        let heads = self.heads()?;
        for (name, head) in &heads {
            site.add_head(name, head)?;
        }
        for backbone in backbones(&heads, &home, global)? {
            site.add_backbone(&backbone)?;
        }
        let files = site.into_files()?;

        if let Some(folder) = &self.export {
            site::write(&files, folder, self.replacing.force)?;
            let bytes: usize = files.values().map(Vec::len).sum();
            if global.json {
                return print_json(&json!({ "output": text_of(folder), "files": files.len(), "bytes": bytes }));
            }
            note(format_args!("Wrote the site to {} ({:.1} MB)", text_of(folder), bytes as f64 / 1e6));
            return Ok(());
        }
        let files = &*Box::leak(Box::new(files));
        global.listen(self.port, "")?.serve(|request| site::answer(request, files))
    }

    fn page_folder(&self) -> Result<PathBuf> {
        // The second is in the checkout that this program was built from.
        let usual = ["web/dist", concat!(env!("CARGO_MANIFEST_DIR"), "/../web/dist")].map(PathBuf::from);
        let found = self.page.clone().or(usual.into_iter().find(|folder| folder.join(site::LISTING).is_file()));
        found.context("the page is not built; run web/build in a checkout, and pass --page if it is elsewhere")
    }

    /// The page's default comes first.
    fn heads(&self) -> Result<Vec<(String, Head)>> {
        let chosen = self.head.as_deref().map(HeadSource::named).transpose()?;
        let others = HeadSource::built_in().filter(|head| Some(head) != chosen.as_ref());
        let open = |source: HeadSource| {
            // The page knows a head by its name.
            let is_taken = HeadSource::built_in().any(|other| other != source && other.name() == source.name());
            Ok((format!("{}{}", if is_taken { "./" } else { "" }, source.name()), source.open()?))
        };
        chosen.clone().into_iter().chain(others).map(open).collect()
    }
}

/// What the heads need, and the chosen scene backbone, for heads that a visitor opens.
fn backbones(heads: &[(String, Head)], home: &Home, global: &Global) -> Result<Vec<Backbone>> {
    let mut wanted = Vec::new();
    for (name, head) in heads {
        let deep =
            head.method().deep().with_context(|| format!("{name} is weight-free, and the page runs only HDF"))?;
        wanted.extend(home.backbones().needed_by(deep).with_context(|| name.clone())?);
    }
    if global.kinds().contains(&BackboneKind::Scene) {
        wanted.push(global.backbone(BackboneKind::Scene, home)?);
    }
    let is_first = |&(at, backbone): &(usize, &Backbone)| wanted[..at].iter().all(|other| other.id() != backbone.id());
    Ok(wanted.iter().enumerate().filter(is_first).map(|(_, backbone)| backbone.clone()).collect())
}
