use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hdf_core::engine::{CpuEngine, Engine, Readout, Request};
#[cfg(feature = "gpu")]
use hdf_core::engine::{Gpu, with_cpu_fallback};
use hdf_core::views::{View, ViewGroup};
use hdf_core::{Backbone, Network};
use js_sys::Function;
use send_wrapper::SendWrapper;
use wasm_bindgen::prelude::*;

use crate::answer::Judged;
use crate::camera_lesson::CameraLesson;
use crate::head::Head;
use crate::helpers::Helped;
use crate::picture::Picture;
use crate::sensor::Sensor;
use crate::to_js;

/// Backbones on one device. Await each call before making the next.
#[wasm_bindgen]
#[derive(Default)]
pub struct Tagger {
    #[cfg(feature = "gpu")]
    gpu: Option<Gpu>,
    gpu_failure: Arc<OnceLock<String>>,
    network: Network,
    helpers: Vec<Function>,
    /// For the network as it stands.
    started: Option<hdf_core::Tagger>,
}

#[wasm_bindgen]
impl Tagger {
    /// On one thread, with wasm SIMD.
    pub fn cpu() -> Tagger {
        Self::default()
    }

    /// On WebGPU. Only the `gpu` build can, and only once. A failure throws an error whose name is
    /// `GpuError`.
    pub async fn webgpu() -> Result<Tagger, js_sys::Error> {
        let failure = |cause: &str| {
            let error = js_sys::Error::new(cause);
            error.set_name("GpuError");
            error
        };
        #[cfg(feature = "gpu")]
        return match Gpu::open_preferred().await {
            Ok(gpu) => Ok(Self {
                gpu: Some(gpu),
                ..Self::default()
            }),
            Err(error) => Err(failure(&error.to_string())),
        };
        #[cfg(not(feature = "gpu"))]
        Err(failure("this build has no WebGPU engine"))
    }

    /// Why the CPU has taken over from WebGPU, if it has.
    #[wasm_bindgen(getter, js_name = gpuFailure)]
    pub fn gpu_failure(&self) -> Option<String> {
        self.gpu_failure.get().cloned()
    }

    /// Checks a whole `.backbone` file, and returns its identity.
    pub fn identify(bytes: &[u8]) -> Result<String, JsError> {
        Ok(Backbone::from_bytes(bytes)?.id().to_string())
    }

    /// Loads a `.backbone` file, and returns its identity. Blocks that it shares with another are
    /// held once.
    #[wasm_bindgen(js_name = addBackbone)]
    pub async fn add_backbone(&mut self, bytes: Vec<u8>) -> Result<String, JsError> {
        let backbone = Backbone::from_bytes(&bytes)?;
        let id = backbone.id();
        if !self.network.holds(id) {
            self.started = None;
            self.network.add(backbone);
        }
        Ok(id.to_string())
    }

    /// On the CPU, each gets a share of every picture's views, to pass to [`Self::help`] of a
    /// tagger with the same backbones in another worker. If one fails, its share is done here.
    #[wasm_bindgen(js_name = shareWith)]
    pub fn share_with(
        &mut self,
        #[wasm_bindgen(unchecked_param_type = "Helper[]")] helpers: Vec<Function>,
    ) {
        self.helpers = helpers;
        self.started = None;
    }

    /// Does another tagger's share.
    pub async fn help(&mut self, request: Vec<u8>) -> Result<Vec<u8>, JsError> {
        Ok(postcard::to_stdvec(
            &self
                .started()
                .await?
                .engine()
                .submit(postcard::from_bytes(&request)?)
                .await?,
        )?)
    }

    /// Prepares the weights and compiles the kernels, which the next picture would otherwise wait
    /// for.
    pub async fn start(&mut self) -> Result<(), JsError> {
        self.started().await.map(drop)
    }

