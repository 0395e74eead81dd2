//! Printing: tables, CSV, JSON and progress. What users and agents wrote is always shown as text.

use anyhow::Result;
use console::{Style, measure_text_width};
use indicatif::{ProgressBar, ProgressStyle};
use pupca_policy::{Time, printable};
use serde::Serialize;
use std::fmt::Display;
use std::io::Write;

/// Whoever was reading standard output has stopped.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct PipeClosed;

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Err(PipeClosed.into()),
        written => Ok(written?),
    }
}

/// One line on standard output.
pub fn say(text: impl Display) -> Result<()> {
    print(format!("{}\n", printable(&text.to_string())))
}

/// The same, in bold on a terminal.
pub fn heading(text: impl Display) -> Result<()> {
    print(format!("{}\n", console::style(printable(&text.to_string())).bold()))
}

/// One line on standard error.
pub fn note(text: impl Display) {
    _ = writeln!(std::io::stderr(), "{}", printable(&text.to_string()));
}

pub fn complain(error: &anyhow::Error) {
    let label = console::style("error:").for_stderr().red().bold();
    _ = writeln!(std::io::stderr(), "{label} {}", printable(&format!("{error:#}")));
}

/// JSON escapes most control characters by itself. The rest could still steer a terminal.
fn inert(json: String) -> String {
    let is_active = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json;
    }
    json.chars().map(|c| if is_active(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

pub fn json(value: &impl Serialize) -> Result<()> {
    print(inert(serde_json::to_string_pretty(value)?) + "\n")
}

pub fn json_line(value: &impl Serialize) -> Result<String> {
    Ok(inert(serde_json::to_string(value)?))
}

/// A JSON array that is printed as its items arrive, one to a line.
#[derive(Default)]
pub struct JsonArray {
    is_open: bool,
}

impl JsonArray {
    pub fn extend<T: Serialize>(&mut self, items: &[T]) -> Result<()> {
        let mut text = String::new();
        for item in items {
            text += if std::mem::replace(&mut self.is_open, true) { ",\n" } else { "[\n" };
            text += &json_line(item)?;
        }
        print(text)
    }

    pub fn finish(self) -> Result<()> {
        print(if self.is_open { "\n]\n" } else { "[]\n" })
    }
}

pub fn date(time: Time) -> String {
    time.civil().date().to_string()
}

/// The value, or nothing.
pub fn optional(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// `3 nodes`, `1 node`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// The colour of a state, verdict or outcome. It only ever repeats what the word says.
fn tone(word: &str) -> Option<Style> {
    match word {
        "signed" | "safe" | "proven" | "would-sign" | "migrated" | "usable" => Some(Style::new().green()),
        "requested" | "unverified" | "held" => Some(Style::new().yellow()),
        "revoked" | "expired" | "unsafe" | "refused" | "conflict" => Some(Style::new().red()),
        _ => None,
    }
}

pub struct Table {
    rows: Vec<Vec<String>>,
    has_header: bool,
}

impl Table {
    /// With no header if `header` is empty.
    pub fn new(header: &[&str]) -> Self {
        let has_header = !header.is_empty();
        Self {
            rows: has_header.then(|| header.iter().map(|title| (*title).into()).collect()).into_iter().collect(),
            has_header,
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == usize::from(self.has_header)
    }

    /// Prints it in aligned columns, in colour only on a terminal. An empty cell shows as `-`.
    pub fn print(self) -> Result<()> {
        self.print_below(&mut Vec::new())
    }

    /// The same, in line with an earlier table, whose columns had these `widths`.
    pub fn print_below(mut self, widths: &mut Vec<usize>) -> Result<()> {
        let width = |cell: &str| if cell.is_ascii() { cell.len() } else { measure_text_width(cell) };
        widths.resize(self.rows.iter().map(Vec::len).fold(widths.len(), usize::max), 0);
        for (cell, column) in self.rows.iter_mut().flat_map(|row| row.iter_mut().zip(0..)) {
            if let std::borrow::Cow::Owned(escaped) = printable(cell) {
                *cell = escaped;
            }
            widths[column] = width(cell).max(widths[column]).max(1);
        }
        let (mut text, coloured) = (String::new(), console::colors_enabled());
        for (number, row) in self.rows.iter().enumerate() {
            let is_header = self.has_header && number == 0;
            for (column, cell) in row.iter().enumerate() {
                let cell = if cell.is_empty() && !is_header { "-" } else { cell };
                match coloured.then(|| if is_header { Some(Style::new().bold()) } else { tone(cell) }).flatten() {
                    Some(style) => text += &style.apply_to(cell).to_string(),
                    None => text += cell,
                }
                text.extend(std::iter::repeat_n(
                    ' ',
                    if column + 1 < row.len() { widths[column] + 2 - width(cell) } else { 0 },
                ));
            }
            text.push('\n');
        }
        print(text)
    }

    /// Prints it as CSV. A cell that a spreadsheet would run as a formula gets an apostrophe first.
    pub fn print_csv(self) -> Result<()> {
        let inert = |cell: &String| {
            let cell = printable(cell);
            if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.into() }
        };
        let mut csv = csv::Writer::from_writer(Vec::new());
        self.rows.iter().try_for_each(|row| csv.write_record(row.iter().map(inert)))?;
        print(csv.into_inner()?)
    }
}

/// A progress bar on standard error, drawn only on a terminal. It counts without an end until it is given a length.
pub fn progress(what: &'static str, has_length: bool) -> ProgressBar {
    let template =
        if has_length { "{msg} {wide_bar} {human_pos}/{human_len} {eta}" } else { "{spinner} {msg} {human_pos}" };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style).with_message(what).with_finish(indicatif::ProgressFinish::AndClear)
}

/// Shows on a terminal that work of unknown length goes on, until it is dropped.
pub fn spinner(what: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(what).with_finish(indicatif::ProgressFinish::AndClear);
    spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    spinner
}
