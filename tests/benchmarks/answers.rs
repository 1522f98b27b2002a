//! How far 8-bit products move a built-in head's answers from those of 16-bit ones: answers HEAD
//! FOLDER...
//!
//! Where a picture's folder is named after one of the head's classes, it counts towards the
//! accuracy.

use std::path::Path;

use anyhow::{Context, Result};
use hdf_core::engine::CpuEngine;
use hdf_core::{Head, Network, Picture, Prediction, Tagger};

#[derive(Default)]
struct Tally {
    /// For each picture, the most that any of its scores moved.
    moves: Vec<f32>,
    other_top_label: usize,
    other_familiarity: usize,
    labelled: usize,
    right_in_eight_bits: usize,
    right_in_sixteen_bits: usize,
}

impl Tally {
    fn record(&mut self, eight: &Prediction, sixteen: &Prediction, truth: Option<usize>) {
        let moves = eight
            .scores()
            .iter()
            .zip(sixteen.scores())
            .map(|(a, b)| (a - b).abs());
        self.moves.push(moves.fold(0.0, f32::max));
        self.other_top_label += usize::from(eight.class() != sixteen.class());
        self.other_familiarity += usize::from(eight.doubt().is_some() != sixteen.doubt().is_some());
        self.labelled += usize::from(truth.is_some());
        self.right_in_eight_bits += usize::from(truth == Some(eight.class()));
        self.right_in_sixteen_bits += usize::from(truth == Some(sixteen.class()));
    }

    fn print(mut self, folder: &str) {
        self.moves.sort_by(f32::total_cmp);
        let count = self.moves.len();
        let mean = self.moves.iter().sum::<f32>() / count as f32;
        let most = self.moves.last().copied().unwrap_or_default();
        let over = self.moves.iter().filter(|&&moved| moved > 0.03).count();
        println!(
            "{folder}: {count} pictures; scores move by {mean:.4} on average, by {most:.4} at most"
        );
        println!("  {over} move by over 0.03");
        println!(
            "  {} get another top label, and {} another familiarity",
            self.other_top_label, self.other_familiarity
        );
        if self.labelled > 0 {
            let percent = |right: usize| 100.0 * right as f32 / self.labelled as f32;
            let eight = percent(self.right_in_eight_bits);
            println!(
                "  {eight:.2}% right in 8 bits, {:.2}% in 16",
                percent(self.right_in_sixteen_bits)
            );
        }
    }
}

fn truth_of(path: &Path, head: &Head) -> Option<usize> {
    head.class_named(path.parent()?.file_name()?.to_str()?)
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().context("name a head")?;
    let built_in = hdf_weights::HEADS
        .iter()
        .find(|head| head.0 == name)
        .context("no head has that name")?;
    let head = Head::from_bytes(built_in.1)?;
    let network = Network::new(hdf_weights::pair());
    let eight = Tagger::with_engine(Box::new(CpuEngine::new(&network)));
    let sixteen = Tagger::with_engine(Box::new(CpuEngine::reference(&network)));

    for folder in arguments {
        let mut tally = Tally::default();
        for entry in walkdir::WalkDir::new(&folder) {
            let path = entry?.into_path();
            if path.is_file() {
                let picture = Picture::decode(&std::fs::read(&path)?)?;
                let in_eight = eight.tag(&head, &picture).wait()?;
                let in_sixteen = sixteen.tag(&head, &picture).wait()?;
                tally.record(&in_eight, &in_sixteen, truth_of(&path, &head));
            }
        }
        tally.print(&folder);
    }
    Ok(())
}
