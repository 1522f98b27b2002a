//! Answers on standard output.

use std::path::{Path, PathBuf};

use anyhow::Result;
use console::style;
use serde::Serialize;

use crate::io::inputs::Input;
use crate::io::terminal::{self, count, note, percent, plain, print, print_bytes, print_json, table};
use crate::runtime::Answer;

const BAR_WIDTH: f32 = 30.0;
const CSV_COLUMNS: [&str; 6] = ["path", "label", "score", "familiar", "reason", "error"];

#[derive(Clone, Copy)]
pub enum Format {
    Bars { threshold: f32 },
    Json,
    Csv { labels: usize },
    Paths { ends_with_nul: bool },
}

pub struct Listing {
    format: Format,
    /// If only one is wanted, with its pictures so far.
    label: Option<(String, Vec<(PathBuf, Answer)>)>,
}

#[derive(Serialize)]
struct Failure {
    path: String,
    error: String,
}

impl Listing {
    pub fn start(format: Format, label: Option<String>) -> Result<Self> {
        if let Format::Csv { labels } = format {
            let others = (2..=labels).flat_map(|rank| [format!("label{rank}"), format!("score{rank}")]);
            // Without the mark, Excel takes UTF-8 for the local code page.
            print_bytes("\u{feff}".as_bytes())?;
            print_row(CSV_COLUMNS.map(String::from).into_iter().chain(others).collect(), labels)?;
        }
        Ok(Self { format, label: label.map(|label| (label, Vec::new())) })
    }

    pub fn add(&mut self, input: &Input, answer: Result<Answer>) -> Result<()> {
        let answer = match answer {
            Ok(answer) if self.takes(&answer) => answer,
            Ok(_) => return Ok(()),
            Err(error) => return self.show_failure(Failure { path: input.name(), error: format!("{error:#}") }),
        };
        match &mut self.label {
            Some((_, found)) => found.push((input.path.clone(), answer)),
            None => self.show(&input.path, &answer)?,
        }
        Ok(())
    }

    /// Whether the picture is of the label that is wanted, if only one is.
    pub fn takes(&self, answer: &Answer) -> bool {
        let Some((label, _)) = &self.label else { return true };
        answer.familiar && answer.tags.first().is_some_and(|tag| tag.label == *label)
    }

    pub fn finish(mut self) -> Result<()> {
        let Some((label, mut found)) = self.label.take() else { return Ok(()) };
        found.sort_by(|(_, a), (_, b)| b.tags[0].score.total_cmp(&a.tags[0].score));
        found.iter().try_for_each(|(path, answer)| self.show(path, answer))?;
        note(format_args!("Found {} of {label}", count(found.len(), "picture")));
        Ok(())
    }

    fn show(&self, path: &Path, answer: &Answer) -> Result<()> {
        match self.format {
            Format::Bars { threshold } => print_bars(answer, threshold),
            Format::Json => print_json(answer),
            Format::Paths { ends_with_nul: true } => {
                print_bytes(&[path.as_os_str().as_encoded_bytes(), b"\0"].concat())
            }
            Format::Paths { .. } => print(plain(&answer.path)),
            Format::Csv { labels } => {
                let mut tags = answer.tags.iter().map(|tag| [tag.label.clone(), format!("{:.4}", tag.score)]);
                let ([label, score], reason) = (tags.next().unwrap_or_default(), serde_json::to_value(answer.reason)?);
                let (familiar, reason) = (answer.familiar.to_string(), reason.as_str().unwrap_or_default().to_owned());
                let first = [answer.path.clone(), label, score, familiar, reason, String::new()];
                print_row(first.into_iter().chain(tags.flatten()).collect(), labels)
            }
        }
    }

    fn show_failure(&self, failure: Failure) -> Result<()> {
        terminal::record_failure();
        match self.format {
            Format::Json if self.label.is_none() => print_json(&failure),
            Format::Csv { labels } if self.label.is_none() => {
                print_row([&failure.path, "", "", "", "", &failure.error].map(String::from).into(), labels)
            }
            _ => {
                terminal::error(format_args!("{}: {}", failure.path, failure.error));
                Ok(())
            }
        }
    }
}

fn print_bars(Answer { path, tags, reason, .. }: &Answer, threshold: f32) -> Result<()> {
    let rows = table(1, tags.iter().map(|tag| [tag.label.clone(), percent(tag.score.into())]));
    let mut rows: Vec<_> =
        rows.iter().zip(tags).map(|(row, tag)| format!("  {row}  {}", style(bar(tag.score)).cyan())).collect();
    if rows.is_empty() {
        rows.push(format!("  no label scores {} or more", percent(threshold.into())));
    }
    rows.splice(..0, reason.map(|doubt| format!("  {}", style(doubt).yellow())));
    print(format_args!("{}\n{}", style(plain(path)).bold(), rows.join("\n")))
}

fn bar(score: f32) -> String {
    let eighths = ((score * BAR_WIDTH * 8.0).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn print_row(mut cells: Vec<String>, labels: usize) -> Result<()> {
    cells.resize(CSV_COLUMNS.len() + 2 * (labels - 1), String::new());
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells.iter().map(|cell| inert(cell)))?;
    print_bytes(&writer.into_inner()?)
}

/// Text that no spreadsheet takes for a formula, even one that parts cells at semicolons.
fn inert(cell: &str) -> String {
    let guard = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    plain(cell).split(';').map(guard).collect::<Vec<_>>().join(";")
}
