//! Autosign modes, and Puppet's list format.

use crate::Invalid;
use serde::{Deserialize, Serialize};
use std::{collections::HashSet, fmt, path::PathBuf, str::FromStr};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    Off,
    All,
    Proven,
    List(PathBuf),
    Exec(PathBuf),
}

impl FromStr for Mode {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (mode, path) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        match (mode.to_ascii_lowercase().as_str(), path.is_empty()) {
            ("off" | "false", true) => Ok(Self::Off),
            ("all" | "true", true) => Ok(Self::All),
            ("proven", true) => Ok(Self::Proven),
            ("list", false) => Ok(Self::List(path.into())),
            ("exec", false) => Ok(Self::Exec(path.into())),
            _ => Err(Invalid::new(text, "is not one of: off, all, proven, list:FILE, exec:FILE")),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Off => f.write_str("off"),
            Self::All => f.write_str("all"),
            Self::Proven => f.write_str("proven"),
            Self::List(path) => write!(f, "list:{}", path.display()),
            Self::Exec(path) => write!(f, "exec:{}", path.display()),
        }
    }
}

/// An `autosign.conf`.
#[derive(Debug, Default)]
pub struct List {
    everything: bool,
    names: HashSet<String>,
    domains: HashSet<String>,
    /// The numbers of lines that look like entries, but that Puppet skips or can never match.
    pub skipped: Vec<usize>,
}

impl FromStr for List {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim_start_matches('\u{feff}');
        if text.starts_with("#!") {
            return Err(Invalid("it is a script, not a list of names; use exec:FILE".into()));
        }
        let mut list = Self::default();
        for (line, number) in crate::lines(text).map(|(line, number)| (line.to_ascii_lowercase(), number)) {
            let odd = |c: char| c == '#' || c.is_whitespace() || c.is_control();
            // Puppet discards the whole first label of a pattern that starts with a star.
            match line.split_once('.') {
                _ if line == "*" => list.everything = true,
                _ if line.contains(odd) => list.skipped.push(number),
                Some((first, domain)) if first.starts_with('*') => _ = list.domains.insert(domain.into()),
                _ if line.contains('*') => list.skipped.push(number),
                _ => _ = list.names.insert(line),
            }
        }
        Ok(list)
    }
}

impl List {
    pub fn matches(&self, name: &str) -> bool {
        let mut domains = std::iter::successors(Some(name), |name| Some(name.split_once('.')?.1));
        self.everything || self.names.contains(name) || domains.any(|domain| self.domains.contains(domain))
    }
}
