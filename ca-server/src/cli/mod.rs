//! The command line. All but the commands that make, serve or copy a CA are clients of the API.

mod admin;
mod backup;
mod ca;
mod checks;
mod client;
mod context;
mod dashboard;
mod export;
mod generate;
mod history;
mod init;
mod legacy;
mod list;
mod logging;
mod output;
mod provision;
mod restore;
mod selection;
mod serve;
mod settings;
mod show;
mod summary;
mod sync;
mod token;
mod verify;

use crate::Clock;
use crate::http::api::model::Problem;
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use context::{Context, Globals};
use std::process::ExitCode;

/// Enough for queries and imports at once. Each thread costs memory.
const MAX_BLOCKING_THREADS: usize = 64;

/// A Puppet certificate authority that keeps each node's old and new identity on record
#[derive(Parser)]
#[command(
    name = "pupca",
    bin_name = "pupca",
    version,
    max_term_width = 120,
    after_help = "\
Examples:
  pupca serve --init --autosign all       Make a CA and sign every fresh request
  pupca list --state requested            See what waits, and why
  pupca rollback-check 'web*'             Could these nodes go back?

Exit codes: 0 done, 1 a check failed or the CA said no, 2 could not run."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::Args>),
    Init(init::Args),
    List(list::Args),
    Show(show::Args),
    Summary(summary::Args),
    History(history::Args),
    Sign(admin::Sign),
    Revoke(admin::Revoke),
    Clean(admin::Clean),
    ClearConflict(admin::ClearConflict),
    Generate(generate::Args),
    #[command(subcommand)]
    Token(token::Command),
    #[command(subcommand)]
    Legacy(legacy::Command),
    MigrateCheck(checks::Migrate),
    RollbackCheck(checks::Rollback),
    Dashboard(dashboard::Args),
    Ca(ca::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Verify(verify::Args),
    ExportCadir(export::Args),
    Sync(sync::Args),
    Provision(provision::Args),
    /// Exit 0 if the server is ready
    #[command(after_help = "Example:\n  pupca health --data-dir /data/pupca")]
    Health,
    /// Print shell completions
    #[command(after_help = "Example:\n  pupca completions bash > /etc/bash_completion.d/pupca")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command that could run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done,
    /// A check failed, or the CA said no.
    Failed,
}

impl Exit {
    fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Done }
    }
}

impl Command {
    async fn run(self, cx: &Context) -> Result<Exit> {
        match self {
            Self::Serve(args) => args.run(cx).await,
            Self::Init(args) => args.run(cx).await,
            Self::List(args) => args.run(cx).await,
            Self::Show(args) => args.run(cx).await,
            Self::Summary(args) => args.run(cx).await,
            Self::History(args) => args.run(cx).await,
            Self::Sign(args) => args.run(cx).await,
            Self::Revoke(args) => args.run(cx).await,
            Self::Clean(args) => args.run(cx).await,
            Self::ClearConflict(args) => args.run(cx).await,
            Self::Generate(args) => args.run(cx).await,
            Self::Token(args) => args.run(cx).await,
            Self::Legacy(args) => args.run(cx).await,
            Self::MigrateCheck(args) => args.run(cx).await,
            Self::RollbackCheck(args) => args.run(cx).await,
            Self::Dashboard(args) => args.run(cx).await,
            Self::Ca(args) => args.run(cx).await,
            Self::Backup(args) => args.run(cx).await,
            Self::Restore(args) => args.run(cx).await,
            Self::Verify(args) => args.run(cx).await,
            Self::ExportCadir(args) => args.run(cx).await,
            Self::Sync(args) => args.run(cx).await,
            Self::Provision(args) => args.run(cx).await,
            Self::Health => {
                let checked = async {
                    cx.server()?.ok_or_else(|| anyhow::anyhow!("no server is running"))?.text("/status/v1/simple").await
                };
                Ok(Exit::failed_if(checked.await.inspect_err(output::complain).is_err()))
            }
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "pupca", &mut script);
                output::print(script).map(|()| Exit::Done)
            }
        }
    }
}

fn start(clock: Clock) -> Result<Exit> {
    let Cli { command, globals } = settings::parse()?;
    globals.logging.start(matches!(command, Command::Serve(_) | Command::Sync(_) | Command::Provision(_)));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(MAX_BLOCKING_THREADS).enable_all().build()?;
    let cx = Context::new(globals, clock);
    let exit = runtime.block_on(async {
        let exit = command.run(&cx).await;
        cx.release().await;
        exit
    });
    runtime.shutdown_background();
    exit
}

/// Runs the command on this process's command line.
pub fn main(clock: Clock) -> ExitCode {
    ExitCode::from(match start(clock) {
        Ok(Exit::Done) => 0,
        Ok(Exit::Failed) => 1,
        Err(error) if error.is::<output::PipeClosed>() => 0,
        Err(error) => {
            output::complain(&error);
            if error.downcast_ref::<Problem>().is_some_and(|problem| problem.status < 500) { 1 } else { 2 }
        }
    })
}
