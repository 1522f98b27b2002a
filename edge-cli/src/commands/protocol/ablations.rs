//! The variations that the papers' own tables make.

use hdf_core::Result;
use hdf_core::head::Deep;
use hdf_core::recipe::{Aggregation, Parts, Recipe, Tap};
use hdf_core::weight_free::{Design, FusionOptions};

use super::published::Tables;
use crate::dataset::Basis;

/// Features to score, and the HDF paper's nearest figure in per cent.
pub struct Variant {
    pub name: String,
    pub basis: Basis,
    pub paper: Option<f64>,
}

pub fn of(basis: &Basis, tables: Option<Tables>) -> Result<Vec<Variant>> {
    match basis {
        Basis::Deep(deep) => of_hdf(deep, tables),
        Basis::WeightFree(Design::Superpixel(options)) => Ok(of_superpixels(options)),
        Basis::WeightFree(_) => Ok(Vec::new()),
    }
}

/// Each stream alone and each aggregation, at pool5.
fn of_hdf(deep: &Deep, tables: Option<Tables>) -> Result<Vec<Variant>> {
    let variant = |name: String, recipe: Recipe, paper| {
        let backbones = deep
            .needs()
            .filter(|(kind, _)| recipe.backbones().contains(kind))
            .map(|(_, id)| id)
            .collect();
        Deep::new(recipe, backbones).map(|deep| Variant {
            name,
            basis: Basis::Deep(deep),
            paper,
        })
    };
    let pool5 = Recipe {
        taps: vec![Tap::Pool5],
        shared_taps: Vec::new(),
        ..deep.recipe().clone()
    };
    let mut variants = Vec::new();
    for &stream in &pool5.streams {
        let parts = if stream.is_whole() {
            Parts::None
        } else {
            pool5.parts
        };
        let recipe = Recipe {
            streams: vec![stream],
            parts,
            ..pool5.clone()
        };
        variants.push(variant(
            stream.to_string(),
            recipe,
            tables.map(|tables| tables.streams[stream as usize]),
        ));
    }
    let aggregations = [
        Aggregation::Max,
        Aggregation::Mean,
        Aggregation::Min,
        Aggregation::Concat,
    ];
    for (at, aggregation) in aggregations
        .into_iter()
        .enumerate()
        .filter(|_| pool5.streams.len() > 1)
    {
        let paper = tables.map(|tables| tables.aggregations[at]);
        variants.push(variant(
            format!("{aggregation:?}"),
            Recipe {
                aggregation,
                ..pool5.clone()
            },
            paper,
        ));
    }
    variants.into_iter().collect()
}

/// Each cue alone, and all of them with the projection switched.
fn of_superpixels(options: &FusionOptions) -> Vec<Variant> {
    let variant = |name: String, options| Variant {
        name,
        basis: Basis::WeightFree(Design::Superpixel(options)),
        paper: None,
    };
    let alone = options.cues.iter().filter(|_| options.cues.len() > 1);
    let alone = alone.map(|&cue| {
        variant(
            format!("{cue:?} alone"),
            FusionOptions {
                cues: vec![cue],
                ..options.clone()
            },
        )
    });
    let switched = if options.pca {
        "Without PCA"
    } else {
        "With PCA"
    };
    alone
        .chain([variant(
            switched.to_owned(),
            FusionOptions {
                pca: !options.pca,
                ..options.clone()
            },
        )])
        .collect()
}
