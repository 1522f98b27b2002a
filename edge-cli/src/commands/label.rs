use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use hdf_core::picture::Region;
use serde_json::{Value, json};

use super::lesson::{Lesson, previous_head};
use super::options::Global;
use crate::dataset::{Basis, Sample, Split, class_name};
use crate::io::http::Server;
use crate::io::output::{Kind, Output};
use crate::io::terminal::{note, text_of};
use crate::label::{Frame, Labeller};
use crate::runtime::Runtime;
use crate::store::{COLLECTION_HEAD, HeadSource};

const SUSPECTS_SHOWN: usize = 12;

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
        let (runtime, folder) = (&*Box::leak(Box::new(global.runtime()?)), self.dir.clone());
        let train = Box::new(move |frames: &[Frame], region| train(&folder, frames, region, runtime));
        let labeller = Labeller::open(&self.dir, runtime, train)?;
        let server = Server::bind((Ipv4Addr::LOCALHOST, self.port).into())?;
        global.announce(&(server.url()? + &labeller.token + "/"), "Open that address in a browser")?;
        server.serve(labeller)
    }
}

/// With the recipe of the head that it replaces, or else of `places100-fast`.
fn train(folder: &Path, frames: &[Frame], region: Option<Region>, runtime: &Runtime) -> Result<Value> {
    let path = folder.join(COLLECTION_HEAD);
    anyhow::ensure!(!path.is_symlink(), "{} is a link, which may lead out of the folder", text_of(&path));
    let head_file = Output::new(&path)?.of(Kind::Head, false)?;
    let previous = previous_head(&path, false)?;
    let template = previous.clone().map_or_else(|| HeadSource::FAST.open(), Ok)?;
    let sample = |frame: &Frame| {
        Some(Sample { input: frame.input(region), class: class_name(frame.label.as_ref()?), split: Split::Train })
    };
    let samples: Vec<_> = frames.iter().filter_map(sample).collect();
    let lesson = Lesson::new(&samples)?;
    let classes = lesson.name_classes(&HashMap::new(), previous.as_ref())?;
    let mut learned = lesson.learn((Basis::of(template.method()), template.training().learner), classes, 0, runtime)?;
    learned.head = learned.head.with_note(previous.map(|previous| previous.note().to_owned()).unwrap_or_default());
    head_file.write(&learned.head.to_bytes())?;
    super::info::disclosure(&learned.head).into_iter().for_each(note);

    let assessment = learned.assessment();
    let suspects = assessment.mistakes(SUSPECTS_SHOWN).into_iter().map(|verdict| {
        let name = text_of(verdict.input.path.strip_prefix(folder).unwrap_or(&verdict.input.path));
        // The page knows scenes by their folders.
        let classes = learned.head.classes();
        json!({ "name": name, "label": classes[verdict.truth].key, "takenFor": classes[verdict.taken_for].key })
    });
    let views = learned.head.classes().iter().zip(learned.head.distinct_views());
    Ok(json!({
        "head": text_of(&path),
        "headline": assessment.headline(),
        "views": views.map(|(class, views)| (&class.label, views)).collect::<Vec<_>>(),
        "cautions": learned.head.cautions(),
        "suspects": suspects.collect::<Vec<_>>(),
    }))
}
