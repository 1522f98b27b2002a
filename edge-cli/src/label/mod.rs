//! The page that sorts a folder's frames into scenes. The folders are its only store.

mod album;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use hdf_core::picture::Region;
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::ORIGIN;
use serde::Deserialize;
use serde_json::{Value, json};

use self::album::Album;
pub use self::album::Frame;
use crate::io::http::{Bytes, Refusal, Reply, Service};
use crate::io::inputs::Input;
use crate::io::output::jpeg;
use crate::io::{lock, secrets};
use crate::runtime::{Runtime, Taggers};
use crate::store::{COLLECTION_HEAD, HeadSource};

const PAGE: [(&str, &str); 3] = [
    ("index.html", include_str!("page/index.html")),
    ("label.js", include_str!("page/label.js")),
    ("style.css", include_str!("page/style.css")),
];
/// Few enough to name one by one.
const MOST_GROUPS: usize = 16;
const THUMBNAIL_SIDE: usize = 240;
const PREVIEW_SIDE: usize = 960;

/// Trains the folder's head on labelled frames, and gives what the page shows of the result.
pub type Train = dyn Fn(&[Frame], Option<Region>) -> Result<Value> + Send + Sync;

pub struct Labeller {
    /// The start of every address. Other users of this machine can reach its port.
    pub token: String,
    album: Mutex<Album>,
    /// The region that was last chosen on the page, once one has been.
    drawn_region: Mutex<Option<Option<Region>>>,
    head_path: PathBuf,
    runtime: &'static Runtime,
    taggers: Taggers<'static>,
    train: Box<Train>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Look,
    /// With no label, back among the unlabelled.
    Move {
        names: Vec<String>,
        label: Option<String>,
    },
    Undo,
    Region(Option<Region>),
    Train,
}

impl Service for Labeller {
    const LARGEST_BODY: usize = 4 << 20;

    fn screen(&self, request: &Request<Incoming>) -> Result<(), Refusal> {
        let is_anonymous = request.method() == "POST" && !request.headers().contains_key(ORIGIN);
        if is_anonymous { Err(Refusal::new(403, "Only the page may do that")) } else { Ok(()) }
    }

    fn answer(&self, request: &Request<Bytes>) -> Result<Reply, Refusal> {
        let (token, path) = request.uri().path().trim_start_matches('/').split_once('/').unwrap_or_default();
        if !secrets::is_same(token, &self.token) {
            return Err(Refusal::new(403, "Open the address that `edge-cli label` printed"));
        }
        let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let name = query.into_iter().find(|(key, _)| key == "name").unwrap_or_default().1;
        let reply = match (request.method().as_str(), if path.is_empty() { PAGE[0].0 } else { path }) {
            ("POST", "act") => self.act(request.body()).map(|state| Reply(200, ".json", state.to_string().into())),
            ("GET", view @ ("whole" | "thumbnail" | "heat")) => {
                self.draw(view, &name).map(|bytes| Reply(200, ".jpg", bytes.into()))
            }
            ("GET", path) if let Some(&(name, text)) = PAGE.iter().find(|(name, _)| *name == path) => {
                Ok(Reply(200, name, text.into()))
            }
            _ => return Err(Refusal::new(404, "Not found")),
        };
        reply.map_err(|error| Refusal::new(400, format!("{error:#}")))
    }
}

impl Labeller {
    pub fn open(folder: &Path, runtime: &'static Runtime, train: Box<Train>) -> Result<Self> {
        let (mut token, head_path) = ([0; 16], folder.join(COLLECTION_HEAD));
        getrandom::fill(&mut token)?;
        let (album, taggers) = (Album::open(folder)?.into(), Taggers::new(runtime));
        Ok(Self {
            token: hex::encode(token),
            album,
            drawn_region: Mutex::default(),
            head_path,
            runtime,
            taggers,
            train,
        })
    }

    /// Until one is chosen here it is the head's, which `train` may change at any time.
    fn region(&self) -> Option<Region> {
        let of_head = || HeadSource::File(self.head_path.clone()).open().ok()?.region();
        let drawn = *lock(&self.drawn_region);
        drawn.unwrap_or_else(of_head).filter(|region| !region.is_whole())
    }

    /// Gives the state that results.
    fn act(&self, body: &[u8]) -> Result<Value> {
        let mut result = Value::Null;
        match serde_json::from_slice(body)? {
            Action::Look => {}
            Action::Move { names, label } => lock(&self.album).relabel(&names, label.as_deref())?,
            Action::Undo => lock(&self.album).undo()?,
            Action::Region(region) => *lock(&self.drawn_region) = Some(region),
            Action::Train => {
                let (frames, region) = (lock(&self.album).frames(), self.region());
                result = (self.train)(&frames, region)?;
            }
        }
        let (frames, region) = (lock(&self.album).frames(), self.region());
        let groups = self.group(frames.iter().collect(), region)?;
        let labelled: Vec<_> = frames.iter().filter_map(|frame| Some([&frame.name, frame.label.as_ref()?])).collect();
        let scenes = lock(&self.album).scenes();
        let can_undo = lock(&self.album).can_undo();
        Ok(json!({
            "groups": groups,
            "labelled": labelled,
            "scenes": scenes,
            "region": region,
            "canUndo": can_undo,
            "result": result,
        }))
    }

    /// The names of those with no label, by the likeness of their regions, the largest group first. Labelled frames take
    /// part, so that naming one group leaves the others as they are. One that can't be read stands alone.
    fn group<'a>(&self, mut frames: Vec<&'a Frame>, region: Option<Region>) -> Result<Vec<Vec<&'a str>>> {
        frames.sort_by_key(|frame| frame.path.file_name());
        let if_loose = |at: usize| frames[at].label.is_none().then_some(frames[at].name.as_str());
        let head = HeadSource::FAST.open()?;
        let deep = head.method().deep().context("the built-in heads are HDF")?;
        let inputs: Vec<_> = frames.iter().map(|frame| frame.input(region)).collect();
        let (mut read, mut features, mut groups) = (Vec::new(), Vec::new(), vec![Vec::new(); frames.len()]);
        self.runtime.read(deep, &inputs, |at, found| {
            match found {
                Ok(found) => {
                    read.push(at);
                    features.push(found.readings.features(deep.recipe())?);
                }
                Err(_) => groups[at].extend(if_loose(at)),
            }
            Ok(())
        })?;
        for (&at, first) in read.iter().zip(hdf_core::training::groups(&features, MOST_GROUPS)) {
            groups[read[first]].extend(if_loose(at));
        }
        groups.retain(|group| !group.is_empty());
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        Ok(groups)
    }

    fn draw(&self, view: &str, name: &str) -> Result<Vec<u8>> {
        let frame = lock(&self.album).find(name)?;
        let picture = Input::file(frame.path).picture()?;
        let image = match view {
            "whole" => picture.fitted(PREVIEW_SIDE),
            "thumbnail" => picture.within(self.region()).fitted(THUMBNAIL_SIDE),
            _ => {
                let head = HeadSource::File(self.head_path.clone()).open()?;
                let prediction = self.taggers.able_to_run([head.method()])?.explain(&head, &picture).wait()?;
                prediction.evidence().context("this head gives no heat map")?.overlay(&picture.within(head.region()))
            }
        };
        jpeg(&image, 85)
    }
}
