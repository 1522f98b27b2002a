use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use hdf_core::{BackboneKind, InputConvention, Readings, Recipe, View};
use image::RgbImage;
use serde_json::json;

use crate::files::Output;
use crate::inputs::Input;
use crate::options::{Global, PresetName, Streams, side_parser};
use crate::terminal::{count, note, print_json, text_of};

#[derive(Args)]
pub struct Slices {
    /// A picture, or - for standard input
    photo: PathBuf,
    /// The sheet to write: the whole view, then a column for each slicing
    #[arg(short, long, value_name = "F.png")]
    output: PathBuf,
    /// Whose views to draw
    #[arg(long, value_enum, default_value_t = PresetName::Paper)]
    preset: PresetName,
    /// Width and height of each view, from 32 to 512
    #[arg(long, value_name = "PIXELS", default_value_t = Recipe::DEFAULT_SIDE, value_parser = side_parser())]
    side: usize,
}

impl Slices {
    pub fn run(self, global: &Global) -> Result<()> {
        let output = Output::new(&self.output)?.sparing([self.photo.as_path()])?;
        let input = Input::file(self.photo);
        let picture = input.picture().with_context(|| input.name())?;
        let groups = Readings::default().missing(&Recipe::preset(self.preset.into(), &[BackboneKind::Object]));
        let views: Vec<View> = View::cut(&picture, &groups, self.side).into_values().flatten().collect();
        let convention =
            if global.streams == Streams::Scene { InputConvention::PLACES_CAFFE } else { InputConvention::TORCHVISION };

        let columns: Vec<&[View]> = [&views[..1]].into_iter().chain(views[1..].chunks(4)).collect();
        let (side, rows) = (self.side, views.len().min(4));
        let sheet = RgbImage::from_fn((columns.len() * side) as u32, (rows * side) as u32, |x, y| {
            let (x, y) = (x as usize, y as usize);
            match columns[x / side].get(y / side).map(|view| view.pixels()[y % side * side + x % side]) {
                None => [255; 3].into(),
                Some([.., 0]) => convention.fill().into(),
                Some([r, g, b, _]) => [r, g, b].into(),
            }
        });
        output.write_image(&sheet)?;
        if global.json {
            return print_json(&json!({ "output": text_of(&self.output), "views": views.len() }));
        }
        note(format_args!("Wrote {} to {}", count(views.len(), "view"), text_of(&self.output)));
        Ok(())
    }
}
