//! What is asked about one picture, and the answer as every interface gives it.

use hdf_core::head::Method;
use hdf_core::{Doubt, Head, Prediction, Tag};
use serde::Serialize;

use super::pipeline::Task;
use crate::io::inputs::Input;

pub struct Question<'a, Asker> {
    pub input: Input,
    pub(super) head: &'a Head,
    pub asker: Asker,
}

impl<'a, Asker> Question<'a, Asker> {
    /// About the head's region of the picture.
    pub fn new(mut input: Input, head: &'a Head, asker: Asker) -> Self {
        input.region = head.region();
        Self { input, head, asker }
    }
}

impl<Asker: Send> Task for Question<'_, Asker> {
    fn input(&self) -> &Input {
        &self.input
    }

    fn method(&self) -> &Method {
        self.head.method()
    }
}

#[derive(Serialize)]
pub struct Answer {
    pub path: String,
    pub tags: Vec<Tag>,
    pub familiar: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Doubt>,
}

impl Answer {
    pub const USUAL_TOP: usize = 5;

    pub fn new(input: &Input, prediction: &Prediction, top: usize, threshold: f32) -> Self {
        let tags = prediction.tags().into_iter().take(top).filter(|tag| tag.score >= threshold).collect();
        Self { path: input.name(), tags, familiar: prediction.doubt().is_none(), reason: prediction.doubt() }
    }
}
