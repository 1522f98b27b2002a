//! `F.npy` and the `F.txt` that names its rows, which change together.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use npyz::{NpyHeader, NpyWriter, WriteOptions, WriterBuilder};

use super::draft::Draft;
use super::files::{self, folder_of};
use super::inputs::Input;
use super::output::Output;
use super::terminal::plain;

pub struct Matrix {
    numbers: Output,
    paths: Output,
    /// The header needs the number of rows, so they wait on disk and not in memory.
    spool: BufWriter<File>,
    names: Vec<String>,
    columns: usize,
}

impl Matrix {
    pub fn new(
        numbers: &Path,
        paths: &Path,
        inputs: &[Input],
        columns: usize,
        force: bool,
    ) -> Result<Self> {
        let output =
            |path| Output::new(path)?.sparing(inputs.iter().map(|input| input.path.as_path()));
        let numbers = output(numbers)?;
        let paths = output(paths)?;
        ensure!(
            numbers.path() != paths.path(),
            "the matrix and its list of paths are one file"
        );
        let _turn = files::take_turn_in(folder_of(numbers.path()));
        numbers.check("matrix", force, |path| rows_in(path).map(|_| true))?;
        paths.check("list of paths", force, |path| {
            is_our_list(path, numbers.path(), inputs)
        })?;
        let spool = BufWriter::new(tempfile::tempfile_in(folder_of(numbers.path()))?);
        Ok(Self {
            numbers,
            paths,
            spool,
            names: Vec::new(),
            columns,
        })
    }

    pub fn push(&mut self, input: &Input, row: &[f32]) -> Result<()> {
        self.names.push(line_of(input));
        for value in row {
            self.spool.write_all(&value.to_le_bytes())?;
        }
        Ok(())
    }

    pub fn write(self) -> Result<()> {
        let mut spool = BufReader::new(self.spool.into_inner()?);
        let rows = self.names.len();
        spool.rewind()?;
        let numbers = self.numbers.draft(|file| {
            let mut npy = begin(file, &[rows as u64, self.columns as u64])?;
            let mut value = [0; 4];
            for _ in 0..rows * self.columns {
                spool.read_exact(&mut value)?;
                npy.push(&f32::from_le_bytes(value))?;
            }
            Ok(npy.finish()?)
        })?;
        let paths = self
            .paths
            .draft(|file| Ok(file.write_all(self.names.concat().as_bytes())?))?;
        let now = SystemTime::now();
        numbers.file.set_modified(now)?;
        paths.file.set_modified(now)?;
        // No other run may look or rename between our two renames.
        let _turn = files::take_turn_in(folder_of(self.numbers.path()));
        Ok(Draft::commit(&[numbers, paths])?)
    }
}

/// A list can bear no mark. It is known by having been written in the same instant as the matrix
/// beside it, or by having nothing to lose.
fn is_our_list(list: &Path, matrix: &Path, inputs: &[Input]) -> Result<bool> {
    let text = String::from_utf8(files::read(list)?)?;
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let of_inputs: Vec<_> = inputs.iter().map(line_of).collect();
    if lines == of_inputs {
        return Ok(true);
    }
    let was_written_with_it = list.metadata()?.modified()? == matrix.metadata()?.modified()?;
    let of_inputs: HashSet<_> = of_inputs.iter().map(String::as_str).collect();
    let names_only_inputs = lines.iter().all(|line| of_inputs.contains(line));
    Ok(rows_in(matrix)? == lines.len() as u64 && (was_written_with_it || names_only_inputs))
}

fn line_of(input: &Input) -> String {
    plain(&input.name()) + "\n"
}

fn begin<W: Write>(file: W, shape: &[u64]) -> std::io::Result<NpyWriter<f32, W>> {
    WriteOptions::new()
        .default_dtype()
        .shape(shape)
        .writer(file)
        .begin_nd()
}

/// Of a matrix whose header is spelled as ours are, which is not as NumPy spells one.
fn rows_in(path: &Path) -> Result<u64> {
    let start = files::read_start(path, 256)?;
    let shape = NpyHeader::from_reader(&start[..])?.shape().to_vec();
    let mut ours = Vec::new();
    drop(begin(&mut ours, &shape)?);
    ensure!(
        shape.len() == 2 && start.starts_with(&ours),
        "another program wrote it"
    );
    Ok(shape[0])
}
