//! HEIC and AVIF. The ignored tests need the system's libheif.

use crate::photos::{assert_reads_as_small_png, photo, refusal};
use crate::support::{Run, Sandbox, cosine, fixture};

#[test]
#[ignore = "needs libheif"]
fn heic_reads_like_its_twin() {
    let rows = Sandbox::new().features(
        "fixtures/photos/colour.heic fixtures/photos/same/colour.png --raw --preset fast \
         --taps pool5 --streams object",
    );
    assert!(cosine(&rows[0], &rows[1]) >= 0.998);
    assert!(refusal(&photo("colour.heic")[..30_000]).contains("truncated HEIC"));
}

#[test]
#[ignore = "needs libheif"]
fn every_orientation_of_an_avif_gives_the_same_pixels() {
    for orientation in 2..=8 {
        assert_reads_as_small_png(&fixture(&format!("photos/turned/{orientation}.avif")));
    }
}

#[test]
#[ignore = "needs libheif, from Debian's package"]
fn a_gain_map_that_libheif_is_too_old_for_is_not_called_damage() {
    let mut heic = photo("colour.heic");
    heic[16..20].copy_from_slice(b"tmap");
    let kind = heic.windows(4).position(|name| name == b"pitm").unwrap();
    heic[kind] = b'x';
    let is_old = "dpkg --compare-versions $(dpkg-query -Wf '${Version}' libheif1) lt 1.18";
    let is_old = std::process::Command::new("sh")
        .args(["-c", is_old])
        .status()
        .unwrap()
        .success();
    let cause = refusal(&heic);
    assert_eq!(cause.contains("needs libheif 1.18"), is_old, "{cause}");
}

#[cfg(target_os = "linux")]
#[test]
fn without_libheif_its_package_is_named_and_other_pictures_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write("libraries/libheif.so.1", "");
    let mut tag = sandbox.command(
        "tag fixtures/photos/colour.heic fixtures/photos/turned/2.avif fixtures/pagoda.jpg",
    );
    let run = Run::of(tag.env("LD_LIBRARY_PATH", "libraries")).exits(1);
    run.notes("HEIC needs libheif")
        .notes("AVIF needs libheif")
        .notes("apt install libheif1")
        .prints("temple");
}
