//! The square views that a trunk sees: the whole picture and its slices.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use image::RgbImage;
use serde::{Deserialize, Serialize};

use crate::picture::Crop;

/// Views that every recipe takes all or none of, so that presets can share their readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ViewGroup {
    /// All of the picture.
    Whole,
    /// Its four quarters, in reading order.
    Quadrants,
    /// The triangles, ellipses and diagonal bands.
    Shapes,
}

impl ViewGroup {
    /// In the order of a batch.
    pub const ALL: [Self; 3] = [Self::Whole, Self::Quadrants, Self::Shapes];

    /// How many views it has.
    pub fn count(self) -> usize {
        self.slices().len()
    }

    fn slices(self) -> &'static [Slice] {
        match self {
            Self::Whole => &[Rectangle(All, All)],
            Self::Quadrants => &SLICINGS[0],
            Self::Shapes => SLICINGS[1..].as_flattened(),
        }
    }

    /// Where each view's box lies in the picture, across and down, from 0 to 1.
    pub(crate) fn boxes(self) -> impl Iterator<Item = [Range<f32>; 2]> {
        self.slices()
            .iter()
            .map(|slice| slice.extent().map(Span::range))
    }
}

/// Some or all of one picture's views.
pub type Views = BTreeMap<ViewGroup, Vec<View>>;

/// A square cut from a resized picture. Outside its slice, an engine puts its backbone's mean
/// colour.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Cutting", try_from = "Cutting")]
pub struct View {
    /// Shared by all the views that are cut from one resize.
    pub(crate) sheet: Arc<RgbImage>,
    /// Where the square starts on the sheet, across and down.
    corner: [usize; 2],
    /// For each row, the columns inside the slice. Every slice is convex, so they are one run.
    pub(crate) inside: Vec<Range<usize>>,
}

impl View {
    /// These groups of a picture's views, in colour.
    pub fn cut<'a>(picture: impl Into<Crop<'a>>, groups: &[ViewGroup], side: usize) -> Views {
        let picture = picture.into();
        Self::cut_from(|width, height| picture.resized(width, height), groups, side)
    }

    pub(crate) fn cut_from(
        resize: impl Fn(usize, usize) -> RgbImage,
        groups: &[ViewGroup],
        side: usize,
    ) -> Views {
        let mut sheets = HashMap::new();
        let mut cut_one = |slice: &Slice| {
            let [(width, left), (height, top)] = slice.extent().map(|span| span.place(side));
            let sheet = Arc::clone(
                sheets
                    .entry((width, height))
                    .or_insert_with(|| Arc::new(resize(width, height))),
            );
            let centre =
                |at: usize, size: usize| ((2 * at + 1) * if size == side { 2 } else { 1 }) as i64;
            let run_of = |y: usize| {
                let is_inside = |x: &usize| {
                    slice.contains(
                        centre(left + x, width),
                        centre(top + y, height),
                        side as i64,
                    )
                };
                (0..side)
                    .find(is_inside)
                    .zip((0..side).rfind(is_inside))
                    .map_or(0..0, |(first, last)| first..last + 1)
            };
            Self {
                sheet,
                corner: [left, top],
                inside: (0..side).map(run_of).collect(),
            }
        };
        groups
            .iter()
            .map(|&group| (group, group.slices().iter().map(&mut cut_one).collect()))
            .collect()
    }

    /// Its width and height in pixels.
    pub fn side(&self) -> usize {
        self.inside.len()
    }

    /// Which of the sheet's pixels a row starts at.
    pub(crate) fn row_start(&self, row: usize) -> usize {
        (self.corner[1] + row) * self.sheet.width() as usize + self.corner[0]
    }

    /// Row by row, with `None` outside the slice.
    pub(crate) fn pixels(&self) -> impl Iterator<Item = Option<[u8; 3]>> {
        (0..self.side()).flat_map(|row| {
            let (inside, colours) = self.row(row);
            colours
                .iter()
                .enumerate()
                .map(move |(column, &colour)| inside.contains(&column).then_some(colour))
        })
    }

    /// The columns inside the slice, and the colours of all.
    pub(crate) fn row(&self, row: usize) -> (Range<usize>, &[[u8; 3]]) {
        (
            self.inside[row].clone(),
            &self.sheet.as_chunks().0[self.row_start(row)..][..self.side()],
        )
    }

    /// The view as a backbone with this mean colour sees it.
    pub fn filled(&self, fill: [u8; 3]) -> RgbImage {
        let side = self.side() as u32;
        let colours = self.pixels().flat_map(|colour| colour.unwrap_or(fill));
        RgbImage::from_raw(side, side, colours.collect()).expect("a view is square")
    }
}

/// A view without the rest of its sheet.
#[derive(Serialize, Deserialize)]
struct Cutting {
    #[serde(with = "serde_bytes")]
    pixels: Vec<u8>,
    inside: Vec<Range<usize>>,
}

impl From<View> for Cutting {
    fn from(view: View) -> Self {
        Self {
            pixels: view.filled([0; 3]).into_raw(),
            inside: view.inside,
        }
    }
}

impl TryFrom<Cutting> for View {
    type Error = &'static str;

    fn try_from(Cutting { pixels, inside }: Cutting) -> Result<Self, Self::Error> {
        let side = inside.len();
        let sheet = RgbImage::from_raw(side as u32, side as u32, pixels);
        let sheet = sheet.filter(|_| {
            inside
                .iter()
                .all(|run| run.start <= run.end && run.end <= side)
        });
        Ok(Self {
            sheet: Arc::new(sheet.ok_or("the view is not square")?),
            corner: [0; 2],
            inside,
        })
    }
}

/// How much of one axis a slice's box covers.
#[derive(Clone, Copy)]
enum Span {
    All,
    FirstHalf,
    SecondHalf,
}

