//! Answers as JavaScript gets them. `lib.rs` declares their types.

use hdf_core::head::Evidence;
use hdf_core::{Doubt, Prediction, Tag};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::picture::{ImageData, Picture};
use crate::to_js;

#[derive(Serialize)]
pub struct Judged {
    tags: Vec<Tag>,
    familiar: bool,
    /// A sentence for the visitor, or nothing.
    doubt: String,
}

impl Judged {
    pub fn new(tags: Vec<Tag>, doubt: Option<Doubt>) -> Self {
        Self {
            tags,
            familiar: doubt.is_none(),
            doubt: doubt.map(|doubt| doubt.to_string()).unwrap_or_default(),
        }
    }

    pub fn of(prediction: &Prediction) -> Self {
        Self::new(prediction.tags(), prediction.doubt())
    }

    /// With `heat`, the evidence drawn over the picture, if there is any.
    pub fn with_heat(
        &self,
        evidence: Option<&Evidence>,
        picture: &Picture,
    ) -> Result<JsValue, JsValue> {
        let answer = to_js(self)?;
        let heat = evidence.map(|evidence| ImageData::from(evidence.overlay(&picture.0)));
        js_sys::Reflect::set(&answer, &"heat".into(), &heat.into())?;
        Ok(answer)
    }
}
