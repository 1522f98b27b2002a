//! The order of `edge-cli`'s folders, which its `main.rs` describes.

use std::path::Path;

const LAYERS: [&[&str]; 5] =
    [&["io"], &["store"], &["runtime"], &["dataset", "label", "report", "serve", "tagging", "watch"], &["commands"]];

#[test]
fn each_folder_uses_only_those_below_it_and_only_commands_knows_the_parser() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let level = |folder: &str| LAYERS.iter().position(|layer| layer.contains(&folder)).expect(folder);
    let files = walkdir::WalkDir::new(&source).min_depth(2).into_iter().flatten().map(|entry| entry.into_path());
    for file in files.filter(|file| file.extension() == Some("rs".as_ref())) {
        let own = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(&file).unwrap();
        for path in text.split("crate::").skip(1) {
            let used = path.split(|letter: char| !letter.is_alphanumeric()).next().unwrap();
            assert!(used == own || level(used) < level(own), "{} uses {used}", file.display());
        }
        assert!(own == "commands" || !text.contains("clap::"), "{}", file.display());
    }
}
