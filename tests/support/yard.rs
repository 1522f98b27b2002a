//! A fixed camera over a yard with three bays, in any light.

use image::RgbImage;

use super::Sandbox;

pub const BAYS: [&str; 3] = ["left", "bay #2", "right"];
const REGIONS: &str =
    "name,x,y,width,height\nleft,40,120,64,48\nbay #2,128,120,64,48\nright,216,120,64,48\n";

/// The cars' colours and the light differ with `number`. The picture is moved right by `shift`
/// pixels.
pub fn yard(taken: [bool; 3], number: u64, shift: i32) -> RgbImage {
    let mut image = RgbImage::new(320, 240);
    let mut fill = |left: i32, top: i32, width: i32, height: i32, colour: [u8; 3]| {
        for y in top.max(0)..(top + height).min(240) {
            for x in (left + shift).max(0)..(left + shift + width).min(320) {
                image.put_pixel(x as u32, y as u32, colour.into());
            }
        }
    };
    let mut buildings = fastrand::Rng::with_seed(0);
    for _ in 0..500 {
        let colour = [(); 3].map(|()| buildings.u8(..));
        fill(
            buildings.i32(-120..340),
            buildings.i32(-20..240),
            buildings.i32(8..40),
            buildings.i32(8..40),
            colour,
        );
    }
    let mut rng = fastrand::Rng::with_seed(number);
    for (bay, left) in [40, 128, 216].into_iter().enumerate() {
        fill(left - 8, 112, 80, 64, [110; 3]);
        if taken[bay] {
            fill(left + 6, 134, 52, 18, [(); 3].map(|()| rng.u8(170..)));
            fill(left + 16, 124, 30, 12, [30, 40, 70]);
            fill(left + 12, 150, 10, 10, [10; 3]);
            fill(left + 42, 150, 10, 10, [10; 3]);
        }
    }
    let light = 0.6 + 0.4 * rng.f32();
    for value in image.iter_mut() {
        *value = (f32::from(*value) * light + 4.0 * rng.f32()) as u8;
    }
    image
}

/// Writes a frame for every six hours of this many days, with the bays' names and labels.
pub fn write_lesson(sandbox: &Sandbox, folder: &str, days: u64) {
    sandbox.write(format!("{folder}/regions.csv"), REGIONS);
    let mut labels = "frame,region,label\n".to_owned();
    for number in 0..4 * days {
        let name = format!(
            "2026-03-{:02}T{:02}0000Z.png",
            1 + number / 4,
            number % 4 * 6
        );
        let taken = [0, 1, 2].map(|bay| (number + bay) % 3 == 0);
        yard(taken, number, 0)
            .save(sandbox.path(folder).join(&name))
            .unwrap();
        for (bay, is_taken) in BAYS.iter().zip(taken) {
            labels += &format!("{name},{bay},{}\n", if is_taken { "taken" } else { "free" });
        }
    }
    sandbox.write(format!("{folder}/labels.csv"), labels);
}
