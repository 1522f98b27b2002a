//! Keywords in `photo.jpg.xmp`. A sidecar records which ones were added here, so that no others are ever removed.

use anyhow::{Context, Result, ensure};

use super::xmp::{EMPTY, List, Packet};
use crate::io::inputs::Input;
use crate::io::output::Output;
use crate::io::terminal::{self, count, note, plain, text_of};
use crate::io::{Usage, files};
use crate::runtime::Answer;

const FLAT: List = List { namespace: "http://purl.org/dc/elements/1.1/", prefix: "dc", name: "subject", kind: "Bag" };
const LIGHTROOM: List =
    List { namespace: "http://ns.adobe.com/lightroom/1.0/", prefix: "lr", name: "hierarchicalSubject", kind: "Bag" };
const DIGIKAM: List =
    List { namespace: "http://www.digikam.org/ns/1.0/", prefix: "digiKam", name: "TagsList", kind: "Seq" };
/// Each with what parts a keyword's levels there.
const TREES: [(List, &str); 2] = [(LIGHTROOM, "|"), (DIGIKAM, "/")];
/// Its items are `LIST|PARENT|LABEL`.
const ADDED: List = List { namespace: "urn:edge-cli:xmp/1.0/", prefix: "edgecli", name: "Added", kind: "Bag" };

pub struct Sidecars {
    parent: String,
    changed: usize,
}

impl Sidecars {
    pub fn under(parent: &str) -> Result<Self> {
        ensure!(!parent.is_empty() && word(parent) == parent, Usage("--xmp-parent takes one keyword, with no / or |"));
        Ok(Self { parent: parent.to_owned(), changed: 0 })
    }

    /// A failure is reported, and leaves the sidecar as it was.
    pub fn update(&mut self, input: &Input, answer: &Answer) {
        let labels: Vec<_> = answer.tags.iter().filter(|_| answer.familiar).map(|tag| word(&tag.label)).collect();
        match self.write(input, &labels) {
            Ok(is_changed) => self.changed += usize::from(is_changed),
            Err(error) => terminal::error(format_args!("{}: {error:#}", input.name())),
        }
    }

    pub fn finish(self) {
        note(format_args!("Wrote {}", count(self.changed, "sidecar")));
    }

    fn write(&self, photo: &Input, labels: &[String]) -> Result<bool> {
        ensure!(photo.is_file(), "only a file can have a sidecar");
        // Ours would hide one under Lightroom's name, so it starts as a copy of that.
        let (path, other) = (photo.path.with_added_extension("xmp"), photo.path.with_extension("xmp"));
        let source = [&path, &other].into_iter().find(|path| files::is_present(path));
        let bytes =
            source.map(|source| files::read(source)).transpose()?.filter(|bytes| !bytes.trim_ascii().is_empty());
        let revise = || {
            let old = bytes.map_or(Ok(EMPTY.to_owned()), String::from_utf8).context("it is not in UTF-8")?;
            let Packet(new) = self.revised(Packet(old.clone()), labels)?;
            anyhow::Ok((new != old).then_some(new))
        };
        let revised = revise().with_context(|| format!("cannot add to {}", text_of(source.unwrap_or(&path))))?;
        let Some(revised) = revised else { return Ok(false) };
        Output::new(&path)?.private_like(source.unwrap_or(&photo.path))?.write(revised.as_bytes()).map(|()| true)
    }

    fn revised(&self, mut packet: Packet, labels: &[String]) -> Result<Packet> {
        let (added, theirs) = (packet.items(&ADDED)?, keywords(&packet)?);
        for (list, separator) in TREES.iter().map(|(list, separator)| (list, Some(*separator))).chain([(&FLAT, None)]) {
            let spell =
                |label: &str| separator.map_or(label.to_owned(), |separator| [&self.parent, label].join(separator));
            let record = |label: &str| [list.name, &self.parent, label].join("|");
            let (present, ours) = (packet.items(list)?, added.iter().filter_map(|item| item.strip_prefix(&record(""))));
            let stale: Vec<_> = ours.filter(|&old| labels.iter().all(|label| label != old)).collect();
            // One that was added and is now gone was removed on purpose.
            let is_fresh = |label: &&str| !present.contains(&spell(label)) && !added.contains(&record(label));
            let fresh: Vec<_> = labels.iter().map(String::as_str).filter(is_fresh).collect();

            // A flat keyword stays while some tree still has it.
            let in_trees = if separator.is_none() { branches(&packet)?.concat() } else { Vec::new() };
            let removed: Vec<_> =
                stale.iter().map(|label| spell(label)).filter(|item| !in_trees.contains(item)).collect();
            // Managers read only the first list that they find, so a new one must not hide the keywords of another.
            let carried = separator.filter(|_| present.is_empty() && !fresh.is_empty());
            let carried =
                carried.into_iter().flat_map(|separator| theirs.iter().map(move |levels| levels.join(separator)));
            packet.edit(list, &removed, carried.chain(fresh.iter().map(|label| spell(label))))?;
            packet.edit(&ADDED, &Vec::from_iter(stale.into_iter().map(record)), fresh.into_iter().map(record))?;
        }
        Ok(packet)
    }
}

/// The levels of each keyword in either tree.
fn branches(packet: &Packet) -> Result<Vec<Vec<String>>> {
    let mut found = Vec::new();
    for (list, separator) in &TREES {
        found.extend(packet.items(list)?.iter().map(|item| item.split(separator).map(word).collect()));
    }
    Ok(found)
}

/// Those, and the flat keywords that are in no tree.
fn keywords(packet: &Packet) -> Result<Vec<Vec<String>>> {
    let (mut found, flat) = (branches(packet)?, packet.items(&FLAT)?);
    let in_trees = found.concat();
    found.extend(flat.iter().map(|item| word(item)).filter(|item| !in_trees.contains(item)).map(|item| vec![item]));
    Ok(found)
}

/// One level of a keyword.
fn word(label: &str) -> String {
    plain(label.trim()).replace(['/', '|'], "-")
}
