//! Copies of a frame's region as it might look on another day: out of place, in other
//! light, and softer.

use super::{Frame, Picture, Region};

/// The first copies are near ones, and any others are far ones.
pub const NEAR_COPIES: usize = 4;
/// A near copy is moved and zoomed by up to this share of the region's sides.
const NEAR_MOVEMENT: f32 = 0.1;
/// A far copy stands in for things of other sizes and in other places, which a small lesson lacks.
const FAR_MOVEMENT: f32 = 0.3;

/// Makes one of a region's copies, at no more than `longest` pixels a side. The same pixels give
/// the same copy.
///
/// Any four copies in a row are a tinted one, a grey one, and each of those softened, as a camera's
/// picture is by night.
pub fn copy_of(frame: Frame, region: Option<Region>, number: u8, longest: usize) -> Picture {
    let sample = frame.within(region).resized(4, 4);
    let seed = sample.iter().fold(0u64, |seed, &value| {
        seed.wrapping_mul(31).wrapping_add(value.into())
    });
    let kind = (seed % 4 + u64::from(number)) % 4;
    let is_grey = kind % 2 == 1;
    let is_soft = kind >= 2;
    let mut rng = fastrand::Rng::with_seed(seed.wrapping_add(number.into()));
    let mut between = |low: f32, high: f32| low + (high - low) * rng.f32();

    let region = region.unwrap_or(Region::WHOLE);
    let [_, _, width, height] = region.into();
    let is_near = usize::from(number) < NEAR_COPIES;
    let most = if is_near { NEAR_MOVEMENT } else { FAR_MOVEMENT };
    let zoom = 1.0 + between(-most, most);
    let across = width * between(-most, most);
    let down = height * between(-most, most);
    let crop = frame.within(Some(region.zoomed(zoom).moved(across, down)));

    let (width, height) = crop.size();
    let sharp_side = (width.max(height) as usize).min(longest);
    let side = if is_soft {
        (sharp_side as f32 * between(0.28, 0.56)).ceil() as usize
    } else {
        sharp_side
    };
    let mut image = crop.resized(side, side);

    let gamma = between(-0.7, 1.0).exp2();
    let gain = between(0.4, 1.2);
    let tints = [(); 3].map(|()| if is_grey { 1.0 } else { between(0.8, 1.2) });
    let curves = tints.map(|tint| tone_curve(tint, gamma, gain));
    for pixel in image.pixels_mut() {
        if is_grey {
            let sum: u16 = pixel.0.map(u16::from).iter().sum();
            pixel.0 = [(sum / 3) as u8; 3];
        }
        for (value, curve) in pixel.0.iter_mut().zip(&curves) {
            *value = curve[usize::from(*value)];
        }
    }
    Picture::from_rgb(image.width(), image.height(), image.into_raw())
        .expect("a crop is never empty")
}

fn tone_curve(tint: f32, gamma: f32, gain: f32) -> [u8; 256] {
    std::array::from_fn(|value| {
        let tinted = (tint * value as f32 / 255.0).min(1.0);
        (255.0 * gain * tinted.powf(gamma)) as u8
    })
}
