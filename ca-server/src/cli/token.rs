//! `pupca token`.

use super::output::{self, Table, joined, note, say};
use super::{Context, Exit};
use crate::authority::TokenOrder;
use crate::http::api::model::NewToken;
use anyhow::{Result, ensure};
use pupca_policy::{AltName, Pattern, Span, token::Token};
use reqwest::Method;

const PATH: &str = "/api/v1/tokens";

/// Manage enrolment tokens, which agents send as their challengePassword
#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a token, and print it this once
    #[command(after_help = "\
Examples:
  pupca token create --name web7.example.com
  pupca token create --name '*.ams.example.com' --uses 50 --ttl 7d
  pupca token create --name db1.example.com --replace")]
    Create {
        /// The certname that it may enrol, or a pattern with * and ?
        #[arg(long, value_name = "PATTERN")]
        name: Pattern,
        /// How long it can be used [default: 1d]
        #[arg(long, value_name = "DURATION")]
        ttl: Option<Span>,
        /// How many certificates it can get [default: 1]
        #[arg(long, value_name = "COUNT")]
        uses: Option<u32>,
        /// The alt names that a request may ask for
        #[arg(long, value_name = "NAMES", value_delimiter = ',')]
        alt_names: Vec<AltName>,
        /// Let a rebuilt host take its name back, revoking the old certificate
        #[arg(long)]
        replace: bool,
    },
    /// List tokens
    #[command(after_help = "Example:\n  pupca token list")]
    List,
    /// Revoke a token. Certificates that it got stay valid
    #[command(after_help = "Example:\n  pupca token revoke 3fa85f641c2e")]
    Revoke {
        /// As `pupca token list` shows it
        id: String,
    },
}

impl Command {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (client, json) = (cx.client().await?, cx.globals.json);
        match self {
            Self::Create { name, ttl, uses, alt_names, replace } => {
                let new: NewToken = client.post(PATH, &TokenOrder { name, ttl, uses, alt_names, replace }).await?;
                if json { output::json(&new) } else { say(&new.token) }?;
                let Token { id, expires_at, .. } = &new.details;
                note(format_args!("Token {id} expires at {expires_at}. Put it in the agent's csr_attributes.yaml as"));
                note("  custom_attributes: { challengePassword: TOKEN }");
            }
            Self::List if json => output::json(&client.get::<Vec<Token>>(PATH).await?)?,
            Self::List => {
                let mut table = Table::new(&["ID", "NAME", "STATUS", "USED", "EXPIRES", "REPLACES", "ALT NAMES"]);
                for token in client.get::<Vec<Token>>(PATH).await? {
                    let (status, used) =
                        (token.lapse(cx.clock.now()).unwrap_or("usable"), format!("{}/{}", token.used, token.uses));
                    let (replaces, alt_names) =
                        (if token.replace { "yes" } else { "no" }, joined(&token.alt_names, " "));
                    let cells: [&dyn ToString; 7] =
                        [&token.id, &token.name, &status, &used, &token.expires_at, &replaces, &alt_names];
                    table.row(cells.map(ToString::to_string));
                }
                match table.is_empty() {
                    true => note("No tokens. Make one with `pupca token create --name NAME`."),
                    false => table.print()?,
                }
            }
            Self::Revoke { id } => {
                // The whole token will do too, and only its id is sent.
                let id = id.trim().trim_start_matches("pupca-").split('-').next().unwrap_or_default();
                ensure!(
                    !id.is_empty() && id.bytes().all(|b| b.is_ascii_alphanumeric()),
                    "that is not a token's id; see `pupca token list`"
                );
                let token: Token = client.json(client.request(Method::POST, &format!("{PATH}/{id}/revoke"))).await?;
                if json { output::json(&token) } else { say(format_args!("Revoked token {id}")) }?;
            }
        }
        Ok(Exit::Done)
    }
}
