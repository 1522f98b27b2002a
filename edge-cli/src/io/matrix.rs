//! `F.npy` and the `F.txt` that names its rows, which change together.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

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
    pub fn new(numbers: &Path, paths: &Path, inputs: &[Input], columns: usize, force: bool) -> Result<Self> {
        let output = |path| Output::new(path)?.sparing(inputs.iter().map(|input| input.path.as_path()));
        let (numbers, paths) = (output(numbers)?, output(paths)?);
        ensure!(numbers.path() != paths.path(), "the matrix and its list of paths are one file");
        let _turn = take_turn(&numbers);
        numbers.check("matrix", force, |path| rows_in(path).map(|_| true))?;
        // A list can bear no mark, so it is known by the matrix beside it, or by having nothing to lose.
        paths.check("list of paths", force, |path| {
            let lines = BufReader::new(File::open(path)?).split(b'\n').count();
            Ok(rows_in(numbers.path()).is_ok_and(|rows| rows == lines as u64)
                || files::read(path)? == inputs.iter().map(line_of).collect::<String>().as_bytes())
        })?;
        let spool = BufWriter::new(tempfile::tempfile_in(folder_of(numbers.path()))?);
        Ok(Self { numbers, paths, spool, names: Vec::new(), columns })
    }

    pub fn push(&mut self, input: &Input, row: &[f32]) -> Result<()> {
        self.names.push(line_of(input));
        Ok(row.iter().try_for_each(|value| self.spool.write_all(&value.to_le_bytes()))?)
    }

    pub fn write(self) -> Result<()> {
        let (mut spool, rows) = (BufReader::new(self.spool.into_inner()?), self.names.len());
        spool.rewind()?;
        let numbers = self.numbers.draft(|file| {
            let (mut npy, mut value) = (begin(file, &[rows as u64, self.columns as u64])?, [0; 4]);
            for _ in 0..rows * self.columns {
                spool.read_exact(&mut value)?;
                npy.push(&f32::from_le_bytes(value))?;
            }
            Ok(npy.finish()?)
        })?;
        let paths = self.paths.draft(|file| Ok(file.write_all(self.names.concat().as_bytes())?))?;
        let _turn = take_turn(&self.numbers);
        Ok(Draft::commit(&[numbers, paths])?)
    }
}

fn line_of(input: &Input) -> String {
    plain(&input.name()) + "\n"
}

fn begin<W: Write>(file: W, shape: &[u64]) -> std::io::Result<NpyWriter<f32, W>> {
    WriteOptions::new().default_dtype().shape(shape).writer(file).begin_nd()
}

/// Of a matrix whose header is spelled as ours are, which is not as NumPy spells one.
fn rows_in(path: &Path) -> Result<u64> {
    let start = files::read_start(path, 256)?;
    let (shape, mut ours) = (NpyHeader::from_reader(&start[..])?.shape().to_vec(), Vec::new());
    drop(begin(&mut ours, &shape)?);
    ensure!(shape.len() == 2 && start.starts_with(&ours), "another program wrote it");
    Ok(shape[0])
}

/// Keeps another run from looking or renaming between our two renames, on a file system that has locks.
fn take_turn(output: &Output) -> Option<File> {
    File::open(folder_of(output.path())).ok().filter(|folder| folder.lock().is_ok())
}
