use serde::{Deserialize, Serialize};

use super::linear::Linear;
use super::neighbours::Neighbours;

/// From features to a probability for each class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Classifier {
    Linear(Linear),
    Neighbours(Neighbours),
}

impl Classifier {
    pub fn scores(&self, features: &[f32]) -> Vec<f32> {
        match self {
            Self::Linear(linear) => linear.scores(features),
            Self::Neighbours(neighbours) => neighbours.scores(features),
        }
    }

    pub(crate) fn check(&self, classes: usize, features: usize) -> Result<(), String> {
        let (fits, numbers) = match self {
            Self::Linear(Linear { weights, bias }) => (
                bias.len() == classes && Some(weights.len()) == classes.checked_mul(features),
                [weights, bias],
            ),
            Self::Neighbours(neighbours) => {
                (neighbours.fits(classes, features), neighbours.numbers())
            }
        };
        if !fits {
            return Err("its labels, weights and recipe disagree in size".to_owned());
        }
        if !numbers
            .into_iter()
            .flatten()
            .all(|value| value.abs() < 1e15)
        {
            return Err("a weight is not a usable number".to_owned());
        }
        Ok(())
    }
}
