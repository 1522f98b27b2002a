//! Borrowed pixels, and the parts that are cut from them without a copy.

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

use super::colour::ToSrgb;
use super::pixel_format::{PixelFormat, YuvEncoding};
use super::plane::{Plane, Window};
use super::{MAX_SIDE, Picture, Region};

/// Why some memory is not the frame that it was said to be.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    /// The width or the height is zero, or too large.
    #[error("a frame's width and height must be from 1 to {MAX_SIDE}")]
    Size,
    /// The format has this number of planes, and another number was given.
    #[error("this pixel format has {0} planes")]
    Planes(usize),
    /// A plane's stride is under this number of bytes, which one row takes.
    #[error("the stride is less than the {0} bytes of a row")]
    Stride(usize),
    /// A plane's memory ends before its last row does.
    #[error("the memory is too short for a frame of this size, stride and pixel format")]
    TooShort,
}

/// A whole picture in memory that someone else owns, such as a camera's buffer.
///
/// Nothing is copied or converted until it is resized, and then only at the smaller size. A decoded
/// [`Picture`] lends one, so either can be given wherever `impl Into<Frame>` is taken.
///
/// ```
/// use hdf_core::{Frame, PixelFormat};
///
/// // Rows are padded to 1536 bytes, and 360 rows of colour follow the 720 of brightness.
/// let buffer = vec![128; 1536 * (720 + 360)];
/// let frame = Frame::new(PixelFormat::Nv12, 1280, 720, 1536, &buffer)?;
/// assert_eq!(frame.size(), (1280, 720));
/// # Ok::<(), hdf_core::picture::FrameError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    format: PixelFormat,
    encoding: YuvEncoding,
    /// Those that the format lacks are empty.
    planes: [Plane<'a>; 3],
    stored_size: (u32, u32),
    orientation: Orientation,
    to_srgb: Option<&'a ToSrgb>,
}

impl<'a> Frame<'a> {
    /// From one buffer, in which each plane starts straight after the one before, as Video4Linux
    /// has them.
    ///
    /// `stride` is the first plane's, in bytes. NV12's colour plane has the same stride, and I420's
    /// have half of it.
    pub fn new(
        format: PixelFormat,
        width: u32,
        height: u32,
        stride: usize,
        bytes: &'a [u8],
    ) -> Result<Self, FrameError> {
        let colour_stride = if format == PixelFormat::I420 {
            stride.div_ceil(2)
        } else {
            stride
        };
        let mut planes = Vec::new();
        let mut rest = bytes;
        for layout in format.planes() {
            let stride = if planes.is_empty() {
                stride
            } else {
                colour_stride
            };
            planes.push(Plane {
                bytes: rest,
                stride,
            });
            rest = rest
                .get(stride.saturating_mul(layout.rows(height))..)
                .unwrap_or_default();
        }
        Self::from_planes(format, width, height, &planes)
    }

    /// From planes that lie apart, as they do in a Jetson's buffers.
    pub fn from_planes(
        format: PixelFormat,
        width: u32,
        height: u32,
        planes: &[Plane<'a>],
    ) -> Result<Self, FrameError> {
        let sides = 1..=MAX_SIDE;
        if !sides.contains(&width) || !sides.contains(&height) {
            return Err(FrameError::Size);
        }
        let layouts = format.planes();
        if planes.len() != layouts.len() {
            return Err(FrameError::Planes(layouts.len()));
        }
        for (plane, layout) in planes.iter().zip(layouts) {
            let row_bytes = layout.row_bytes(width);
            if plane.stride < row_bytes {
                return Err(FrameError::Stride(row_bytes));
            }
            // The last row needs no padding.
            let last_row = plane.stride.saturating_mul(layout.rows(height) - 1);
            if plane.bytes.len() < last_row.saturating_add(row_bytes) {
                return Err(FrameError::TooShort);
            }
        }
        Ok(Self {
            format,
            encoding: YuvEncoding::default(),
            planes: std::array::from_fn(|at| planes.get(at).copied().unwrap_or_default()),
            stored_size: (width, height),
            orientation: Orientation::NoTransforms,
            to_srgb: None,
        })
    }

    /// Says what the frame's Y, U and V stand for, if that is not BT.601. Other formats ignore it.
    pub fn with_encoding(self, encoding: YuvEncoding) -> Self {
        Self { encoding, ..self }
    }

    /// The width and the height, upright.
    pub fn size(&self) -> (u32, u32) {
        self.swap_if_turned(self.stored_size)
    }

    /// That part of the frame, or with no region all of it.
    pub fn within(self, region: Option<Region>) -> Crop<'a> {
        let [columns, rows] = match region {
            Some(region) => region.in_stored(self.size(), self.orientation),
            None => [0..self.stored_size.0, 0..self.stored_size.1],
        };
        Crop {
            frame: self,
            window: Window { columns, rows },
        }
    }

    fn swap_if_turned(&self, (width, height): (u32, u32)) -> (u32, u32) {
        // EXIF's orientations 5 to 8 are the quarter turns.
        if self.orientation.to_exif() >= 5 {
            (height, width)
        } else {
            (width, height)
        }
    }
}

