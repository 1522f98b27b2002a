//! The losses of logistic regression and the SVM, each as the best move for one example.

use super::linear::softmax;

/// One example, as the solver meets it.
pub struct Example<'a> {
    pub class: usize,
    /// What its loss is multiplied by.
    pub cost: f32,
    /// How far its own logits move for a unit of pull.
    pub reach: f32,
    pub logits: &'a mut [f32],
    /// For each class, how much of this example the weights hold. At the minimum, that is its
    /// loss's slope downhill.
    pub pulls: &'a mut [f32],
}

/// Moves an example's pulls to their best values, with all the others' held still.
pub type Loss = fn(Example);

/// Multinomial logistic regression's, by damped Newton steps.
pub fn log_loss(
    Example {
        class,
        cost,
        reach,
        logits,
        pulls,
    }: Example,
) {
    const MOST_STEPS: usize = 12;
    /// The softmax is near enough to linear over this change of logit.
    const SHORT: f32 = 0.5;
    let mut scores = vec![0.0; logits.len()];
    let mut moves = scores.clone();
    for _ in 0..MOST_STEPS {
        scores.copy_from_slice(logits);
        softmax(&mut scores);
        for (at, (change, score)) in moves.iter_mut().zip(&mut scores).enumerate() {
            let ease = (1.0 + cost * reach * *score).recip();
            *change = ease * (cost * (f32::from(at == class) - *score) - pulls[at]);
            *score *= ease;
        }
        // The pulls sum to zero.
        let excess = moves.iter().sum::<f32>() / scores.iter().sum::<f32>();
        for (change, score) in moves.iter_mut().zip(&scores) {
            *change -= excess * score;
        }
        let (least, most) = moves.iter().fold((0.0f32, 0.0f32), |(least, most), &at| {
            (least.min(at), most.max(at))
        });
        let span = reach * (most - least);
        let share = if span > SHORT {
            span.ln_1p() / span
        } else {
            1.0
        };
        for ((pull, logit), change) in pulls.iter_mut().zip(&mut *logits).zip(&moves) {
            *pull += share * change;
            *logit += share * change * reach;
        }
        if span <= SHORT {
            break;
        }
    }
}

/// One SVM for each class against the rest, squared as LIBLINEAR's is by default.
pub fn squared_hinge(
    Example {
        class,
        cost,
        reach,
        logits,
        pulls,
    }: Example,
) {
    for (machine, (pull, logit)) in pulls.iter_mut().zip(logits).enumerate() {
        let side = if machine == class { 1.0 } else { -1.0 };
        let shortfall = 1.0 - side * (*logit - reach * *pull);
        *pull = side * shortfall.max(0.0) / (reach + 0.5 / cost);
    }
}
