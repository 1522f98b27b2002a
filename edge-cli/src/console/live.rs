//! What a running camera shows now.

use std::sync::{Arc, Mutex};

use hdf_core::Picture;
use hdf_core::picture::Region;
use hdf_core::sensor::Spot;
use serde::Serialize;

use crate::io::lock;

/// The camera's thread writes it, and the page's requests read it.
#[derive(Default)]
pub struct Live(Mutex<Option<LiveView>>);

#[derive(Clone, Serialize)]
pub struct LiveView {
    #[serde(skip)]
    pub picture: Arc<Picture>,
    /// As Unix time.
    pub time: f64,
    pub spots: Vec<SpotState>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpotState {
    question: Option<String>,
    /// The region's name, if the head has named regions.
    pub name: Option<String>,
    pub region: Option<Region>,
    /// There is none until some scene has held.
    label: Option<String>,
    reason: Option<String>,
    /// The best smoothed score, and whose it is. That may not be the state's.
    score: Option<f32>,
    likeliest: Option<String>,
    last_known: Option<String>,
    pub can_be_corrected: bool,
}

impl SpotState {
    pub fn of(spot: &Spot, question: Option<String>, can_be_corrected: bool) -> Self {
        let state = spot.state();
        let best = spot.tags().into_iter().next();
        Self {
            question,
            name: spot.name().map(str::to_owned),
            region: spot.region(),
            label: state.map(|scene| scene.label().to_owned()),
            reason: state
                .and_then(|scene| scene.reason())
                .map(|reason| reason.to_string()),
            score: best.as_ref().map(|tag| tag.score),
            likeliest: best.map(|tag| tag.label),
            last_known: spot
                .latest()
                .and_then(|event| Some(event.last_known.as_ref()?.label.clone())),
            can_be_corrected,
        }
    }
}

impl Live {
    /// With `None`, the camera gives no picture.
    pub fn show(&self, view: Option<LiveView>) {
        *lock(&self.0) = view;
    }

    pub fn view(&self) -> Option<LiveView> {
        lock(&self.0).clone()
    }
}