impl<'a> From<&'a Picture> for Frame<'a> {
    fn from(picture: &'a Picture) -> Self {
        let rows = Plane {
            bytes: &picture.stored,
            stride: 3 * picture.stored.width() as usize,
        };
        Self {
            format: PixelFormat::Rgb,
            encoding: YuvEncoding::default(),
            planes: [rows, Plane::default(), Plane::default()],
            stored_size: picture.stored.dimensions(),
            orientation: picture.orientation,
            to_srgb: picture.to_srgb.as_ref(),
        }
    }
}

/// Some or all of a frame, to be resized or shown.
///
/// A head cuts its own region out of the whole frame, so nothing that takes a head takes a crop. A
/// frame therefore cannot be cropped twice by mistake:
///
/// ```compile_fail
/// fn tag(tagger: &hdf_core::Tagger, head: &hdf_core::Head, picture: &hdf_core::Picture) {
///     tagger.tag(head, picture.within(head.region()));
/// }
/// ```
#[derive(Clone)]
pub struct Crop<'a> {
    frame: Frame<'a>,
    window: Window,
}

impl Crop<'_> {
    /// The width and the height, upright.
    pub fn size(&self) -> (u32, u32) {
        let Window { columns, rows } = &self.window;
        self.frame
            .swap_if_turned((columns.end - columns.start, rows.end - rows.start))
    }

    /// All of the crop as upright sRGB of this size, through an antialiased bilinear filter.
    pub fn resized(&self, width: usize, height: usize) -> RgbImage {
        let frame = &self.frame;
        let (width, height) = frame.swap_if_turned((width as u32, height as u32));
        let mut pixels =
            frame
                .format
                .resized(&frame.planes, frame.encoding, &self.window, (width, height));
        if let Some(transform) = frame.to_srgb {
            pixels = transform.apply(&pixels);
        }
        let stored = RgbImage::from_raw(width, height, pixels).expect("it was resized to this");
        let mut upright = DynamicImage::from(stored);
        upright.apply_orientation(frame.orientation);
        upright.into_rgb8()
    }

    /// The crop resized in proportion, so that its longer side is `longest`.
    pub fn fitted(&self, longest: usize) -> RgbImage {
        let (width, height) = self.size();
        let scale = longest as f64 / f64::from(width.max(height));
        let scaled = |length: u32| (f64::from(length) * scale).round().max(1.0) as usize;
        self.resized(scaled(width), scaled(height))
    }
}

impl<'a> From<Frame<'a>> for Crop<'a> {
    fn from(frame: Frame<'a>) -> Self {
        frame.within(None)
    }
}

