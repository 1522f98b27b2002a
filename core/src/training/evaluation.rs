//! Scoring predictions against known classes.

/// The classes, likeliest first. Of two that tie, the earlier one leads.
pub(crate) fn ranking(scores: &[f32]) -> Vec<usize> {
    let mut classes: Vec<usize> = (0..scores.len()).collect();
    classes.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    classes
}

/// A running tally of predictions.
#[derive(Clone, Debug)]
pub struct Evaluation {
    confusion: Vec<Vec<usize>>,
    in_top_five: usize,
}

impl Evaluation {
    /// With no pictures yet.
    pub fn new(classes: usize) -> Self {
        Self {
            confusion: vec![vec![0; classes]; classes],
            in_top_five: 0,
        }
    }

    /// Counts one picture, and returns the class that its scores predict.
    pub fn record(&mut self, truth: usize, scores: &[f32]) -> usize {
        let ranking = ranking(scores);
        self.confusion[truth][ranking[0]] += 1;
        self.in_top_five += usize::from(ranking.iter().take(5).any(|&class| class == truth));
        ranking[0]
    }

    /// Counts as `[true class][predicted class]`.
    pub fn confusion(&self) -> &[Vec<usize>] {
        &self.confusion
    }

    /// How many were counted.
    pub fn pictures(&self) -> usize {
        self.classes().map(|class| self.pictures_of(class)).sum()
    }

    /// How many truly had this class.
    pub fn pictures_of(&self, class: usize) -> usize {
        self.confusion[class].iter().sum()
    }

    /// The share whose likeliest class was right.
    pub fn accuracy(&self) -> f64 {
        share(
            self.classes()
                .map(|class| self.confusion[class][class])
                .sum(),
            self.pictures(),
        )
        .unwrap_or(0.0)
    }

    /// The share whose class was among the five likeliest.
    pub fn top_five(&self) -> f64 {
        share(self.in_top_five, self.pictures()).unwrap_or(0.0)
    }

    /// `None` for a class with no pictures.
    pub fn recall(&self, class: usize) -> Option<f64> {
        share(self.confusion[class][class], self.pictures_of(class))
    }

    /// `None` for a class that was never predicted.
    pub fn precision(&self, class: usize) -> Option<f64> {
        share(
            self.confusion[class][class],
            self.confusion.iter().map(|row| row[class]).sum(),
        )
    }

    /// Accuracy with every class that has pictures counting alike.
    pub fn mean_recall(&self) -> f64 {
        let recalls: Vec<f64> = self
            .classes()
            .filter_map(|class| self.recall(class))
            .collect();
        recalls.iter().sum::<f64>() / recalls.len().max(1) as f64
    }

    /// `(true class, predicted class, count)` for each kind of mistake, commonest first.
    pub fn confusions(&self) -> Vec<(usize, usize, usize)> {
        let cells = self.classes().flat_map(|truth| {
            self.classes()
                .map(move |taken| (truth, taken, self.confusion[truth][taken]))
        });
        let mut mistakes: Vec<_> = cells
            .filter(|&(truth, taken, count)| truth != taken && count > 0)
            .collect();
        mistakes.sort_by_key(|&(.., count)| std::cmp::Reverse(count));
        mistakes
    }

    fn classes(&self) -> std::ops::Range<usize> {
        0..self.confusion.len()
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The range in which a true share lies 19 times in 20, given the share found in so many trials.
/// Unlike the usual interval, this one does not shrink to nothing at a share of 1.
pub fn wilson_interval(share: f32, trials: f32) -> [f32; 2] {
    const DEVIATIONS: f32 = 1.96;
    let pull = DEVIATIONS * DEVIATIONS / trials;
    let centre = (share + pull / 2.0) / (1.0 + pull);
    let reach = (pull * share * (1.0 - share) + pull * pull / 4.0).sqrt() / (1.0 + pull);
    [(centre - reach).max(0.0), (centre + reach).min(1.0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_follow_from_the_predictions() {
        let mut tally = Evaluation::new(6);
        for truth in [0, 0, 1, 5] {
            assert_eq!(tally.record(truth, &[0.4, 0.3, 0.15, 0.1, 0.04, 0.01]), 0);
        }
        assert_eq!(
            (tally.pictures(), tally.accuracy(), tally.top_five()),
            (4, 0.5, 0.75)
        );
        assert_eq!(
            (tally.recall(0), tally.recall(1), tally.recall(2)),
            (Some(1.0), Some(0.0), None)
        );
        assert_eq!((tally.precision(0), tally.precision(1)), (Some(0.5), None));
        assert_eq!(tally.mean_recall(), 1.0 / 3.0);
        assert_eq!(tally.confusions(), [(1, 0, 1), (5, 0, 1)]);
    }
}
