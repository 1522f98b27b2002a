//! L-BFGS for smooth, strongly convex objectives.

use std::collections::VecDeque;

use ndarray::Array1;

const MEMORY: usize = 8;
const MOST_STEPS: usize = 500;

/// Moves `point` towards the minimum until the gradient's length is at most `tolerance` times the
/// point's. `objective` gives the value and the gradient.
pub fn minimise(point: &mut Array1<f32>, tolerance: f32, objective: impl Fn(&Array1<f32>) -> (f64, Array1<f32>)) {
    let (mut value, mut gradient) = objective(point);
    let mut history = VecDeque::new();
    for _ in 0..MOST_STEPS {
        if gradient.dot(&gradient) <= tolerance * tolerance * point.dot(point) {
            return;
        }
        let mut step = direction(&gradient, &history);
        let mut halvings = 0..20;
        let (next, next_value, next_gradient) = loop {
            let next = &*point + &step;
            let (next_value, next_gradient) = objective(&next);
            if next_value < value + 1e-4 * f64::from(step.dot(&gradient)) {
                break (next, next_value, next_gradient);
            }
            if halvings.next().is_none() {
                // Rounding hides whatever descent is left.
                return;
            }
            step *= 0.5;
        };
        let change = &next_gradient - &gradient;
        let curvature = step.dot(&change);
        if curvature > 0.0 {
            history.truncate(MEMORY - 1);
            history.push_front(Move { step, change, curvature });
        }
        (*point, value, gradient) = (next, next_value, next_gradient);
    }
}

/// A past step, and what it did to the gradient.
struct Move {
    step: Array1<f32>,
    change: Array1<f32>,
    curvature: f32,
}

/// The two-loop recursion. `history` is newest first.
fn direction(gradient: &Array1<f32>, history: &VecDeque<Move>) -> Array1<f32> {
    let mut direction = -gradient;
    let Some(newest) = history.front() else {
        return direction / gradient.dot(gradient).sqrt().max(1.0);
    };
    let mut weights = Vec::with_capacity(history.len());
    for past in history {
        let weight = past.step.dot(&direction) / past.curvature;
        direction.scaled_add(-weight, &past.change);
        weights.push(weight);
    }
    direction *= newest.curvature / newest.change.dot(&newest.change);
    for (past, weight) in history.iter().zip(weights).rev() {
        let correction = weight - past.change.dot(&direction) / past.curvature;
        direction.scaled_add(correction, &past.step);
    }
    direction
}
