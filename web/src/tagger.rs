use hdf_core::{Backbone, BackboneId, CpuEngine, Evidence, Readings, Readout, Sightings, Taps, View, ViewGroup};
#[cfg(feature = "gpu")]
use hdf_core::{Gpu, GpuEngine};
use wasm_bindgen::prelude::*;

use crate::head::Head;
use crate::picture::{ImageData, Picture};
use crate::to_js;

enum Engine {
    Cpu(Box<CpuEngine>),
    #[cfg(feature = "gpu")]
    Gpu(Box<GpuEngine>),
}

impl Engine {
    async fn run(&mut self, views: &[&View], readout: Readout) -> hdf_core::Result<Vec<Taps>> {
        match self {
            Self::Cpu(engine) => hdf_core::Engine::run(&mut **engine, views, readout),
            #[cfg(feature = "gpu")]
            Self::Gpu(engine) => {
                // A browser that could not allocate a buffer skips the work, and says so only on its console.
                let is_real = |taps: &Taps| taps[hdf_core::Tap::Pool3].iter().sum::<f32>().is_normal();
                let taps = Some(engine.run_async(views, readout).await?).filter(|taps| taps.iter().all(is_real));
                taps.ok_or_else(|| hdf_core::Error::Gpu("it gave no values".to_owned()))
            }
        }
    }
}

/// Backbones on one device. Await each call before making the next.
#[wasm_bindgen]
#[derive(Default)]
pub struct Tagger {
    #[cfg(feature = "gpu")]
    gpu: Option<Gpu>,
    engines: Vec<(BackboneId, Engine)>,
}

#[wasm_bindgen]
impl Tagger {
    /// On one thread, with wasm SIMD.
    pub fn cpu() -> Tagger {
        Self::default()
    }

    /// On WebGPU. Only the `gpu` build can, and only once.
    pub async fn webgpu() -> Result<Tagger, JsError> {
        #[cfg(feature = "gpu")]
        return Ok(Self { gpu: Some(Gpu::open_preferred().await?), engines: Vec::new() });
        #[cfg(not(feature = "gpu"))]
        Err(JsError::new("this build has no WebGPU engine"))
    }

    /// Loads a `.backbone` file, and returns its identity.
    #[wasm_bindgen(js_name = addBackbone)]
    pub async fn add_backbone(&mut self, bytes: Vec<u8>) -> Result<String, JsError> {
        let backbone = Backbone::from_bytes(&bytes)?;
        if self.engine(backbone.id()).is_none() {
            // A small first pass has the kernels compiled before any picture waits on them.
            let (mut engine, grey) = (self.start(&backbone)?, hdf_core::Picture::from_rgb(1, 1, vec![200; 3]));
            let views = View::cut(&grey.expect("one pixel"), &[ViewGroup::Whole], 48);
            engine.run(&[&views[&ViewGroup::Whole][0]], Readout::Averages).await?;
            self.engines.push((backbone.id(), engine));
        }
        Ok(backbone.id().to_string())
    }

    /// Whether it holds the backbones that the head was trained on.
    #[wasm_bindgen(js_name = canRun)]
    pub fn can_run(&mut self, head: &Head) -> bool {
        head.deep().backbones.iter().all(|&id| self.engine(id).is_some())
    }

    /// Every label, likeliest first.
    #[wasm_bindgen(unchecked_return_type = "Tag[]")]
    pub async fn tag(&mut self, head: &Head, picture: &Picture) -> Result<JsValue, JsError> {
        to_js(&head.0.tags(&self.features(head, picture).await?))
    }

    /// The tags, and the evidence for the first one drawn over the picture. Nearest neighbours give none.
    #[wasm_bindgen(unchecked_return_type = "Explained")]
    pub async fn explain(&mut self, head: &Head, picture: &Picture) -> Result<JsValue, JsValue> {
        let maps = self.sight(head, picture, Readout::Maps).await?;
        let tags = head.0.tags(&Readings::mean_of(&maps).features(&head.deep().recipe));
        let heat = Evidence::for_top_class(&head.0, &maps).map(|found| ImageData::from(found.overlay(&picture.0)));
        let explained = js_sys::Object::new();
        js_sys::Reflect::set(&explained, &"tags".into(), &to_js(&tags)?)?;
        js_sys::Reflect::set(&explained, &"heat".into(), &heat.into())?;
        Ok(explained.into())
    }

    /// The vector that the head reads.
    pub async fn features(&mut self, head: &Head, picture: &Picture) -> Result<Vec<f32>, JsError> {
        Ok(Readings::mean_of(&self.sight(head, picture, Readout::Averages).await?).features(&head.deep().recipe))
    }
}

impl Tagger {
    fn start(&self, backbone: &Backbone) -> hdf_core::Result<Engine> {
        #[cfg(feature = "gpu")]
        if let Some(gpu) = &self.gpu {
            return Ok(Engine::Gpu(Box::new(GpuEngine::new(backbone, gpu)?)));
        }
        Ok(Engine::Cpu(Box::new(CpuEngine::new(backbone))))
    }

    fn engine(&mut self, id: BackboneId) -> Option<&mut Engine> {
        self.engines.iter_mut().find(|(held, _)| *held == id).map(|(_, engine)| engine)
    }

    async fn sight(&mut self, head: &Head, picture: &Picture, readout: Readout) -> Result<Sightings, JsError> {
        let recipe = &head.deep().recipe;
        let views = recipe.cut(&picture.0, &recipe.groups());
        let mut sightings = Sightings::new();
        for (kind, id) in head.deep().needs() {
            let missing = || JsError::new(&format!("the head needs the {kind} backbone {id:.12}"));
            let engine = self.engine(id).ok_or_else(missing)?;
            // One call for all the groups, so that the deep layers' weights are read once.
            let keys: Vec<_> = recipe.sightings().filter(|key| key.0 == kind).collect();
            let batch: Vec<&View> = keys.iter().flat_map(|(_, group)| &views[group]).collect();
            let mut taps = engine.run(&batch, readout).await?.into_iter();
            sightings.extend(keys.into_iter().map(|key| (key, taps.by_ref().take(key.1.count()).collect())));
        }
        Ok(sightings)
    }
}
