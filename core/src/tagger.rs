use std::collections::BTreeMap;

use crate::{Engine, Evidence, Extractor, Head, Picture, Readings, Readout, Result, Tag, Taps, View};

/// A head with its engines: a picture in, tags out.
pub struct Tagger {
    head: Head,
    extractor: Extractor,
}

impl Tagger {
    /// Takes one engine for each of the recipe's backbones, object before scene.
    pub fn new(head: Head, engines: Vec<Box<dyn Engine>>) -> Result<Self> {
        let extractor = Extractor::new(head.recipe.clone(), engines)?;
        head.accept(&extractor.backbones())?;
        Ok(Self { head, extractor })
    }

    /// Every label, likeliest first.
    pub fn tag(&mut self, picture: &Picture) -> Result<Vec<Tag>> {
        Ok(self.head.tags(&self.extractor.read(picture)?.features(&self.head.recipe)))
    }

    /// The tags, and where the evidence for the first one lies, from the same passes.
    pub fn explain(&mut self, picture: &Picture) -> Result<(Vec<Tag>, Evidence)> {
        let recipe = &self.head.recipe;
        let mut readings = Readings::default();
        let views = View::cut(picture, &readings.missing(recipe), recipe.side);
        let mut maps = BTreeMap::new();
        for (kind, group) in recipe.sightings() {
            let engine = self.extractor.engines.get_mut(&kind).expect("each backbone has its engine");
            let taps = engine.run(&views[&group].iter().collect::<Vec<_>>(), Readout::Maps)?;
            readings.0.insert((kind, group), Taps::mean(&taps));
            maps.insert((kind, group), taps);
        }
        Ok((self.head.tags(&readings.features(recipe)), Evidence::for_top_class(&self.head, &readings, &maps)))
    }
}
