//! Where logs go, and in what form.

use std::io::Write;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, clap::Args)]
pub struct Logging {
    /// The form of log lines, which go to standard error
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true,
        help_heading = "Logs"
    )]
    log_format: LogFormat,
    /// error, warn, info or debug [default: info for servers, otherwise warn]
    #[arg(long, global = true, value_name = "LEVEL", help_heading = "Logs")]
    log_level: Option<tracing::Level>,
}

impl Logging {
    pub fn start(&self, is_server: bool) {
        use tracing_subscriber::{filter::Targets, fmt, prelude::*};
        let level = self.log_level.unwrap_or(if is_server { tracing::Level::INFO } else { tracing::Level::WARN });
        // Libraries' debug logs could show what is sent to a database or to Vault.
        let logs = tracing_subscriber::registry().with(Targets::new().with_target("pupca", level));
        let lines = fmt::layer().with_writer(|| Inert).with_target(false).log_internal_errors(false);
        match self.log_format {
            LogFormat::Text => logs.with(lines).init(),
            LogFormat::Json => logs.with(lines.json().flatten_event(true)).init(),
        }
    }
}

/// Standard error, for whole lines. What could break a line or steer a terminal is escaped in the way that JSON does.
struct Inert;

impl Write for Inert {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let mut out = Vec::with_capacity(line.len());
        for piece in String::from_utf8_lossy(line.trim_ascii_end()).split_inclusive(pupca_policy::is_hidden) {
            let shown = piece.trim_end_matches(pupca_policy::is_hidden);
            out.extend(shown.as_bytes());
            piece[shown.len()..].chars().try_for_each(|hidden| write!(out, "\\u{:04x}", u32::from(hidden)))?;
        }
        out.push(b'\n');
        std::io::stderr().write_all(&out).map(|()| line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
