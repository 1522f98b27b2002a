use crate::{Engine, Error, Evidence, Extractor, Head, Picture, Readings, Readout, Result, Sightings, Tag, View};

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

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Keeps the engines. It fails, and changes nothing, if the new head needs other backbones.
    pub fn replace_head(&mut self, head: &Head) -> Result<()> {
        if head.recipe.backbones() != self.head.recipe.backbones() {
            return Err(Error::Recipe("it needs other backbones".to_owned()));
        }
        head.accept(&self.extractor.backbones())?;
        (self.extractor.recipe, self.head) = (head.recipe.clone(), head.clone());
        Ok(())
    }

    /// A probability for each class, in the head's order.
    pub fn scores(&mut self, picture: &Picture) -> Result<Vec<f32>> {
        Ok(self.head.classifier.scores(&self.extractor.read(picture)?.features(&self.head.recipe)))
    }

    /// Every label, likeliest first.
    pub fn tag(&mut self, picture: &Picture) -> Result<Vec<Tag>> {
        Ok(self.head.tags(&self.extractor.read(picture)?.features(&self.head.recipe)))
    }

    /// The tags, and where the evidence for the first one lies, from the same passes.
    pub fn explain(&mut self, picture: &Picture) -> Result<(Vec<Tag>, Evidence)> {
        let recipe = &self.head.recipe;
        let views = View::cut(picture, &recipe.groups(), recipe.side);
        let mut maps = Sightings::new();
        for (kind, group) in recipe.sightings() {
            let engine = self.extractor.engines.get_mut(&kind).expect("each backbone has its engine");
            maps.insert((kind, group), engine.run(&views[&group].iter().collect::<Vec<_>>(), Readout::Maps)?);
        }
        Ok((self.head.tags(&Readings::mean_of(&maps).features(recipe)), Evidence::for_top_class(&self.head, &maps)))
    }
}
