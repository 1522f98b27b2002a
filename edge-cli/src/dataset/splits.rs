//! Telling a split by its name.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Validation => "validation",
            Self::Test => "test",
        }
    }

    pub fn named(word: &str) -> Option<Self> {
        match word.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validation" | "dev" => Some(Self::Validation),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }

    /// With the name's other words, as in `seg_train` or `Test Set`. Sibling splits have the same
    /// ones.
    pub fn within(name: &str) -> Option<(Self, Vec<String>)> {
        let mut words = words(name);
        let (at, split) = words
            .iter()
            .enumerate()
            .find_map(|(at, word)| Some((at, Self::named(word)?)))?;
        words.remove(at);
        Some((split, words))
    }
}

/// Data sets ship such a folder beside their splits.
pub fn is_unlabelled(name: &str) -> bool {
    const WORDS: [&str; 7] = [
        "unlabelled",
        "unlabeled",
        "pred",
        "predict",
        "prediction",
        "predictions",
        "inference",
    ];
    words(name)
        .iter()
        .any(|word| WORDS.contains(&word.as_str()))
}

fn words(name: &str) -> Vec<String> {
    name.split(|letter: char| !letter.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
