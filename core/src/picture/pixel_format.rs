//! The layouts that cameras give their pixels in, and getting RGB out of each.

use fast_image_resize::pixels::{U8, U8x2, U8x3, U8x4};

use super::plane::{Plane, Sharing, Window};

/// How a [`Frame`](super::Frame)'s pixels lie in memory. Every value is one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelFormat {
    /// Red, green and blue.
    Rgb,
    /// Blue, green and red, as OpenCV has them.
    Bgr,
    /// Red, green, blue and a byte that is ignored.
    Rgba,
    /// Blue, green, red and a byte that is ignored. GStreamer calls this BGRx too.
    Bgra,
    /// Brightness alone, from 0 to 255.
    Grey,
    /// Y, U, Y and V for each pair of pixels, as most USB cameras give them. It is also called
    /// YUY2.
    Yuyv,
    /// U, Y, V and Y for each pair of pixels.
    Uyvy,
    /// A plane of Y, and then one with U and V for each square of four pixels. Hardware decoders
    /// give this.
    Nv12,
    /// Like NV12, but with V before U, as Android's cameras give it.
    Nv21,
    /// A plane of Y, and then one of U and one of V, with a sample for each square of four pixels.
    I420,
}

/// What the Y, U and V of a frame stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum YuvEncoding {
    /// BT.601, with Y from 16 to 235. Most USB cameras and standard-definition video have it.
    #[default]
    Bt601,
    /// BT.709, with Y from 16 to 235. Most high-definition video has it.
    Bt709,
    /// BT.601, with Y from 0 to 255, as decoded JPEGs and Android's cameras have it.
    Bt601FullRange,
    /// BT.709, with Y from 0 to 255.
    Bt709FullRange,
}

impl YuvEncoding {
    pub(super) fn to_rgb(self, [y, u, v]: [u8; 3]) -> [u8; 3] {
        let (red_share, blue_share) = match self {
            Self::Bt601 | Self::Bt601FullRange => (0.299, 0.114),
            Self::Bt709 | Self::Bt709FullRange => (0.2126, 0.0722),
        };
        let (black, brightness_gain, colour_gain) = match self {
            Self::Bt601 | Self::Bt709 => (16.0, 255.0 / 219.0, 255.0 / 224.0),
            Self::Bt601FullRange | Self::Bt709FullRange => (0.0, 1.0, 1.0),
        };
        let brightness = (f32::from(y) - black) * brightness_gain;
        let blue = brightness + (f32::from(u) - 128.0) * colour_gain * 2.0 * (1.0 - blue_share);
        let red = brightness + (f32::from(v) - 128.0) * colour_gain * 2.0 * (1.0 - red_share);
        let green =
            (brightness - red_share * red - blue_share * blue) / (1.0 - red_share - blue_share);
        [red, green, blue].map(|value| (value + 0.5) as u8)
    }
}

/// What a format needs of one of its planes.
#[derive(Clone, Copy)]
pub(super) struct PlaneLayout {
    sample_bytes: usize,
    sharing: Sharing,
}

impl PlaneLayout {
    /// The bytes of a row without its padding.
    pub fn row_bytes(self, width: u32) -> usize {
        width.div_ceil(self.sharing.across) as usize * self.sample_bytes
    }

    pub fn rows(self, height: u32) -> usize {
        height.div_ceil(self.sharing.down) as usize
    }
}

impl PixelFormat {
    pub(super) fn planes(self) -> Vec<PlaneLayout> {
        let plane = |sample_bytes, sharing| PlaneLayout {
            sample_bytes,
            sharing,
        };
        match self {
            Self::Rgb | Self::Bgr => vec![plane(3, Sharing::NONE)],
            Self::Rgba | Self::Bgra => vec![plane(4, Sharing::NONE)],
            Self::Grey => vec![plane(1, Sharing::NONE)],
            Self::Yuyv | Self::Uyvy => vec![plane(4, Sharing::PAIRS)],
            Self::Nv12 | Self::Nv21 => vec![plane(1, Sharing::NONE), plane(2, Sharing::SQUARES)],
            Self::I420 => vec![
                plane(1, Sharing::NONE),
                plane(1, Sharing::SQUARES),
                plane(1, Sharing::SQUARES),
            ],
        }
    }

