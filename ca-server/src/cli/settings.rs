//! Settings. Each is defined once, as a flag; here it also becomes a `PUPCA_*` variable and a key in the TOML file.
//! A flag beats a variable, which beats the file.

use crate::files;
use anyhow::{Context, Result, bail};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command, Parser};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The commands whose flags are settings. The others' flags say what to do this once, and come only from the command line.
const CONFIGURABLE: [&str; 4] = ["serve", "init", "sync", "provision"];
/// Global settings that few commands need are left out of `-h`.
const COMMON: [&str; 3] = ["data-dir", "json", "server"];

type Values = BTreeMap<String, Vec<String>>;

fn read(path: &Path) -> Result<Values> {
    let text = files::read_text(path)?;
    // The parser's own message quotes the line, which may hold a password.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let line =
            error.span().map_or(1, |span| 1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count());
        anyhow::anyhow!("{}: line {line}: {}", path.display(), error.message())
    })?;
    let scalar = |value: &toml::Value| match value {
        toml::Value::String(text) => Some(text.clone()),
        toml::Value::Integer(number) => Some(number.to_string()),
        toml::Value::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    };
    let mut values = Values::new();
    for (key, value) in table {
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice).iter().map(scalar);
        let items = items.collect::<Option<_>>();
        let items = items.with_context(|| {
            format!("{}: {key:?} must be a string, a whole number, a boolean or a list", path.display())
        })?;
        if values.insert(key.to_ascii_lowercase().replace('_', "-"), items).is_some() {
            bail!("{}: {key:?} is set twice", path.display());
        }
    }
    Ok(values)
}

/// Gives a flag its variable, and the file's value as its default. `known` gathers the keys that fit.
fn configure(mut arg: Arg, values: &Values, known: &mut BTreeSet<String>) -> Arg {
    let Some(flag) = arg.get_long().map(str::to_owned) else { return arg };
    let variable = format!("PUPCA_{}", flag.to_ascii_uppercase().replace('-', "_"));
    // Templates leave a variable empty to mean that it is not set.
    if std::env::var_os(&variable).is_none_or(|value| !value.is_empty()) {
        arg = arg.env(variable).hide_env_values(true);
    }
    if matches!(arg.get_action(), ArgAction::SetTrue) {
        arg = arg.value_parser(BoolishValueParser::new());
    }
    if arg.is_global_set() && !COMMON.contains(&flag.as_str()) {
        arg = arg.hide_short_help(true);
    }
    match values.get(&flag).filter(|items| items.len() == 1 || matches!(arg.get_action(), ArgAction::Append)) {
        Some(items) => {
            known.insert(flag);
            arg.default_values(items.clone()).hide_default_value(true).required(false)
        }
        None => arg,
    }
}

fn with_settings(command: Command, values: &Values, known: &mut BTreeSet<String>) -> Command {
    let command = command.mut_args(|arg| configure(arg, values, known));
    CONFIGURABLE.iter().fold(command, |command, name| {
        command.mut_subcommand(name, |sub| sub.mut_args(|arg| configure(arg, values, known)))
    })
}

/// Parses the command line. Like clap, it exits after printing help or a usage error.
pub fn parse<T: Parser>() -> Result<T> {
    let mut known = BTreeSet::new();
    let plain = with_settings(T::command(), &Values::new(), &mut known);
    let early = plain.clone().ignore_errors(true).try_get_matches().ok();
    let command = match early.as_ref().and_then(|matches| matches.get_one::<PathBuf>("config")) {
        None => plain,
        Some(path) => {
            let values = read(path)?;
            let command = with_settings(T::command(), &values, &mut known);
            if let Some(key) = values.keys().find(|key| !known.contains(*key)) {
                bail!(
                    "{}: {key:?} is not a setting, or takes only one value; see `pupca serve --help`",
                    path.display()
                );
            }
            // clap takes a default that does not parse for the programmer's mistake, so these are checked here.
            let args = command.get_arguments().chain(
                CONFIGURABLE.iter().flat_map(|name| command.find_subcommand(name)).flat_map(Command::get_arguments),
            );
            for (arg, flag) in args.filter_map(|arg| Some((arg, arg.get_long()?))) {
                let probe = Arg::new("value").long(flag.to_owned()).action(ArgAction::Append);
                let probe =
                    probe.value_parser(arg.get_value_parser().clone()).value_delimiter(arg.get_value_delimiter());
                let words = values.get(flag).into_iter().flatten().map(|value| format!("--{flag}={value}"));
                if let Err(error) = Command::new("pupca").no_binary_name(true).arg(probe).try_get_matches_from(words) {
                    bail!(
                        "{}: {}",
                        path.display(),
                        error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ")
                    );
                }
            }
            command
        }
    };
    Ok(T::from_arg_matches(&command.get_matches())?)
}
