use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use hdf_core::head::Method;
use serde_json::json;

use super::options::{Excluding, Global, RecipeOptions, Replacing, on_backbones};
use crate::dataset::readable;
use crate::io::matrix::Matrix;
use crate::io::terminal::{count, note, print_json, text_of};
use crate::io::{Usage, search};
use crate::runtime::Reader;

#[derive(Args)]
pub struct Features {
    /// Pictures, folders to search, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Gets one float32 row a picture; F.txt beside it lists their paths
    #[arg(short, long, value_name = "F.npy")]
    output: PathBuf,
    /// Skip the encoding and the aggregation
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    excluding: Excluding,
    #[command(flatten)]
    replacing: Replacing,
    #[command(flatten)]
    recipe: RecipeOptions,
}

impl Features {
    pub fn run(self, global: &Global) -> Result<()> {
        let list_path = self.output.with_extension("txt");
        if list_path == self.output {
            bail!(Usage(
                "the .txt name is taken by the list of paths; end the output in .npy"
            ));
        }
        let inputs = search::expand(&self.paths, &self.excluding.exclude)?;
        let runtime = global.runtime()?;
        // Shared taps stay in, so that a row's columns do not depend on which scene backbone it is.
        let deep = on_backbones(
            self.recipe.recipe(global.kinds()),
            &global.backbones(&runtime.home)?,
        )?;
        let recipe = deep.recipe();

        let columns = if self.raw {
            recipe.raw_len()
        } else {
            recipe.feature_len()
        };
        let mut matrix = Matrix::new(
            &self.output,
            &list_path,
            &inputs,
            columns,
            self.replacing.force,
        )?;
        let worker = runtime.worker();
        let reader = Reader::new(&worker, &Method::Deep(deep.clone()))?;
        let failed = reader.read_all(
            inputs.iter().map(|input| (input, None)),
            |index, reading| {
                let Some(reading) = readable(&inputs[index], reading) else {
                    return Ok(());
                };
                let readings = reading.findings.readings()?;
                let row = if self.raw {
                    readings.raw(recipe)?
                } else {
                    readings.features(recipe)?
                };
                matrix.push(&inputs[index], &row)
            },
        )?;
        let rows = inputs.len() - failed;
        ensure!(rows > 0, "no picture could be read, so nothing was written");
        matrix.write()?;

        let output = text_of(&self.output);
        let paths = text_of(&list_path);
        if global.json {
            print_json(&json!({
                "output": output,
                "paths": paths,
                "rows": rows,
                "columns": columns,
                "failed": failed,
            }))?;
        } else {
            note(format_args!(
                "Wrote {} of {columns} numbers to {output}, and their paths to {paths}",
                count(rows, "row")
            ));
        }
        Ok(())
    }
}
