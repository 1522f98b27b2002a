//! Getting from a file's colours to opaque sRGB.

use std::sync::Arc;

use image::{DynamicImage, RgbImage};
use moxcms::{ColorProfile, DataColorSpace, Layout, Transform8BitExecutor, TransformOptions};

/// An embedded ICC profile, ready to apply. As in browsers, one that is broken or does not suit the
/// pixels is ignored.
#[derive(Clone)]
pub struct ToSrgb {
    transform: Arc<Transform8BitExecutor>,
    channels: usize,
}

impl ToSrgb {
    pub fn for_rgb(profile: &[u8]) -> Option<Self> {
        Self::new(profile, DataColorSpace::Rgb, Layout::Rgb)
    }

    fn new(profile: &[u8], space: DataColorSpace, layout: Layout) -> Option<Self> {
        let profile = ColorProfile::new_from_slice(profile)
            .ok()
            .filter(|profile| profile.color_space == space)?;
        let transform = profile.create_transform_8bit(
            layout,
            &ColorProfile::new_srgb(),
            Layout::Rgb,
            TransformOptions::default(),
        );
        Some(Self {
            transform: transform.ok()?,
            channels: layout.channels(),
        })
    }

    pub fn apply(&self, pixels: &[u8]) -> Vec<u8> {
        let mut srgb = vec![0; pixels.len() / self.channels * 3];
        self.transform
            .transform(pixels, &mut srgb)
            .expect("both hold the same number of pixels");
        srgb
    }
}

/// From inks, where 255 is full cover.
pub fn cmyk_to_srgb(inks: &[u8], profile: Option<&[u8]>) -> Vec<u8> {
    // moxcms calls any four channels `Rgba`.
    if let Some(transform) =
        profile.and_then(|profile| ToSrgb::new(profile, DataColorSpace::Cmyk, Layout::Rgba))
    {
        return transform.apply(inks);
    }
    inks.as_chunks()
        .0
        .iter()
        .flat_map(|&[c, m, y, k]| [c, m, y].map(|ink| scale(!ink, !k)))
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Alpha {
    Straight,
    Premultiplied,
}

/// 8-bit RGB, with any transparency blended onto white.
pub fn flatten(image: DynamicImage, alpha: Alpha) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let rgba = image.into_rgba8();
    RgbImage::from_fn(rgba.width(), rgba.height(), |x, y| {
        let [r, g, b, cover] = rgba.get_pixel(x, y).0;
        let covered = |value| {
            if alpha == Alpha::Straight {
                scale(value, cover)
            } else {
                value
            }
        };
        [r, g, b]
            .map(|value| covered(value).saturating_add(!cover))
            .into()
    })
}

fn scale(value: u8, share: u8) -> u8 {
    ((u16::from(value) * u16::from(share) + 127) / 255) as u8
}
