#[cfg(feature = "weight-free")]
use crate::weight_free::Canvas;
use crate::{Engine, Error, Evidence, Extractor, Head, Method, Picture, Readings, Readout, Result, Sightings, Tag};

/// A head with its engines: a picture in, tags out.
pub struct Tagger {
    head: Head,
    /// For a deep head.
    extractor: Option<Extractor>,
}

impl Tagger {
    /// Takes one engine for each backbone that the head [needs](Method::needs), in that order.
    pub fn new(head: Head, engines: Vec<Box<dyn Engine>>) -> Result<Self> {
        let start = |deep: &crate::Deep| {
            let extractor = Extractor::new(deep.recipe.clone(), engines)?;
            deep.accept(&extractor.backbones()).map(|()| extractor)
        };
        Ok(Self { extractor: head.method.deep().map(start).transpose()?, head })
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Keeps the engines. It hands the new head back if that needs other backbones.
    pub fn replace_head(&mut self, head: Head) -> Option<Head> {
        if head.method.needs() != self.head.method.needs() {
            return Some(head);
        }
        if let (Some(extractor), Some(deep)) = (&mut self.extractor, head.method.deep()) {
            extractor.recipe = deep.recipe.clone();
        }
        self.head = head;
        None
    }

    /// The vector that the head reads.
    pub fn features(&mut self, picture: &Picture) -> Result<Vec<f32>> {
        Ok(match &self.head.method {
            Method::Deep(deep) => {
                self.extractor.as_mut().expect("a deep head has engines").read(picture)?.features(&deep.recipe)
            }
            #[cfg(feature = "weight-free")]
            Method::WeightFree(encoder) => encoder.encode(&Canvas::of(picture)),
        })
    }

    /// Every label, likeliest first.
    pub fn tag(&mut self, picture: &Picture) -> Result<Vec<Tag>> {
        self.features(picture).map(|features| self.head.tags(&features))
    }

    /// The tags, and where the evidence for the first one lies, from the same passes.
    pub fn explain(&mut self, picture: &Picture) -> Result<(Vec<Tag>, Evidence)> {
        let Extractor { recipe, engines } = self.extractor.as_mut().ok_or(Error::NoEvidence)?;
        let views = recipe.cut(picture, &recipe.groups());
        let mut maps = Sightings::new();
        for (kind, group) in recipe.sightings() {
            let engine = engines.get_mut(&kind).expect("each backbone has its engine");
            maps.insert((kind, group), engine.run(&views[&group].iter().collect::<Vec<_>>(), Readout::Maps)?);
        }
        let evidence = Evidence::for_top_class(&self.head, &maps).ok_or(Error::NoEvidence)?;
        Ok((self.head.tags(&Readings::mean_of(&maps).features(recipe)), evidence))
    }
}
