//! Lists of labelled pictures. The seeds name the pictures that are made here.

#![no_main]

fn make_pictures() {
    for name in ["a.jpg", "b.jpg", "c.png"] {
        hdf_fuzz::write(name, b"");
    }
}

libfuzzer_sys::fuzz_target!(init: make_pictures(), |bytes: &[u8]| {
    let _ = edge_cli::fuzzing::read_list(&hdf_fuzz::write("list.csv", bytes));
});