impl<'a> From<&'a Picture> for Crop<'a> {
    fn from(picture: &'a Picture) -> Self {
        picture.within(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDTH: usize = 63;
    const HEIGHT: usize = 45;
    const PADDING: usize = 7;

    /// A smooth picture, so that sharing colour between neighbours loses little.
    fn colour_at(x: usize, y: usize) -> [u8; 3] {
        [30 + 3 * x, 220 - 4 * y, 60 + x + 2 * y].map(|value| value as u8)
    }

    /// By the integer formulas that are published for BT.601.
    fn yuv_at(x: usize, y: usize) -> [u8; 3] {
        let [red, green, blue] = colour_at(x, y).map(i32::from);
        let y = (66 * red + 129 * green + 25 * blue + 128) / 256 + 16;
        let u = ((-38 * red - 74 * green + 112 * blue + 128) >> 8) + 128;
        let v = ((112 * red - 94 * green - 18 * blue + 128) >> 8) + 128;
        [y, u, v].map(|value| value as u8)
    }

    /// A padded plane with a sample for every `step` pixels, and its stride.
    fn plane(step: (usize, usize), sample: impl Fn(usize, usize) -> Vec<u8>) -> (Vec<u8>, usize) {
        let mut bytes = Vec::new();
        for y in (0..HEIGHT).step_by(step.1) {
            bytes.extend((0..WIDTH).step_by(step.0).flat_map(|x| sample(x, y)));
            bytes.extend([255; PADDING]);
        }
        let stride = bytes.len() / HEIGHT.div_ceil(step.1);
        (bytes, stride)
    }

    fn planes_of(format: PixelFormat) -> Vec<(Vec<u8>, usize)> {
        let rgb = |order: &[usize]| {
            plane((1, 1), |x, y| {
                order.iter().map(|&at| colour_at(x, y)[at]).collect()
            })
        };
        let yuv = |step, order: &[usize]| {
            plane(step, |x, y| {
                order.iter().map(|&at| yuv_at(x, y)[at]).collect()
            })
        };
        let pairs = |order: [usize; 4]| {
            plane((2, 1), |x, y| {
                let [left, u, v] = yuv_at(x, y);
                let values = [left, u, yuv_at(x + 1, y)[0], v];
                order.map(|at| values[at]).into()
            })
        };
        match format {
            PixelFormat::Rgb => vec![rgb(&[0, 1, 2])],
            PixelFormat::Bgr => vec![rgb(&[2, 1, 0])],
            PixelFormat::Rgba => vec![rgb(&[0, 1, 2, 0])],
            PixelFormat::Bgra => vec![rgb(&[2, 1, 0, 0])],
            PixelFormat::Grey => vec![rgb(&[1])],
            PixelFormat::Yuyv => vec![pairs([0, 1, 2, 3])],
            PixelFormat::Uyvy => vec![pairs([1, 0, 3, 2])],
            PixelFormat::Nv12 => vec![yuv((1, 1), &[0]), yuv((2, 2), &[1, 2])],
            PixelFormat::Nv21 => vec![yuv((1, 1), &[0]), yuv((2, 2), &[2, 1])],
            PixelFormat::I420 => vec![yuv((1, 1), &[0]), yuv((2, 2), &[1]), yuv((2, 2), &[2])],
        }
    }

    #[test]
    fn every_format_gives_the_same_picture_in_any_region() {
        use PixelFormat::*;
        // Shared colour is taken at a square's first pixel here, which is half a pixel from its
        // centre.
        let formats = [
            (Rgb, 0),
            (Bgr, 0),
            (Rgba, 0),
            (Bgra, 0),
            (Grey, 1),
            (Yuyv, 5),
            (Uyvy, 5),
            (Nv12, 6),
            (Nv21, 6),
            (I420, 6),
        ];
        let regions = [
            [0.0, 0.0, 1.0, 1.0],
            [0.11, 0.2, 0.4, 0.51],
            [0.5, 0.5, 0.5, 0.5],
            [0.99, 0.99, 0.01, 0.01],
        ];
        for (format, tolerance) in formats {
            let owned = planes_of(format);
            let planes: Vec<_> = owned
                .iter()
                .map(|(bytes, stride)| Plane {
                    bytes,
                    stride: *stride,
                })
                .collect();
            let frame = Frame::from_planes(format, WIDTH as u32, HEIGHT as u32, &planes).unwrap();
            let expected_at = |x, y| {
                if format == Grey {
                    [colour_at(x, y)[1]; 3]
                } else {
                    colour_at(x, y)
                }
            };
            let pixels = (0..WIDTH * HEIGHT).flat_map(|at| expected_at(at % WIDTH, at / WIDTH));
            let picture = Picture::from_rgb(WIDTH as u32, HEIGHT as u32, pixels.collect()).unwrap();
            for region in regions.map(|shares| Region::try_from(shares).ok()) {
                let found = frame.within(region).resized(16, 12);
                let expected = picture.within(region).resized(16, 12);
                let gaps = found
                    .iter()
                    .zip(expected.iter())
                    .map(|(found, expected)| found.abs_diff(*expected));
                let largest = gaps.max().unwrap();
                assert!(
                    largest <= tolerance,
                    "{format:?} in {region:?} is off by {largest}"
                );
            }
        }
    }

    #[test]
    fn each_encoding_has_its_own_red() {
        let reds = [
            (YuvEncoding::Bt601, [81, 90, 240]),
            (YuvEncoding::Bt709, [63, 102, 240]),
            (YuvEncoding::Bt601FullRange, [76, 85, 255]),
            (YuvEncoding::Bt709FullRange, [54, 99, 255]),
        ];
        for (encoding, [y, u, v]) in reds {
            let bytes = [y, y, y, y, u, v];
            for format in [PixelFormat::Nv12, PixelFormat::I420] {
                let frame = Frame::new(format, 2, 2, 2, &bytes)
                    .unwrap()
                    .with_encoding(encoding);
                let [red, green, blue] = frame.within(None).resized(1, 1)[(0, 0)].0;
                assert!(red >= 254 && green <= 1 && blue <= 1, "{encoding:?}");
            }
        }
    }

    #[test]
    fn memory_that_does_not_hold_the_frame_is_refused() {
        let refusal = |format, width, stride, length: usize| {
            Frame::new(format, width, 4, stride, &vec![0; length]).err()
        };
        assert_eq!(refusal(PixelFormat::Bgr, 3, 10, 39), None);
        assert_eq!(
            refusal(PixelFormat::Bgr, 3, 10, 38),
            Some(FrameError::TooShort)
        );
        assert_eq!(
            refusal(PixelFormat::Bgr, 3, 8, 99),
            Some(FrameError::Stride(9))
        );
        assert_eq!(refusal(PixelFormat::Bgr, 0, 8, 99), Some(FrameError::Size));
        assert_eq!(
            refusal(PixelFormat::Nv12, 4, 4, 23),
            Some(FrameError::TooShort)
        );
        assert_eq!(
            refusal(PixelFormat::Nv12, 4, usize::MAX, 24),
            Some(FrameError::TooShort)
        );
        assert_eq!(
            Frame::from_planes(PixelFormat::I420, 4, 4, &[]).err(),
            Some(FrameError::Planes(3))
        );
    }
}
