//! What `train` and `protocol` are asked to learn: the options of HDF and of the weight-free
//! methods.

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use hdf_core::recipe::Preset;
use hdf_core::training::Learner;
use hdf_core::weight_free::{Cue, Design, FusionOptions, WordOptions};

use super::options::{Global, RecipeChanges, on_backbones, within};
use crate::dataset::Basis;
use crate::io::Usage;
use crate::store::Home;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum AnyPreset {
    /// HDF on the whole picture: 1 pass
    Fast,
    /// HDF on the whole and its quadrants: 5 passes
    Balanced,
    /// HDF on the whole and 20 slices, pool5 only: 21 passes
    Paper,
    /// No weights: a 16x16 thumbnail
    Tiny,
    /// No weights: Gabor energies on a grid
    Gist,
    /// No weights: a bag of visual words
    Bow,
    /// No weights: bags of words over a spatial pyramid
    Pyramid,
    /// No weights: Fisher vectors
    Fisher,
    /// No weights: sparse codes of superpixels
    Superpixel,
}

#[derive(Clone, Copy, ValueEnum)]
enum ClassifierName {
    Logistic,
    /// Linear, each class against the rest
    Svm,
    /// Nearest neighbours; the head then holds every training picture's features
    Knn,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum CueName {
    Gist,
    Sift,
    Colour,
}

#[derive(Args)]
pub struct PlanOptions {
    /// What reads the features [default: logistic; for tiny, knn]
    #[arg(long, value_enum)]
    classifier: Option<ClassifierName>,
    #[command(flatten)]
    recipe: RecipeChanges,
    #[command(flatten)]
    design: DesignChanges,
}

#[derive(Args)]
#[command(next_help_heading = "Weight-free presets")]
struct DesignChanges {
    /// The size of the vocabulary, mixture or dictionary [default: 1000 for bow, 400 for pyramid,
    /// 128 for fisher, 1024 for superpixel]
    #[arg(long, value_name = "N", value_parser = within(Design::SIZES))]
    words: Option<usize>,
    /// bow, pyramid: how many of the nearest words share a patch's vote; 1 is hard assignment
    /// [default: 5]
    #[arg(long, value_name = "K", value_parser = within(Design::SOFT))]
    soft: Option<usize>,
    /// bow, pyramid: weigh rare words more
    #[arg(long)]
    tf_idf: bool,
    /// pyramid: its depth [default: 3]
    #[arg(long, value_name = "N", value_parser = within(Design::LEVELS))]
    levels: Option<usize>,
    /// pyramid: join GIST to the words
    #[arg(long)]
    with_gist: bool,
    /// superpixel: the descriptions to fuse [default: all]
    #[arg(long, value_enum, value_delimiter = ',')]
    cues: Vec<CueName>,
    /// superpixel: fuse them at their full length
    #[arg(long)]
    no_pca: bool,
}

pub struct Plan {
    /// The preset's.
    pub name: String,
    features: Features,
    pub learner: Learner,
}

enum Features {
    Deep(Preset),
    WeightFree(Design),
}

impl PlanOptions {
    /// An option that none of the presets takes is a mistake, and not ignored.
    pub fn plans(&self, presets: &[AnyPreset]) -> Result<Vec<Plan>> {
        use AnyPreset::{Balanced, Bow, Fast, Fisher, Paper, Pyramid, Superpixel};
        let DesignChanges {
            words,
            soft,
            tf_idf,
            levels,
            with_gist,
            ref cues,
            no_pca,
        } = self.design;
        let rules: [(bool, &[AnyPreset], _); 5] = [
            (
                self.recipe.any(),
                &[Fast, Balanced, Paper],
                "the recipe options need the fast, balanced or paper preset",
            ),
            (
                words.is_some(),
                &[Bow, Pyramid, Fisher, Superpixel],
                "--words needs bow, pyramid, fisher or superpixel",
            ),
            (
                soft.is_some() || tf_idf,
                &[Bow, Pyramid],
                "--soft and --tf-idf need the bow or pyramid preset",
            ),
            (
                levels.is_some() || with_gist,
                &[Pyramid],
                "--levels and --with-gist need the pyramid preset",
            ),
            (
                !cues.is_empty() || no_pca,
                &[Superpixel],
                "--cues and --no-pca need the superpixel preset",
            ),
        ];
        for (is_given, takers, complaint) in rules {
            if is_given && !presets.iter().any(|preset| takers.contains(preset)) {
                bail!(Usage(complaint));
            }
        }
        presets.iter().map(|&preset| self.plan(preset)).collect()
    }

    pub fn is_any_given(&self) -> bool {
        let DesignChanges {
            words,
            soft,
            tf_idf,
            levels,
            with_gist,
            ref cues,
            no_pca,
        } = self.design;
        let has_design = words.or(soft).or(levels).is_some()
            || tf_idf
            || with_gist
            || !cues.is_empty()
            || no_pca;
        self.classifier.is_some() || self.recipe.any() || has_design
    }

    pub fn basis(&self, plan: &Plan, global: &Global, home: &Home) -> Result<Basis> {
        Ok(match &plan.features {
            Features::Deep(preset) => {
                let backbones = global.backbones(home)?;
                let recipe = self
                    .recipe
                    .recipe(*preset, global.kinds())
                    .counting_shared_taps_once(&backbones);
                Basis::Deep(on_backbones(recipe, &backbones)?)
            }
            Features::WeightFree(design) => Basis::WeightFree(design.clone()),
        })
    }

    fn plan(&self, preset: AnyPreset) -> Result<Plan> {
        let features = self.design.features(preset);
        if let Features::WeightFree(design) = &features {
            design.check()?;
        }
        let learner = match self.classifier {
            Some(ClassifierName::Svm) => Learner::Svm,
            Some(ClassifierName::Knn) => Learner::Knn,
            None if preset == AnyPreset::Tiny => Learner::Knn,
            Some(ClassifierName::Logistic) | None => Learner::Logistic,
        };
        let name = preset
            .to_possible_value()
            .expect("no preset is hidden")
            .get_name()
            .to_owned();
        Ok(Plan {
            name,
            features,
            learner,
        })
    }
}

impl DesignChanges {
    fn features(&self, preset: AnyPreset) -> Features {
        let size = |default| self.words.unwrap_or(default);
        let bag = WordOptions {
            words: size(1000),
            soft: self.soft.unwrap_or(5),
            tf_idf: self.tf_idf,
            levels: 1,
            with_gist: false,
        };
        let is_chosen = |&cue: &Cue| {
            self.cues.is_empty() || self.cues.iter().any(|&name| name as usize == cue as usize)
        };
        Features::WeightFree(match preset {
            AnyPreset::Fast => return Features::Deep(Preset::Fast),
            AnyPreset::Balanced => return Features::Deep(Preset::Balanced),
            AnyPreset::Paper => return Features::Deep(Preset::Paper),
            AnyPreset::Tiny => Design::Tiny,
            AnyPreset::Gist => Design::Gist,
            AnyPreset::Bow => Design::Words(bag),
            AnyPreset::Pyramid => Design::Words(WordOptions {
                words: size(400),
                levels: self.levels.unwrap_or(3),
                with_gist: self.with_gist,
                ..bag
            }),
            AnyPreset::Fisher => Design::Fisher {
                gaussians: size(128),
            },
            AnyPreset::Superpixel => {
                let cues = Cue::ALL.into_iter().filter(is_chosen).collect();
                Design::Superpixel(FusionOptions {
                    atoms: size(1024),
                    cues,
                    pca: !self.no_pca,
                })
            }
        })
    }
}