    /// A window of the planes as RGB of this size.
    ///
    /// Each plane is resized as it lies, and only the small result is converted. That is a few
    /// thousand pixels, where the frame may have millions.
    pub(super) fn resized(
        self,
        [first, second, third]: &[Plane; 3],
        encoding: YuvEncoding,
        window: &Window,
        size: (u32, u32),
    ) -> Vec<u8> {
        let ones =
            |plane: &Plane, sharing| Resized::new(plane.resized::<U8>(window, sharing, size), 1);
        let twos =
            |plane: &Plane, sharing| Resized::new(plane.resized::<U8x2>(window, sharing, size), 2);
        let threes =
            |plane: &Plane, sharing| Resized::new(plane.resized::<U8x3>(window, sharing, size), 3);
        let fours =
            |plane: &Plane, sharing| Resized::new(plane.resized::<U8x4>(window, sharing, size), 4);
        let yuv = |y: Channel, u: Channel, v: Channel| -> Vec<u8> {
            let pixels = y.zip(u).zip(v);
            pixels
                .flat_map(|((y, u), v)| encoding.to_rgb([y, u, v]))
                .collect()
        };
        match self {
            Self::Rgb => threes(first, Sharing::NONE).bytes,
            Self::Bgr => threes(first, Sharing::NONE).picked([2, 1, 0]),
            Self::Rgba => fours(first, Sharing::NONE).picked([0, 1, 2]),
            Self::Bgra => fours(first, Sharing::NONE).picked([2, 1, 0]),
            Self::Grey => ones(first, Sharing::NONE).picked([0, 0, 0]),
            // These two are read twice: two bytes at a time for the brightness, and four at a time
            // for the colour.
            Self::Yuyv | Self::Uyvy => {
                let brightness = twos(first, Sharing::NONE);
                let colour = fours(first, Sharing::PAIRS);
                let [y, u, v] = if self == Self::Yuyv {
                    [0, 1, 3]
                } else {
                    [1, 0, 2]
                };
                yuv(brightness.channel(y), colour.channel(u), colour.channel(v))
            }
            Self::Nv12 | Self::Nv21 => {
                let brightness = ones(first, Sharing::NONE);
                let colour = twos(second, Sharing::SQUARES);
                let [u, v] = if self == Self::Nv12 { [0, 1] } else { [1, 0] };
                yuv(brightness.channel(0), colour.channel(u), colour.channel(v))
            }
            Self::I420 => {
                let y = ones(first, Sharing::NONE);
                let u = ones(second, Sharing::SQUARES);
                let v = ones(third, Sharing::SQUARES);
                yuv(y.channel(0), u.channel(0), v.channel(0))
            }
        }
    }
}

/// A plane that has been resized to one sample for each pixel.
struct Resized {
    bytes: Vec<u8>,
    sample_bytes: usize,
}

type Channel<'a> = std::iter::StepBy<std::iter::Copied<std::slice::Iter<'a, u8>>>;

impl Resized {
    fn new(bytes: Vec<u8>, sample_bytes: usize) -> Self {
        Self {
            bytes,
            sample_bytes,
        }
    }

    /// The byte at this place in each sample.
    fn channel(&self, place: usize) -> Channel<'_> {
        self.bytes[place..]
            .iter()
            .copied()
            .step_by(self.sample_bytes)
    }

    /// The bytes at these places in each sample.
    fn picked(&self, places: [usize; 3]) -> Vec<u8> {
        let samples = self.bytes.chunks_exact(self.sample_bytes);
        samples
            .flat_map(|sample| places.map(|place| sample[place]))
            .collect()
    }
}
