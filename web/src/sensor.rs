//! The core's sensor, for a live camera in a page.

use std::time::Duration;

use hdf_core::head::Evidence;
use hdf_core::sensor::{Event, Reason, Settings, Step};
use hdf_core::{Doubt, Tagger};
use js_sys::Reflect;
use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::answer::Judged;
use crate::head::Head;
use crate::picture::Picture;
use crate::to_js;

/// Follows a camera as `edge-cli watch` does. Give its frames to `Tagger.observe`.
#[wasm_bindgen]
pub struct Sensor {
    sensor: hdf_core::Sensor,
    /// Of the last frame that was tagged. It still holds for frames that have not changed.
    evidence: Option<Evidence>,
    was_explaining: bool,
}

#[wasm_bindgen]
impl Sensor {
    #[wasm_bindgen(constructor)]
    pub fn new(head: &Head) -> Sensor {
        // A browser ends the track of a camera that fails, and a shared screen may well stand still.
        let settings = Settings { frozen_after: None, ..Settings::default() };
        Self { sensor: hdf_core::Sensor::new(head.0.clone(), settings), evidence: None, was_explaining: false }
    }
}

impl Sensor {
    pub(crate) async fn observe(
        &mut self,
        tagger: &Tagger,
        picture: &Picture,
        time: Duration,
        explains: bool,
    ) -> Result<JsValue, JsValue> {
        // A still picture would not be tagged again, and so would have no evidence.
        if explains && !self.was_explaining {
            self.sensor.restart();
        }
        self.was_explaining = explains;

        let step = self.sensor.begin(&picture.0, time);
        let is_fresh = matches!(step, Step::Run(..));
        let update = match step {
            Step::Done(update) => update,
            Step::Run(job, pending) => {
                let job = if explains { job.with_maps() } else { job };
                let findings = tagger.run(vec![job]).await.map_err(JsError::from)?.remove(0);
                let mut update = self.sensor.finish(pending, &findings).map_err(JsError::from)?;
                self.evidence = update.evidence.take();
                update
            }
        };

        let judged = Judged::new(self.sensor.tags(), self.doubt());
        let observed = judged.with_heat(self.evidence.as_ref().filter(|_| explains), picture)?;
        Reflect::set(&observed, &"isFresh".into(), &is_fresh.into())?;
        Reflect::set(&observed, &"event".into(), &to_js(&update.event.as_ref().map(SceneChange::of))?)?;
        Ok(observed)
    }

    fn doubt(&self) -> Option<Doubt> {
        match self.sensor.latest()?.scene.reason()? {
            Reason::Blank => Some(Doubt::Blank),
            Reason::Unfamiliar => Some(Doubt::Unfamiliar),
            _ => None,
        }
    }
}

#[derive(Serialize)]
struct SceneChange<'a> {
    label: &'a str,
    score: f32,
    previous: Option<&'a str>,
    reason: Option<Reason>,
}

impl<'a> SceneChange<'a> {
    fn of(event: &'a Event) -> Self {
        Self {
            label: event.scene.label(),
            score: event.score,
            previous: event.previous.as_ref().map(|scene| scene.label()),
            reason: event.scene.reason(),
        }
    }
}
