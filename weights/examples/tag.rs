//! Names the place in a photo: `cargo run --release --example tag PHOTO`.

use hdf_core::{Head, Picture, Tagger};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (tagger, head) = (Tagger::new(hdf_weights::pair()), Head::from_bytes(hdf_weights::HEADS[0].1)?);
    let picture = Picture::decode(&std::fs::read(std::env::args_os().nth(1).ok_or("name a photo")?)?)?;
    let prediction = tagger.tag(&head, &picture).wait()?;
    println!("{}", prediction.doubt().map_or(prediction.tags().remove(0).label, |doubt| doubt.to_string()));
    Ok(())
}
