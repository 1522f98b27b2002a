//! The shape of the source: the order of `edge-cli`'s folders, which its `lib.rs` describes, and no
//! circles of imports.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const LAYERS: [&[&str]; 8] = [
    &["io"],
    &["store"],
    &["runtime"],
    &["dataset", "report"],
    &["training"],
    &["console"],
    &["serve", "tagging", "watch"],
    &["commands"],
];

fn source_of(package: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(package)
        .join("src")
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    let paths = entries.map(|entry| entry.into_path());
    paths
        .filter(|file| file.extension() == Some("rs".as_ref()))
        .collect()
}

/// The first name after each use of the prefix, or every name in the braces that follow it.
fn names_after<'a>(prefix: &str, text: &'a str) -> Vec<&'a str> {
    let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let mut names = Vec::new();
    for rest in text.split(prefix).skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => names.extend(list.split('}').next().unwrap().split(is_separator)),
            None => names.extend(rest.split(is_separator).next()),
        }
    }
    names
}

#[test]
fn each_folder_uses_only_those_below_it_and_only_commands_knows_the_parser() {
    let level = |folder: &str| {
        LAYERS
            .iter()
            .position(|layer| layer.contains(&folder))
            .expect(folder)
    };
    for folder in source_of("edge-cli")
        .read_dir()
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir())
    {
        let own = folder.file_name().into_string().unwrap();
        for file in rust_files(&folder.path()) {
            let text = std::fs::read_to_string(&file).unwrap();
            for used in names_after("crate::", &text) {
                assert!(
                    used == own || level(used) < level(&own),
                    "{} uses {used}",
                    file.display()
                );
            }
            assert!(
                own == "commands" || !text.contains("clap::"),
                "{}",
                file.display()
            );
        }
    }
}

/// For each module in a folder, those beside it that it imports through the prefix. Tests and
/// comments do not count.
fn imports_in(folder: &Path, prefix: &str) -> BTreeMap<String, BTreeSet<String>> {
    // A name that the crate's root passes on stands for the module that it comes from.
    let root = std::fs::read_to_string(folder.join("lib.rs")).unwrap_or_default();
    let mut homes = BTreeMap::new();
    for line in root
        .lines()
        .filter_map(|line| line.strip_prefix("pub use "))
    {
        let (module, _) = line.split_once("::").unwrap();
        homes.extend(
            names_after("::", line)
                .into_iter()
                .map(|name| (name, module)),
        );
    }
    let mut imports = BTreeMap::new();
    for module in folder
        .read_dir()
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
    {
        let own = module.file_stem().unwrap().to_str().unwrap();
        let mut used = BTreeSet::new();
        for file in rust_files(&module)
            .iter()
            .filter(|file| !file.ends_with("tests.rs") && !file.ends_with("testing.rs"))
        {
            let text = std::fs::read_to_string(file).unwrap();
            let code = text.lines().take_while(|line| {
                !matches!(*line, "#[test]" | "mod tests {" | "pub(crate) mod tests {")
            });
            let code: String = code.filter(|line| !line.trim().starts_with("//")).collect();
            let names = names_after(prefix, &code)
                .into_iter()
                .filter(|name| !name.is_empty());
            used.extend(names.map(|name| homes.get(name).unwrap_or(&name).to_string()));
        }
        used.remove(own);
        imports.insert(own.to_owned(), used);
    }
    imports
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let core = imports_in(&source_of("core"), "crate::");
    let watch = imports_in(&source_of("edge-cli").join("watch"), "super::");
    assert!(core["tagger"].contains("head") && watch["session"].contains("feed"));
    for mut imports in [core, watch] {
        // Modules that import none of the rest are taken away, until only circles could be left.
        while let Some(leaf) = imports.keys().find(|module| {
            imports[*module]
                .iter()
                .all(|used| !imports.contains_key(used))
        }) {
            imports.remove(&leaf.clone());
        }
        assert!(imports.is_empty(), "{imports:#?}");
    }
}
