//! Photos as people have them.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use hdf_core::Picture;
use image::{ImageFormat, RgbImage, RgbaImage};

use crate::support::{Sandbox, cosine, fixture};

fn files_in(folder: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> = fixture(folder)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    // `heif` has those, since they need a library.
    files.retain(|file| file.extension().is_none_or(|ending| ending != "avif"));
    files
}

pub fn pixels(bytes: &[u8]) -> RgbImage {
    let picture = Picture::decode(bytes).unwrap();
    picture.resized(picture.size().0 as usize, picture.size().1 as usize)
}

pub fn refusal(bytes: &[u8]) -> String {
    Picture::decode(bytes)
        .err()
        .expect("the file is refused")
        .to_string()
}

pub fn photo(name: &str) -> Vec<u8> {
    std::fs::read(fixture("photos").join(name)).unwrap()
}

#[test]
fn every_way_of_saving_gives_the_same_features() {
    let sandbox = Sandbox::new();
    let rows =
        sandbox.features("fixtures/photos/same --raw --preset fast --taps pool5 --streams object");
    let names = sandbox.text("rows.txt");
    let names: Vec<_> = names
        .lines()
        .map(|path| path.rsplit('/').next().unwrap())
        .collect();
    assert_eq!(names.len(), 14);
    for (name, row) in names.iter().zip(&rows) {
        let twin = if name.starts_with("grey") {
            "grey.png"
        } else {
            "colour.png"
        };
        assert!(
            cosine(
                row,
                &rows[names.iter().position(|name| *name == twin).unwrap()]
            ) >= 0.998,
            "{name}"
        );
    }
}

pub fn assert_reads_as_small_png(file: &Path) {
    let expected = pixels(&photo("small.png"));
    let actual = pixels(&std::fs::read(file).unwrap());
    assert_eq!(actual.dimensions(), (48, 32), "{file:?}");
    let error: u32 = actual
        .iter()
        .zip(expected.iter())
        .map(|(a, b)| u32::from(a.abs_diff(*b)))
        .sum();
    assert!(error < 3 * expected.len() as u32, "{file:?}: {error}");
}

#[test]
fn every_orientation_and_pixel_layout_gives_the_same_pixels() {
    let files = [files_in("photos/turned"), files_in("photos/layouts")].concat();
    assert!(files.len() >= 44);
    for file in &files {
        assert_reads_as_small_png(file);
    }
}

#[test]
fn a_region_is_of_the_upright_picture() {
    let part = |bytes: &[u8]| {
        Picture::decode(bytes)
            .unwrap()
            .within([0.125, 0.5, 0.25, 0.25].try_into().ok())
            .resized(12, 8)
    };
    let expected = image::imageops::crop_imm(&pixels(&photo("small.png")), 6, 16, 12, 8).to_image();
    for orientation in 2..=8 {
        assert!(
            part(&photo(&format!("turned/{orientation}.png"))) == expected,
            "{orientation}"
        );
    }
}

#[test]
fn a_missing_end_marker_or_an_oddly_kept_orientation_changes_no_pixel() {
    let twins = [
        ("no-eoi.jpg", "clean.jpg"),
        ("no-eoi-trailer.jpg", "clean.jpg"),
        ("two-exif.jpg", "exif6.jpg"),
        ("exif6-long.jpg", "exif6.jpg"),
        ("text-exif6.png", "text-exif6-clean.png"),
    ];
    for (odd, clean) in twins {
        assert!(
            pixels(&photo(&format!("quirks/{odd}"))) == pixels(&photo(&format!("quirks/{clean}"))),
            "{odd}"
        );
    }

    // With its EXIF block renamed, only the XMP says which way is up.
    let mut turned = photo("quirks/exif6.jpg");
    let exif = turned.windows(4).position(|name| name == b"Exif").unwrap();
    turned[exif] = b'X';
    assert!(pixels(&turned) != pixels(&photo("quirks/exif6.jpg")));
    for statement in [
        "tiff:Orientation=\"6\"",
        "><tiff:Orientation>6</tiff:Orientation",
    ] {
        let xmp = format!("http://ns.adobe.com/xap/1.0/\0<rdf:Description {statement}>");
        let file = [
            b"\xFF\xD8\xFF\xE1",
            &(xmp.len() as u16 + 2).to_be_bytes()[..],
            xmp.as_bytes(),
            &turned[2..],
        ];
        assert!(
            pixels(&file.concat()) == pixels(&photo("quirks/exif6.jpg")),
            "{statement}"
        );
    }
}

#[test]
fn a_layout_that_trips_the_decoder_is_called_unsupported() {
    let run = Sandbox::new()
        .run("tag fixtures/photos/quirks/tiled-planar.tif")
        .exits(1)
        .notes("unsupported TIFF");
    assert_eq!(run.stderr.lines().count(), 1);
}

#[test]
fn transparency_is_blended_onto_white() {
    let rgba = RgbaImage::from_raw(2, 1, vec![9, 9, 9, 0, 55, 55, 55, 128]).unwrap();
    let mut files = vec![photo("grey-alpha.tif")];
    for format in [
        ImageFormat::Png,
        ImageFormat::WebP,
        ImageFormat::Tiff,
        ImageFormat::Bmp,
    ] {
        let mut file = Cursor::new(Vec::new());
        rgba.write_to(&mut file, format).unwrap();
        files.push(file.into_inner());
    }
    for file in files {
        assert_eq!(pixels(&file).into_raw(), [255, 255, 255, 155, 155, 155]);
    }
}

