//! From HDR video's frames to the ordinary colours that the heads know.
//!
//! ffmpeg can do this only if it was built with zimg, and old ones were not. The formulas are those
//! of ITU-R BT.2100, with BT.2408's reference white.

use image::{ImageBuffer, Rgb, RgbImage};

/// In candelas a square metre.
const REFERENCE_WHITE: f32 = 203.0;
const PQ_PEAK: f32 = 10_000.0;
const HLG_PEAK: f32 = 1_000.0;
const HLG_SYSTEM_GAMMA: f32 = 1.2;
/// Of an ordinary display, by BT.1886.
const DISPLAY_GAMMA: f32 = 2.4;
/// Up to this share of reference white, light is kept as it is. All that is brighter is eased into
/// what is left.
const KNEE: f32 = 0.85;
const BT_2020_TO_BT_709: [[f32; 3]; 3] = [
    [1.6605, -0.5876, -0.0728],
    [-0.1246, 1.1329, -0.0083],
    [-0.0182, -0.1006, 1.1187],
];
/// Each table has this many entries.
const STEPS: usize = 4096;

/// How a video's values stand for light.
#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Pq,
    Hlg,
}

impl Transfer {
    /// By ffprobe's name. `None` for ordinary video.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "smpte2084" => Some(Self::Pq),
            "arib-std-b67" => Some(Self::Hlg),
            _ => None,
        }
    }

    /// What a display shows for a signal from 0 to 1, in candelas a square metre.
    fn light(self, signal: f32) -> f32 {
        match self {
            Self::Pq => {
                let root = signal.powf(32.0 / 2523.0);
                let share =
                    (root - 107.0 / 128.0).max(0.0) / (2413.0 / 128.0 - 2392.0 / 128.0 * root);
                PQ_PEAK * share.powf(8192.0 / 1305.0)
            }
            Self::Hlg => {
                let of_scene = if signal <= 0.5 {
                    signal * signal / 3.0
                } else {
                    (((signal - 0.559_910_7) / 0.178_832_77).exp() + 0.284_668_92) / 12.0
                };
                // The gamma goes on each channel and not on their luminance, as in ffmpeg's own
                // conversion.
                HLG_PEAK * of_scene.powf(HLG_SYSTEM_GAMMA)
            }
        }
    }
}

pub struct ToneMap {
    /// As a share of reference white, by the signal.
    light: Vec<f32>,
    /// By the root of a share of white.
    ordinary_value: Vec<u8>,
}

impl ToneMap {
    pub fn new(transfer: Transfer) -> Self {
        let shares = || (0..STEPS).map(|step| step as f32 / (STEPS - 1) as f32);
        Self {
            light: shares()
                .map(|signal| transfer.light(signal) / REFERENCE_WHITE)
                .collect(),
            ordinary_value: shares()
                .map(|root| (255.0 * root.powf(2.0 / DISPLAY_GAMMA)).round() as u8)
                .collect(),
        }
    }

    pub fn apply(&self, frame: &ImageBuffer<Rgb<u16>, Vec<u16>>) -> RgbImage {
        let mut ordinary = RgbImage::new(frame.width(), frame.height());
        for (target, source) in ordinary.pixels_mut().zip(frame.pixels()) {
            target.0 = self.map(source.0);
        }
        ordinary
    }

    fn map(&self, signal: [u16; 3]) -> [u8; 3] {
        let light = signal.map(|value| self.light[usize::from(value) * STEPS / (1 << 16)]);
        let colour =
            BT_2020_TO_BT_709.map(|row| row[0] * light[0] + row[1] * light[1] + row[2] * light[2]);
        // One factor for all three keeps the hue.
        let brightest = colour.into_iter().fold(KNEE, f32::max);
        let excess = brightest - KNEE;
        let eased = KNEE + (1.0 - KNEE) * excess / (excess + 1.0 - KNEE);
        colour.map(|value| self.ordinary_value[step_of(value * eased / brightest)])
    }
}

/// The table goes by roots, which gives the shadows fine steps.
fn step_of(share: f32) -> usize {
    (share.clamp(0.0, 1.0).sqrt() * (STEPS - 1) as f32 + 0.5) as usize
}

#[test]
fn grey_and_reference_white_come_out_as_in_ordinary_video() {
    // BT.2408 gives these signals for an 18% grey card, at 26 candelas, and for reference white.
    for (transfer, signals) in [
        (Transfer::Pq, [0.0, 0.38, 0.58, 1.0]),
        (Transfer::Hlg, [0.0, 0.38, 0.75, 1.0]),
    ] {
        let tone_map = ToneMap::new(transfer);
        let [black, grey, white, peak] =
            signals.map(|signal| tone_map.map([(signal * 65535.0) as u16; 3])[1]);
        assert!(
            black == 0 && grey.abs_diff(108) <= 2 && white >= 245 && peak > white,
            "{grey} {white} {peak}"
        );
    }
}
