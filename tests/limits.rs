//! Under a cap on memory.
#![cfg(target_os = "linux")]

use crate::support::{Run, Sandbox};

/// A black BMP that takes no room on disk, and 3 bytes a pixel to decode.
fn write_large(sandbox: &Sandbox, name: &str, side: u32) {
    let bytes = 54 + 3 * side * side;
    let header =
        [bytes, 0, 54, 40, side, side, 24 << 16 | 1, 0, 0, 0, 0, 0, 0].map(u32::to_le_bytes);
    sandbox.write(name, [b"BM", header.as_flattened()].concat());
    std::fs::File::options()
        .write(true)
        .open(sandbox.path(name))
        .unwrap()
        .set_len(bytes.into())
        .unwrap();
}

#[test]
fn large_photos_wait_their_turn_and_a_lack_of_memory_is_called_that() {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c", "d"] {
        write_large(&sandbox, &format!("in/{name}.bmp"), 12_000);
    }
    let within = |megabytes: u32| {
        let script = format!("ulimit -d {}; exec $EDGE", megabytes << 10);
        Run::of(&mut sandbox.shell(
            "tag in --head places100-fast --threads 4 --json --no-cache",
            &script,
        ))
    };
    // Each takes 412 MiB.
    assert_eq!(within(800).exits(0).lines().len(), 4);
    let errors: Vec<_> = within(300)
        .exits(1)
        .lines()
        .iter()
        .map(|line| line["error"].clone())
        .collect();
    assert_eq!(
        errors,
        ["too large: there is not enough memory to decode it"; 4]
    );
}
