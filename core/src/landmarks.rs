//! Finding how far a fixed camera has moved, from the edges that all its frames share.
//!
//! Only the directions of edges are compared, and not which side is brighter. Those stay much the
//! same from noon to night, where the brightness itself does not.

use serde::{Deserialize, Serialize};

use crate::Frame;

/// A frame is shrunk to this many cells across, whatever its shape.
const WIDTH: usize = 96;
const FULL_HEIGHT: usize = 64;
/// This many rows are left out at the top and at the bottom, where cameras print a caption that
/// does not move.
const MARGIN: usize = 8;
const HEIGHT: usize = FULL_HEIGHT - 2 * MARGIN;
/// Each cell has two numbers.
const ROW: usize = 2 * WIDTH;
/// Shifts of up to a quarter of the frame are tried.
const REACH_ACROSS: isize = WIDTH as isize / 4;
const REACH_DOWN: isize = FULL_HEIGHT as isize / 4;
/// A step in brightness of this size counts as half an edge, so that noise counts for little.
const FAINT_STEP: f32 = 4.0;
/// Shifts within this many cells of the best one belong to the same peak.
const PEAK_RADIUS: isize = 3;
/// The best shift is believed if it matches this many times better than any other. A street's night
/// frames reach 1.8 against its afternoon's, and frames of other cameras stay under 1.4.
const LEAST_LEAD: f32 = 1.6;
/// Of each class's training frames, this share must line up for the camera to count as fixed.
const LEAST_SHARE_ALIGNED: f32 = 0.75;

/// The edges of one frame.
pub struct Edges(Vec<i16>);

impl Edges {
    /// Finds them in a whole frame.
    pub fn of<'a>(frame: impl Into<Frame<'a>>) -> Self {
        let small = frame.into().within(None).resized(WIDTH, FULL_HEIGHT);
        let grey = image::imageops::grayscale(&small);
        let at = |x: usize, y: usize| f32::from(grey[(x as u32, y as u32)][0]);
        let mut values = Vec::with_capacity(HEIGHT * ROW);
        for y in MARGIN..MARGIN + HEIGHT {
            for x in 0..WIDTH {
                let across = at((x + 1).min(WIDTH - 1), y) - at(x.saturating_sub(1), y);
                let down = at(x, y + 1) - at(x, y - 1);
                // Doubling the gradient's angle makes an edge the same whichever of its sides is
                // brighter.
                let scale = 127.0 / (across * across + down * down + FAINT_STEP * FAINT_STEP);
                values.push(((across * across - down * down) * scale) as i16);
                values.push((2.0 * across * down * scale) as i16);
            }
        }
        Self(values)
    }

    /// How much of the frame is edges, on no particular scale.
    fn strength(&self) -> f32 {
        self.0.iter().map(|&value| f32::from(value).powi(2)).sum()
    }

    /// How well these edges match `other`, where that has moved by this many cells.
    fn agreement(&self, other: &Self, across: isize, down: isize) -> f32 {
        let length = ROW - 2 * across.unsigned_abs();
        let own_rows = self.0.chunks_exact(ROW).skip((-down).max(0) as usize);
        let other_rows = other.0.chunks_exact(ROW).skip(down.max(0) as usize);
        let mut sum = 0;
        for (own, other) in own_rows.zip(other_rows) {
            let own = &own[2 * (-across).max(0) as usize..][..length];
            let other = &other[2 * across.max(0) as usize..][..length];
            sum += own
                .iter()
                .zip(other)
                .map(|(&a, &b)| i32::from(a) * i32::from(b))
                .sum::<i32>();
        }
        sum as f32
    }
}

/// How far a picture has moved to the right and down, in shares of the frame's sides.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shift {
    /// To the left, this is negative.
    pub across: f32,
    /// Upwards, this is negative.
    pub down: f32,
}

impl Shift {
    /// A difference of less than this is within the error of finding a shift.
    pub(crate) const SMALLEST: f32 = 0.008;

    /// The larger of the differences across and down.
    pub(crate) fn distance_to(self, other: Self) -> f32 {
        (self.across - other.across)
            .abs()
            .max((self.down - other.down).abs())
    }

    pub(crate) fn size(self) -> f32 {
        self.distance_to(Self::default())
    }
}

/// Where a frame lies against the landmarks.
#[derive(Debug, PartialEq)]
pub(crate) enum Location {
    Found(Shift),
    /// The frame has plenty of edges, and they are not these.
    Elsewhere,
    /// The frame is too dark, foggy or changed to tell.
    Unclear,
}

/// The edges that a fixed camera's frames share, at 96 by 48 cells. What comes and goes is averaged
/// away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landmarks {
    edges: Vec<i8>,
    /// The median strength of the frames' own edges.
    usual_strength: f32,
}

impl Landmarks {
    /// How many frames [`Landmarks::learn`] needs at most.
    pub const ENOUGH_FRAMES: usize = 24;

