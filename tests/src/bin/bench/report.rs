//! Markdown tables of figures and targets.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Instant;

pub const MIB: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    PerSecond,
    Bytes,
    Times,
}

#[derive(Clone, Copy)]
pub enum Target {
    None,
    AtMost(f64, Unit),
    AtLeast(f64, Unit),
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value < 1.0 => format!("{} ms", rounded(value * 1000.0)),
            Self::Seconds => format!("{} s", rounded(value)),
            Self::PerSecond => rounded(value),
            Self::Bytes => format!("{} MiB", rounded(value / MIB)),
            Self::Times => format!("{}×", rounded(value)),
        }
    }
}

impl Target {
    pub fn within(seconds: f64) -> Self {
        Self::AtMost(seconds, Unit::Seconds)
    }

    /// The cells "Target" and "Met".
    pub fn judge(self, value: f64) -> [String; 2] {
        let (bound, is_met) = match self {
            Self::None => return Default::default(),
            Self::AtMost(limit, unit) => (format!("at most {}", unit.show(limit)), value <= limit),
            Self::AtLeast(limit, unit) => (format!("at least {}", unit.show(limit)), value >= limit),
        };
        [bound, if is_met { "yes" } else { "**no**" }.to_owned()]
    }
}

pub fn heading(title: &str, method: impl Display) {
    println!("\n## {title}\n\n{method}");
}

/// Starts a table, whose rows are printed as they come.
pub fn table<T: AsRef<str>>(columns: &[T]) {
    println!();
    row(columns[0].as_ref(), columns[1..].iter().map(AsRef::as_ref));
    println!("|{}", "---|".repeat(columns.len()));
}

pub fn row(label: &str, cells: impl IntoIterator<Item = impl Display>) {
    println!("| {label} |{}", cells.into_iter().map(|cell| format!(" {cell} |")).collect::<String>());
}

/// A row of one figure and its target.
pub fn judged_row(label: &str, value: f64, unit: Unit, target: Target) {
    row(label, [unit.show(value)].into_iter().chain(target.judge(value)));
}

pub fn progress(doing: impl Display) {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    eprintln!("[{:4} s] {doing}", STARTED.elapsed().as_secs());
}

/// `12,345`.
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// Three significant digits, or the whole part if that is longer.
fn rounded(value: f64) -> String {
    if value >= 100.0 {
        return grouped(value.round() as usize);
    }
    let decimals = (2.0 - value.log10().floor()).min(4.0) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
