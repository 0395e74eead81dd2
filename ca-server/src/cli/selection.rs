//! The flags with which commands choose nodes.

use crate::files;
use crate::http::api::model::Selection;
use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pupca_policy::filter::{ExtensionMatch, Filter};
use pupca_policy::node::{Continuity, Side, State};
use pupca_policy::verdict::{ReasonCode, Verdict};
use pupca_policy::{Invalid, Pattern, Span, Time};
use std::path::PathBuf;

/// A parser that lists the choices in help, completions and errors.
pub fn one_of<T>(all: &[T]) -> impl TypedValueParser<Value = T> + use<T>
where
    T: std::fmt::Display + std::str::FromStr<Err = Invalid> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(all.iter().map(T::to_string)).try_map(|text| text.parse::<T>())
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Where it stands on this CA
    #[arg(long, value_parser = one_of(State::ALL), ignore_case = true)]
    state: Option<State>,
    /// A certname, or a pattern with * and ?
    #[arg(long, value_name = "PATTERN")]
    name: Option<Pattern>,
    /// A Puppet extension and its value, such as pp_role=web; repeat it to require several
    #[arg(long, value_name = "NAME=VALUE")]
    extension: Vec<ExtensionMatch>,
    /// Certificates that expire within this long, such as 90d
    #[arg(long, value_name = "DURATION")]
    expires_within: Option<Span>,
    /// Certificates that expire at or after this date or time
    #[arg(long, value_name = "DATE")]
    expires_after: Option<Time>,
    /// Certificates that expire before it
    #[arg(long, value_name = "DATE")]
    expires_before: Option<Time>,
    /// Where the node gets its catalog
    #[arg(long, value_parser = one_of(Side::ALL), ignore_case = true)]
    side: Option<Side>,
    /// Whether it proved that it holds its legacy key
    #[arg(long, value_parser = one_of(Continuity::ALL), ignore_case = true)]
    continuity: Option<Continuity>,
    /// Its rollback verdict
    #[arg(long, value_parser = one_of(Verdict::ALL), ignore_case = true)]
    verdict: Option<Verdict>,
    /// A reason for that verdict
    #[arg(long, value_parser = one_of(ReasonCode::ALL), ignore_case = true)]
    reason: Option<ReasonCode>,
    /// Only compilers kept by `pupca sync`
    #[arg(long)]
    compilers: bool,
    /// Nodes that have checked in, but not for this long
    #[arg(long, value_name = "DURATION")]
    unseen_for: Option<Span>,
}

#[derive(clap::Args)]
pub struct SelectionArgs {
    /// Certnames, or patterns with * and ?
    #[arg(id = "names", value_name = "NAME")]
    names: Vec<Pattern>,
    /// A file of certnames or patterns, one to a line
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

impl FilterArgs {
    pub fn filter(self) -> Filter {
        let Self {
            state,
            name,
            expires_within,
            expires_after,
            expires_before,
            side,
            continuity,
            verdict,
            reason,
            unseen_for,
            ..
        } = self;
        let (extension, compiler) =
            (self.extension.into_iter().reduce(ExtensionMatch::and), self.compilers.then_some(true));
        Filter {
            state,
            name,
            extension,
            expires_within,
            expires_after,
            expires_before,
            side,
            continuity,
            verdict,
            reason,
            compiler,
            unseen_for,
        }
    }
}

impl SelectionArgs {
    /// Whether it is only certnames typed out in full.
    pub fn is_explicit(selection: &Selection) -> bool {
        selection.filter == Filter::default()
            && !selection.names.is_empty()
            && selection.names.iter().all(|name| name.literal().is_some())
    }

    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn selection(self) -> Result<Selection> {
        let mut names = self.names;
        if let Some(path) = &self.file {
            let (text, before) = (files::read_text(path)?, names.len());
            for (line, number) in pupca_policy::lines(&text) {
                let line = line.split('#').next().unwrap_or_default().trim();
                let place = || format!("{}: line {number}", path.display());
                ensure!(
                    !line.contains([' ', '\t', ',', ';', '"']),
                    "{}: put one name on each line, with nothing else",
                    place()
                );
                names.push(line.parse().with_context(place)?);
            }
            // No names would mean every node.
            ensure!(names.len() > before, "{} holds no names", path.display());
        }
        Ok(Selection { names, filter: self.filter.filter(), ..Selection::default() })
    }
}
