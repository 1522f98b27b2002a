use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use hdf_core::recipe::Recipe;
use hdf_core::views::View;
use image::{GenericImage, RgbImage};
use serde_json::json;

use super::options::{Global, PresetName, Replacing, within};
use crate::io::inputs::Input;
use crate::io::output::{Kind, Output};
use crate::io::terminal::{count, note, print_json, text_of};
use crate::store::Home;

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
    #[arg(long, value_name = "PIXELS", default_value_t = Recipe::DEFAULT_SIDE, value_parser = within(Recipe::SIDES))]
    side: usize,
    #[command(flatten)]
    replacing: Replacing,
}

impl Slices {
    pub fn run(self, global: &Global) -> Result<()> {
        let output = Output::new(&self.output)?
            .sparing([self.photo.as_path()])?
            .of(Kind::Slices, self.replacing.force)?;
        let input = Input::named(self.photo);
        let picture = input.picture().with_context(|| input.name())?;
        let groups = Recipe::preset(self.preset.into(), global.kinds()).groups();
        let views: Vec<View> = View::cut(&*picture, &groups, self.side)
            .into_values()
            .flatten()
            .collect();
        let convention = global
            .backbone(global.kinds()[0], &Home::locate()?)?
            .id()
            .input;

        let columns: Vec<&[View]> = [&views[..1]]
            .into_iter()
            .chain(views[1..].chunks(4))
            .collect();
        let side = self.side;
        let rows = views.len().min(4);
        let mut sheet = RgbImage::from_pixel(
            (columns.len() * side) as u32,
            (rows * side) as u32,
            [255; 3].into(),
        );
        for (column, views) in columns.iter().enumerate() {
            for (row, view) in views.iter().enumerate() {
                sheet.copy_from(
                    &view.filled(convention.fill()),
                    (column * side) as u32,
                    (row * side) as u32,
                )?;
            }
        }
        output.write_image(&sheet)?;
        if global.json {
            return print_json(&json!({ "output": text_of(&self.output), "views": views.len() }));
        }
        note(format_args!(
            "Wrote {} to {}",
            count(views.len(), "view"),
            text_of(&self.output)
        ));
        Ok(())
    }
}
