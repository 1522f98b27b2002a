use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use npyz::{WriteOptions, WriterBuilder};
use serde_json::json;

use super::Outcome;
use super::options::{Global, RecipeOptions, on_backbones};
use crate::dataset::readable;
use crate::io::files::Output;
use crate::io::terminal::{count, note, plain, print_json, text_of};
use crate::io::{Usage, inputs};
use crate::runtime::Pictures;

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
    recipe: RecipeOptions,
}

impl Features {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let list_path = self.output.with_extension("txt");
        if list_path == self.output {
            bail!(Usage("the .txt name is taken by the list of paths; end the output in .npy"));
        }
        let inputs = inputs::expand(&self.paths)?;
        let output = |path| Output::new(path)?.sparing(inputs.iter().map(|input| input.path.as_path()));
        let (matrix, list) = (output(&self.output)?, output(&list_path)?);
        let runtime = global.runtime()?;
        // Shared taps stay in, so that a row's columns do not depend on which scene backbone it is.
        let deep = on_backbones(self.recipe.recipe(global.kinds()), &global.backbones(&runtime.home)?)?;
        let recipe = deep.recipe();

        // The header needs the number of rows, so they wait on disk and not in memory.
        let mut spool = BufWriter::new(tempfile::tempfile_in(matrix.folder())?);
        let mut names = String::new();
        let failed = runtime.read(&deep, &inputs, Pictures::Recurring, |index, result| {
            if let Some(found) = readable(&inputs[index], result) {
                let row = if self.raw { found.readings.raw(recipe)? } else { found.readings.features(recipe)? };
                row.iter().try_for_each(|value| spool.write_all(&value.to_le_bytes()))?;
                names += &(plain(&inputs[index].name()) + "\n");
            }
            Ok(())
        })?;
        let (rows, columns) = (inputs.len() - failed, if self.raw { recipe.raw_len() } else { recipe.feature_len() });
        ensure!(rows > 0, "no picture could be read, so nothing was written");

        let mut spool = BufReader::new(spool.into_inner()?);
        spool.rewind()?;
        matrix.write_with(|file| {
            let mut npy =
                WriteOptions::new().default_dtype().shape(&[rows as u64, columns as u64]).writer(file).begin_nd()?;
            let mut value = [0; 4];
            for _ in 0..rows * columns {
                spool.read_exact(&mut value)?;
                npy.push(&f32::from_le_bytes(value))?;
            }
            Ok(npy.finish()?)
        })?;
        list.write(names.as_bytes())?;

        let (output, paths) = (text_of(&self.output), text_of(&list_path));
        if global.json {
            print_json(
                &json!({ "output": output, "paths": paths, "rows": rows, "columns": columns, "failed": failed }),
            )?;
        } else {
            note(format_args!(
                "Wrote {} of {columns} numbers to {output}, and their paths to {paths}",
                count(rows, "row")
            ));
        }
        Ok(Outcome::unless(failed > 0))
    }
}
