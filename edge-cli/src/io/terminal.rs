//! Results go to standard output; notes, errors and progress to standard error.

use std::ffi::OsStr;
use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write as _};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use console::{Alignment, measure_text_width, pad_str, style};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Whoever read standard output has had enough.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct PipeClosed;

/// Prints a line of results. Users' text in it must have been through [`plain`].
pub fn print(line: impl Display) -> Result<()> {
    print_bytes(format!("{line}\n").as_bytes())
}

pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    let write = || {
        io::stdout()
            .write_all(bytes)
            .and_then(|()| io::stdout().flush())
    };
    // A pipe may stall, and must not hold up the notes meanwhile.
    match if io::stdout().is_terminal() {
        BARS.suspend(write)
    } else {
        write()
    } {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(PipeClosed.into()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(json_line(value)?)
}

pub fn json_line(value: &impl Serialize) -> Result<String> {
    // JSON allows these raw, but a terminal would act on them.
    Ok(escape(&serde_json::to_string(value)?, |active| {
        format!("\\u{:04x}", u32::from(active))
    }))
}

/// The exit status will say that something failed, however the run ends.
pub fn record_failure() {
    HAS_FAILED.store(true, Ordering::Relaxed);
}

pub fn has_failed() -> bool {
    HAS_FAILED.load(Ordering::Relaxed)
}

pub fn note(message: impl Display) {
    to_stderr(plain(&message.to_string()));
}

/// Reports a failure, and records it.
pub fn error(message: impl Display) {
    record_failure();
    to_stderr(format_args!(
        "{} {}",
        style("error:").for_stderr().red().bold(),
        plain(&message.to_string())
    ));
}

fn to_stderr(line: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{line}"));
}

/// Text that stays on one line and cannot steer a terminal.
pub fn plain(text: &str) -> String {
    escape(text, |active| active.escape_default().to_string())
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        // The ranges are line separators and the overrides of text direction.
        if letter.is_control()
            || matches!(letter, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
        {
            escaped += &spell(letter);
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// A name as text. Bytes that are not UTF-8 become `\xNN`, so that different names stay different.
pub fn text_of(name: impl AsRef<OsStr>) -> String {
    let mut text = String::new();
    for chunk in name.as_ref().as_encoded_bytes().utf8_chunks() {
        text += chunk.valid();
        for byte in chunk.invalid() {
            write!(text, "\\x{byte:02x}").expect("a String takes any text");
        }
    }
    text
}

pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// A Unix time in RFC 3339, to the second.
pub fn utc(time: f64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs_f64(time)).to_string()
}

/// Lines of aligned columns: the first `text_columns` to the left, and the rest to the right.
pub fn table<const N: usize>(
    text_columns: usize,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<String> {
    let rows: Vec<[String; N]> = rows
        .into_iter()
        .map(|row| row.map(|cell| plain(&cell)))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|at| {
        rows.iter()
            .map(|row| measure_text_width(&row[at]))
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let side = |at| {
            if at < text_columns {
                Alignment::Left
            } else {
                Alignment::Right
            }
        };
        let cells: Vec<_> = row
            .iter()
            .enumerate()
            .map(|(at, cell)| pad_str(cell, widths[at], side(at), None))
            .collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// A bar over things to do. It shows only on a terminal, and only for more than a few.
pub fn progress(task: &'static str, total: usize) -> ProgressBar {
    if total < 10 {
        ProgressBar::hidden()
    } else {
        bar(
            task,
            total as u64,
            "{msg} {wide_bar} {pos}/{len}, {eta} left",
        )
    }
}

pub fn download_progress(total: u64) -> ProgressBar {
    bar(
        "Downloading",
        total,
        "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
    )
}

/// A line that stays under the output. It shows only on a terminal.
pub fn status_line() -> ProgressBar {
    bar("Starting", 0, "{wide_msg}")
}

fn bar(task: &'static str, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    BARS.add(
        ProgressBar::new(total)
            .with_style(style)
            .with_message(task)
            .with_finish(ProgressFinish::AndClear),
    )
}