    /// Learns from a few frames of each class. Gives `None` unless they line up, as a fixed
    /// camera's do.
    pub fn learn(classes: &[Vec<Edges>]) -> Option<Self> {
        let all: Vec<_> = classes.iter().flatten().collect();
        let mut strengths: Vec<_> = all.iter().map(|edges| edges.strength()).collect();
        strengths.sort_by(f32::total_cmp);
        let usual_strength = *strengths.get(strengths.len() / 2)?;
        let sums = sum_of(&all);

        // A frame that is far too dark to show the landmarks says nothing against them.
        let is_clear = |edges: &&Edges| edges.strength() >= usual_strength / 4.0;
        let mut clear_classes: Vec<Vec<_>> = classes
            .iter()
            .map(|class| class.iter().filter(is_clear).collect())
            .collect();
        clear_classes.retain(|class| !class.is_empty());
        let rest_of = |own: &[&Edges]| {
            let rest = sums.iter().zip(sum_of(own)).map(|(sum, own)| sum - own);
            Self::from_sums(rest.collect(), usual_strength)
        };
        for class in &clear_classes {
            let mut strays = 0;
            for &edges in class {
                strays += usize::from(!rest_of(&[edges]).lines_up_with(edges));
                if strays as f32 > (1.0 - LEAST_SHARE_ALIGNED) * class.len() as f32 {
                    return None;
                }
            }
            // A burst from each of several places lines up within each class, but not across them.
            let shared = Self::from_sums(sum_of(class), usual_strength).as_edges();
            if clear_classes.len() > 1 && !rest_of(class).lines_up_with(&shared) {
                return None;
            }
        }
        Some(Self::from_sums(sums, usual_strength))
    }

    fn lines_up_with(&self, frame: &Edges) -> bool {
        let location = self.locate(frame, Shift::default());
        matches!(location, Location::Found(shift) if shift.size() < Shift::SMALLEST)
    }

    fn as_edges(&self) -> Edges {
        Edges(self.edges.iter().copied().map(i16::from).collect())
    }

    fn from_sums(sums: Vec<i32>, usual_strength: f32) -> Self {
        let largest = sums.iter().map(|sum| sum.abs()).max().unwrap_or(0).max(1);
        let edges = sums
            .iter()
            .map(|&sum| (127.0 * sum as f32 / largest as f32) as i8)
            .collect();
        Self {
            edges,
            usual_strength,
        }
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.edges.len() == HEIGHT * ROW
    }

    /// `expected` is where the frame before lay.
    pub(crate) fn locate(&self, frame: &Edges, expected: Shift) -> Location {
        let own = self.as_edges();
        let agreement = |across, down| own.agreement(frame, across, down);
        let mut tried = Vec::new();
        for down in -REACH_DOWN..=REACH_DOWN {
            for across in -REACH_ACROSS..=REACH_ACROSS {
                tried.push((agreement(across, down), across, down));
            }
        }
        let &(best, across, down) = tried
            .iter()
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .expect("some were tried");
        let is_apart = |&&(_, x, y): &&(f32, isize, isize)| {
            (x - across).abs().max((y - down).abs()) > PEAK_RADIUS
        };
        let runner_up = tried
            .iter()
            .filter(is_apart)
            .map(|&(score, ..)| score)
            .fold(0.0, f32::max);

        if best > LEAST_LEAD * runner_up {
            let finely_across = peak_offset(
                agreement(across - 1, down),
                best,
                agreement(across + 1, down),
            );
            let finely_down = peak_offset(
                agreement(across, down - 1),
                best,
                agreement(across, down + 1),
            );
            return Location::Found(Shift {
                across: (across as f32 + finely_across) / WIDTH as f32,
                down: (down as f32 + finely_down) / FULL_HEIGHT as f32,
            });
        }
        let expected_across = (expected.across * WIDTH as f32).round() as isize;
        let expected_down = (expected.down * FULL_HEIGHT as f32).round() as isize;
        let is_no_better_than_chance = agreement(expected_across, expected_down) < 0.8 * runner_up;
        let has_edges = frame.strength() >= self.usual_strength / 2.0;
        if is_no_better_than_chance && has_edges {
            Location::Elsewhere
        } else {
            Location::Unclear
        }
    }
}

fn sum_of(frames: &[&Edges]) -> Vec<i32> {
    let mut sums = vec![0; HEIGHT * ROW];
    for edges in frames {
        for (sum, &value) in sums.iter_mut().zip(&edges.0) {
            *sum += i32::from(value);
        }
    }
    sums
}

/// How far from the middle one of three scores the parabola through them has its peak.
fn peak_offset(before: f32, middle: f32, after: f32) -> f32 {
    let bend = before - 2.0 * middle + after;
    if bend < 0.0 {
        (0.5 * (before - after) / bend).clamp(-0.5, 0.5)
    } else {
        0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::street;

    #[test]
    fn a_burst_from_each_of_two_places_is_no_fixed_camera() {
        let burst = |place| {
            (0..4)
                .map(|_| Edges::of(&street(place, (0, 0), 1.0)))
                .collect()
        };
        assert!(Landmarks::learn(&[burst(1), burst(1)]).is_some());
        assert!(Landmarks::learn(&[burst(1), burst(2)]).is_none());
    }

    #[test]
    fn a_fixed_camera_is_told_from_a_wandering_one_and_its_shift_is_found_in_other_light() {
        let fixed = (0..6).map(|at| Edges::of(&street(1, (0, 0), 1.0 - 0.1 * at as f32)));
        let landmarks = Landmarks::learn(&[fixed.collect()]).unwrap();
        let wandering = (0..6).map(|at| Edges::of(&street(at, (0, 0), 1.0)));
        assert!(Landmarks::learn(&[wandering.collect()]).is_none());

        let locate = |picture| landmarks.locate(&Edges::of(&picture), Shift::default());
        for (across, down) in [(0, 0), (15, -10), (-41, 7)] {
            let Location::Found(shift) = locate(street(1, (across, down), 0.3)) else {
                panic!("{across}, {down}")
            };
            let expected = Shift {
                across: across as f32 / 320.0,
                down: down as f32 / 240.0,
            };
            assert!(
                shift.distance_to(expected) < Shift::SMALLEST / 2.0,
                "{shift:?}"
            );
        }
        assert_eq!(locate(street(2, (0, 0), 1.0)), Location::Elsewhere);
        assert_eq!(locate(street(1, (0, 0), 0.0)), Location::Unclear);
    }
}
