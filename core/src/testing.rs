//! Seeded backbones and views, and a fake engine, for the unit tests.

use std::sync::LazyLock;

use fastrand::Rng;

use crate::backbone::layer::FloatLayer;
use crate::backbone::{BackboneId, InputConvention, LAYERS};
use crate::engine::{Engine, Readout, Reply, Request, Taps};
use crate::head::Deep;
use crate::recipe::{Recipe, Tap};
use crate::views::{View, ViewGroup};
use crate::{Backbone, Picture, Ticket};

pub fn noise(rng: &mut Rng, len: usize, size: f32) -> Vec<f32> {
    (0..len).map(|_| (rng.f32() * 2.0 - 1.0) * size).collect()
}

pub fn random_layer(rng: &mut Rng, inputs: usize, outputs: usize) -> FloatLayer {
    FloatLayer {
        weights: noise(
            rng,
            outputs * inputs * 9,
            (6.0 / 9.0 / inputs as f32).sqrt(),
        ),
        bias: noise(rng, outputs, 0.1),
    }
}

/// Blocks of colour at 320x240, the same for one seed, moved right and down by `shift` and dimmed
/// by `light`.
pub fn street(seed: u64, shift: (i32, i32), light: f32) -> Picture {
    let mut rng = Rng::with_seed(seed);
    let mut image = image::RgbImage::new(320, 240);
    for _ in 0..600 {
        let left = rng.i32(-100..420) + shift.0;
        let top = rng.i32(-100..340) + shift.1;
        let columns = left.max(0)..(left + rng.i32(8..40)).min(320);
        let rows = top.max(0)..(top + rng.i32(8..40)).min(240);
        let colour = [(); 3].map(|()| (f32::from(rng.u8(..)) * light) as u8);
        for y in rows {
            for x in columns.clone() {
                image.put_pixel(x as u32, y as u32, colour.into());
            }
        }
    }
    Picture::from_rgb(320, 240, image.into_raw()).unwrap()
}

/// All 21, from noise.
pub fn random_views(rng: &mut Rng, side: usize) -> Vec<View> {
    let picture =
        Picture::from_rgb(64, 64, (0..64 * 64 * 3).map(|_| rng.u8(..)).collect()).unwrap();
    View::cut(&picture, &ViewGroup::ALL, side)
        .into_values()
        .flatten()
        .collect()
}

/// Its layer `at` comes from seed `seed_of(at)`.
pub fn random_backbone(seed_of: impl Fn(usize) -> u64, input: InputConvention) -> Backbone {
    let layer = |at: usize| {
        Ok(random_layer(
            &mut Rng::with_seed(seed_of(at)),
            LAYERS[at].inputs,
            LAYERS[at].outputs,
        ))
    };
    Backbone::quantise((0..LAYERS.len()).map(layer), input).unwrap()
}

/// A backbone; one with another conv5_2; one with another conv3_3 and nothing else; and one with
/// other input.
pub fn family() -> [Backbone; 4] {
    static FAMILY: LazyLock<[Backbone; 4]> = LazyLock::new(|| {
        let caffe = InputConvention::PLACES_CAFFE;
        let torchvision = InputConvention::TORCHVISION;
        [(13, caffe), (11, caffe), (6, caffe), (13, torchvision)].map(|(odd_one, input)| {
            random_backbone(|at| if at == odd_one { 99 } else { at as u64 }, input)
        })
    });
    FAMILY.clone()
}

/// For [`FakeEngine`], whose scene taps are then 100 more than its object taps.
pub fn fake_pair(recipe: Recipe) -> Deep {
    let id = |offset| BackboneId {
        sha256: [offset; 32],
        input: InputConvention::TORCHVISION,
    };
    Deep::new(recipe, vec![id(0), id(100)]).unwrap()
}

/// Channel `c` of a tap is the view's colour channel `c % 3`, plus the identity's first byte, on a
/// 4x4 map.
pub struct FakeEngine;

impl Engine for FakeEngine {
    fn submit(
        &self,
        Request {
            views,
            backbones,
            readout,
        }: Request,
    ) -> Ticket<'static, Reply> {
        let read = |view: &View, backbone: &BackboneId| {
            let mut taps = Taps::default();
            let step = view.side() as u32 / 4;
            let image = view.filled([0; 3]);
            for tap in Tap::ALL {
                for cell in 0..16 {
                    let pixel = image[(cell % 4 * step + step / 2, cell / 4 * step + step / 2)];
                    taps[tap].extend(
                        (0..tap.channels())
                            .map(|c| f32::from(pixel[c % 3]) + f32::from(backbone.sha256[0])),
                    );
                }
            }
            if readout == Readout::Maps {
                taps
            } else {
                Taps::mean(&[taps])
            }
        };
        let reply = views
            .iter()
            .map(|view| {
                backbones
                    .iter()
                    .map(|backbone| read(view, backbone))
                    .collect()
            })
            .collect();
        Ticket::new(std::future::ready(Ok(reply)))
    }
}