use Span::{All, FirstHalf, SecondHalf};

impl Span {
    /// The size to resize this axis to, and where the box then starts.
    fn place(self, side: usize) -> (usize, usize) {
        match self {
            All => (side, 0),
            FirstHalf => (2 * side, 0),
            SecondHalf => (2 * side, side),
        }
    }

    fn range(self) -> Range<f32> {
        let (size, start) = self.place(1);
        start as f32 / size as f32..(start + 1) as f32 / size as f32
    }
}

#[derive(Clone, Copy)]
enum Slice {
    Rectangle(Span, Span),
    /// The triangle between the diagonals that lies in this half.
    Triangle(Span, Span),
    Ellipse(Span, Span),
    /// `u - v` from this many halves to one more.
    LeftDiagonal(i64),
    /// `u + v - 1` from this many halves to one more.
    RightDiagonal(i64),
}

use Slice::{Ellipse, LeftDiagonal, Rectangle, RightDiagonal, Triangle};

const SLICINGS: [[Slice; 4]; 5] = [
    [
        Rectangle(FirstHalf, FirstHalf),
        Rectangle(SecondHalf, FirstHalf),
        Rectangle(FirstHalf, SecondHalf),
        Rectangle(SecondHalf, SecondHalf),
    ],
    [
        Triangle(All, FirstHalf),
        Triangle(SecondHalf, All),
        Triangle(All, SecondHalf),
        Triangle(FirstHalf, All),
    ],
    [
        Ellipse(FirstHalf, FirstHalf),
        Ellipse(SecondHalf, FirstHalf),
        Ellipse(FirstHalf, SecondHalf),
        Ellipse(SecondHalf, SecondHalf),
    ],
    [
        LeftDiagonal(-2),
        LeftDiagonal(-1),
        LeftDiagonal(0),
        LeftDiagonal(1),
    ],
    [
        RightDiagonal(-2),
        RightDiagonal(-1),
        RightDiagonal(0),
        RightDiagonal(1),
    ],
];

impl Slice {
    /// The box, across and down.
    fn extent(self) -> [Span; 2] {
        match self {
            Rectangle(across, down) | Triangle(across, down) | Ellipse(across, down) => {
                [across, down]
            }
            LeftDiagonal(-2) => [FirstHalf, SecondHalf],
            LeftDiagonal(1) => [SecondHalf, FirstHalf],
            RightDiagonal(-2) => [FirstHalf, FirstHalf],
            RightDiagonal(1) => [SecondHalf, SecondHalf],
            LeftDiagonal(_) | RightDiagonal(_) => [All, All],
        }
    }

    /// Whether a point of the box is in the slice. The picture is `4 * quarter` wide and high, so
    /// that pixel centres are whole numbers and a centre on the border is exactly on it.
    fn contains(self, u: i64, v: i64, quarter: i64) -> bool {
        let half = 2 * quarter;
        let in_band =
            |offset: i64, halves: i64| (halves * half..=(halves + 1) * half).contains(&offset);
        match self {
            Rectangle(..) => true,
            Triangle(All, _) => (u - half).abs() <= (v - half).abs(),
            Triangle(..) => (v - half).abs() <= (u - half).abs(),
            Ellipse(..) => {
                (u % half - quarter).pow(2) + (v % half - quarter).pow(2) <= quarter.pow(2)
            }
            LeftDiagonal(halves) => in_band(u - v, halves),
            RightDiagonal(halves) => in_band(u + v - 2 * half, halves),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Picture;

    const CORNERS: [[u8; 3]; 4] = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]];

    fn views_of_four_colours(side: usize) -> Vec<View> {
        let pixels = (0..200 * 100).flat_map(|at| CORNERS[at % 200 / 100 + 2 * (at / 200 / 50)]);
        let picture = Picture::from_rgb(200, 100, pixels.collect()).unwrap();
        View::cut(&picture, &ViewGroup::ALL, side)
            .into_values()
            .flatten()
            .collect()
    }

    fn inside(view: &View) -> usize {
        view.pixels().flatten().count()
    }

    #[test]
    fn quadrants_come_in_reading_order_after_the_whole() {
        let views = views_of_four_colours(33);
        assert_eq!(views[0].pixels().nth(32).unwrap(), Some(CORNERS[1]));
        for (view, colour) in views[1..].iter().zip(CORNERS) {
            assert_eq!(view.pixels().nth(16 * 33 + 16).unwrap(), Some(colour));
        }
    }

    #[test]
    fn each_slice_fills_its_share_of_the_box() {
        let disc = std::f32::consts::FRAC_PI_4;
        let bands = [0.5, 0.375, 0.375, 0.5];
        let shares = [[1.0; 4], [0.5; 4], [disc; 4], bands, bands].concat();
        for side in [97, 224] {
            let views = views_of_four_colours(side);
            assert_eq!(views.len(), 21);
            for (view, share) in views[1..].iter().zip(&shares) {
                assert!((inside(view) as f32 / (side * side) as f32 - share).abs() < 0.015);
            }
        }
    }

    #[test]
    fn a_view_survives_serialising() {
        for view in views_of_four_colours(33) {
            let sent: View = postcard::from_bytes(&postcard::to_stdvec(&view).unwrap()).unwrap();
            assert!(sent.pixels().eq(view.pixels()));
        }
        assert!(
            View::try_from(Cutting {
                pixels: vec![0; 12],
                inside: vec![0..2, 1..3]
            })
            .is_err()
        );
    }

    #[test]
    fn a_centre_on_the_border_is_inside() {
        let views = views_of_four_colours(32);
        for corner in [13, 16, 17, 20] {
            assert_eq!(inside(&views[corner]), 32 * 33 / 2);
        }
    }
}