    /// Whether it holds the backbones that the head was trained on.
    #[wasm_bindgen(js_name = canRun)]
    pub fn can_run(&self, head: &Head) -> bool {
        head.deep()
            .backbones()
            .iter()
            .all(|&id| self.network.holds(id))
    }

    /// Every label, likeliest first, and whether the picture is familiar to the head.
    #[wasm_bindgen(unchecked_return_type = "Judged")]
    pub async fn tag(&mut self, head: &Head, picture: &Picture) -> Result<JsValue, JsError> {
        let prediction = self.started().await?.tag(&head.0, &picture.0).await?;
        to_js(&Judged::of(&prediction))
    }

    /// Like `tag`, with the evidence for the first label drawn over the picture. Nearest neighbours
    /// give none.
    #[wasm_bindgen(unchecked_return_type = "Explained")]
    pub async fn explain(&mut self, head: &Head, picture: &Picture) -> Result<JsValue, JsValue> {
        let prediction = self
            .started()
            .await?
            .explain(&head.0, &picture.0)
            .await
            .map_err(JsError::from)?;
        Judged::of(&prediction).with_heat(prediction.evidence(), picture)
    }

    /// Gives a sensor its camera's next frame, at a time from `performance.now()`. The scores are
    /// smoothed over the recent frames, and `isFresh` is false for a frame that had not changed and
    /// so was not tagged.
    #[wasm_bindgen(unchecked_return_type = "Observed")]
    pub async fn observe(
        &mut self,
        sensor: &mut Sensor,
        picture: &Picture,
        milliseconds: f64,
        explains: bool,
    ) -> Result<JsValue, JsValue> {
        let time = Duration::try_from_secs_f64(milliseconds / 1000.0).map_err(JsError::from)?;
        sensor
            .observe(self.started().await?, picture, time, explains)
            .await
    }

    /// Adds a frame to a camera's lesson, with its `features` and, if that is known, its time from
    /// `Date.now()`.
    pub async fn study(
        &mut self,
        lesson: &mut CameraLesson,
        label: String,
        picture: &Picture,
        features: Vec<f32>,
        milliseconds: Option<f64>,
    ) -> Result<(), JsError> {
        let time = milliseconds
            .and_then(|milliseconds| Duration::try_from_secs_f64(milliseconds / 1000.0).ok());
        Ok(lesson
            .study(self.started().await?, label, picture, features, time)
            .await?)
    }

    /// The vector that the head reads.
    pub async fn features(&mut self, head: &Head, picture: &Picture) -> Result<Vec<f32>, JsError> {
        Ok(self.started().await?.features(&head.0, &picture.0).await?)
    }
}

impl Tagger {
    async fn started(&mut self) -> Result<&hdf_core::Tagger, JsError> {
        let tagger = match self.started.take() {
            Some(tagger) => tagger,
            None => {
                // A small first pass has the kernels compiled.
                let engine = self.engine();
                let grey = hdf_core::Picture::from_rgb(1, 1, vec![200; 3]);
                let views = View::cut(&grey.expect("one pixel"), &[ViewGroup::Whole], 48)
                    .into_values()
                    .flatten()
                    .collect();
                engine
                    .submit(Request {
                        views,
                        backbones: self.network.backbones(),
                        readout: Readout::Averages,
                    })
                    .await?;
                hdf_core::Tagger::with_engine(engine)
            }
        };
        Ok(self.started.insert(tagger))
    }

    fn engine(&self) -> Box<dyn Engine> {
        #[cfg(feature = "gpu")]
        if let (Some(gpu), None) = (&self.gpu, self.gpu_failure.get()) {
            let failure = Arc::clone(&self.gpu_failure);
            let report = move |error: &hdf_core::Error| _ = failure.set(error.to_string());
            return with_cpu_fallback(&self.network, gpu.portable_engine(&self.network), report);
        }
        Box::new(Helped {
            own: CpuEngine::new(&self.network),
            helpers: SendWrapper::new(self.helpers.clone()),
        })
    }
}
