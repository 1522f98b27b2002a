//! The README's use of `hdf-core`. `.ci/run` runs the example itself.

#[test]
fn the_readme_shows_the_example_as_it_is() {
    let (_, example) = include_str!("../weights/examples/tag.rs")
        .split_once("\n\n")
        .unwrap();
    assert!(include_str!("../README.md").contains(&format!("```rust\n{example}```")));
}