#[test]
fn bad_files_are_named_with_their_cause() {
    let run = Sandbox::new().run("tag fixtures/photos/refuse").exits(1);
    run.notes("60000x60000.png: too large: 60000x60000 is over the limit of 250 megapixels")
        .notes("cut-short.jpg: truncated JPEG")
        .notes("empty.jpg: the file is empty")
        .notes("web-page.jpg: not a picture: it is a web page");
}

#[test]
fn a_jpeg_cut_anywhere_is_refused() {
    for name in [
        "same/colour-exif6.jpg",
        "same/colour-progressive.JPEG",
        "same/colour-cmyk.jpg",
    ] {
        let whole = photo(name);
        for end in (100..whole.len()).step_by(1999) {
            assert!(
                refusal(&whole[..end]).contains("truncated JPEG"),
                "{name} at {end}"
            );
        }
    }
    let half = &photo("same/colour-no-extension")[..40_000];
    for padding in [&[0; 40_000][..], &[0xFF, 0xD9]] {
        assert!(refusal(&[half, padding].concat()).contains("truncated JPEG"));
    }
}

#[test]
fn a_whole_progressive_jpeg_needs_no_end_marker() {
    let whole = photo("same/colour-progressive.JPEG");
    assert!(pixels(&whole[..whole.len() - 2]) == pixels(&whole));
    let last_scan = whole
        .windows(2)
        .rposition(|marker| marker == [0xFF, 0xDA])
        .unwrap();
    assert!(refusal(&whole[..last_scan]).contains("truncated JPEG"));
}

#[test]
fn other_formats_cut_short_are_refused() {
    for file in files_in("photos/layouts")
        .iter()
        .chain([&fixture("photos/small.png")])
    {
        let whole = std::fs::read(file).unwrap();
        let cause = refusal(&whole[..whole.len() * 2 / 5]);
        assert!(
            cause.contains("truncated") || cause.contains("damaged"),
            "{file:?}: {cause}"
        );
    }
}

#[test]
fn a_huge_size_is_refused_from_the_header() {
    let overwrite = |name: &str, at: fn(&[u8]) -> usize, size: &[u8]| {
        let mut bytes = photo(name);
        let at = at(&bytes);
        bytes[at..][..size.len()].copy_from_slice(size);
        refusal(&bytes)
    };
    let frame = |jpeg: &[u8]| {
        jpeg.windows(2)
            .position(|marker| marker == [0xFF, 0xC0])
            .unwrap()
            + 5
    };
    assert!(
        overwrite("turned/2.jpg", frame, &[0x40, 0, 0x40, 0])
            .contains("16384x16384 is over the limit")
    );
    assert!(
        overwrite("layouts/palette.gif", |_| 6, &[0, 0x40, 0, 0x40])
            .contains("16384x16384 is over the limit")
    );
    assert!(
        overwrite("layouts/palette.bmp", |_| 18, &[0, 0x40, 0, 0, 0, 0x40])
            .contains("16384x16384 is over the limit")
    );
}

#[test]
fn slivers_work_up_to_the_limit_on_a_side() {
    let png = |width, height| {
        let mut file = Cursor::new(Vec::new());
        RgbImage::from_pixel(width, height, [200; 3].into())
            .write_to(&mut file, ImageFormat::Png)
            .unwrap();
        file.into_inner()
    };
    for (width, height) in [(1, 1), (65_535, 1), (1, 65_535)] {
        let resized = Picture::decode(&png(width, height))
            .unwrap()
            .resized(32, 32);
        assert!(resized.iter().all(|value| value.abs_diff(200) <= 1));
    }
    assert!(refusal(&png(65_536, 1)).contains("65535 pixels a side"));
}

#[test]
fn random_damage_gives_a_picture_or_a_cause() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for file in files_in("photos/layouts") {
        let whole = std::fs::read(file).unwrap();
        for _ in 0..40 {
            let mut bytes = whole.clone();
            bytes[rng.usize(..200)] ^= 1 << rng.u8(..8);
            bytes[rng.usize(..whole.len())] = rng.u8(..);
            match Picture::decode(&bytes) {
                Ok(picture) => assert_eq!(picture.resized(32, 32).dimensions(), (32, 32)),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 100);
}

#[test]
fn a_large_jpeg_is_decoded_small_and_reads_as_at_full_size() {
    let sandbox = Sandbox::new();
    let photo = image::open(crate::support::fixture("pagoda.jpg"))
        .unwrap()
        .into_rgb8();
    let tiled = image::RgbImage::from_fn(1284, 1032, |x, y| {
        photo[(x % photo.width(), y % photo.height())]
    });
    tiled.save(sandbox.path("large.jpg")).unwrap();
    let bytes = sandbox.read("large.jpg");
    let reduced = |least| {
        hdf_core::Picture::read_reduced(std::io::Cursor::new(&bytes), least, &mut |_| {}).unwrap()
    };
    assert_eq!(
        [128, 300, 600].map(|least| reduced(least).size()),
        [(321, 258), (642, 516), (1284, 1032)]
    );

    reduced(u32::MAX)
        .resized(1284, 1032)
        .save(sandbox.path("full.png"))
        .unwrap();
    for side in [51, 103] {
        let rows = sandbox.features(&format!(
            "large.jpg full.png --raw --taps pool5 --side {side}"
        ));
        assert!(
            rows[0] != rows[1] && cosine(&rows[0], &rows[1]) > 0.999,
            "{}",
            cosine(&rows[0], &rows[1])
        );
    }
    sandbox.write("cut.jpg", &bytes[..bytes.len() * 9 / 10]);
    sandbox.run("tag cut.jpg").exits(1).notes("cut short");
}
