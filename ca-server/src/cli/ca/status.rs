//! `pupca ca status`.

use crate::cli::{Context, Exit, output};
use crate::http::api::model::CaStatus;
use anyhow::Result;
use pupca_policy::{Span, Time};

/// Show every expiry in the chain, and exit 1 if one is near
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pupca ca status --warn-within 180d")]
pub struct Args {
    /// How near is near. An ancestor's CRL must also be in the last third of its life
    #[arg(long, value_name = "DURATION", default_value = "1y")]
    warn_within: Span,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let status: CaStatus = cx.client().await?.get(super::PATH).await?;
        show(cx, &status)?;
        let warnings = self.warnings(&status)?;
        warnings.iter().for_each(output::note);
        Ok(Exit::failed_if(!warnings.is_empty()))
    }

    fn warnings(&self, status: &CaStatus) -> Result<Vec<String>> {
        let near = |what: String, expiry: Time, window: Span, fix: &str| {
            let left = expiry - status.now;
            let when = if left < Span(0) { "has expired".into() } else { format!("expires in {}", left.rough()) };
            (left < window).then(|| format!("{what} {when}; {fix}."))
        };
        let (chain, mut warnings) = (status.parse_chain()?, Vec::new());
        for ca in &chain.certificates {
            let (name, fix) = (&ca.common_name, "run `pupca ca extend`, or under an outside root `pupca ca csr`");
            warnings.extend(near(format!("{name:?}"), ca.not_after, self.warn_within, fix));
            if let Some((crl, expiry)) = chain.crl_of(ca).and_then(|crl| Some((crl, crl.next_update?))) {
                // An outside root's CRL may last only weeks, and would otherwise always be near its end.
                let window = self.warn_within.min(Span((expiry - crl.this_update).0 / 3));
                let fix = "run `pupca ca extend`, or under an outside root `pupca ca install --ca-crl FILE`";
                warnings.extend(near(format!("The CRL of {name:?}"), expiry, window, fix));
            }
        }
        let own = status.chain.first().and_then(|signer| signer.crl_next_update);
        let fix = "a running server renews it";
        warnings.extend(own.and_then(|expiry| near("The CA's own CRL".into(), expiry, self.warn_within, fix)));
        Ok(warnings)
    }
}

pub(super) fn show(cx: &Context, status: &CaStatus) -> Result<()> {
    if cx.globals.json {
        return output::json(status);
    }
    let expiry = |at: Time| match at - status.now {
        left if left < Span(0) => format!("{} (expired)", output::date(at)),
        left => format!("{} (in {})", output::date(at), left.rough()),
    };
    let mut table = output::Table::new(&["CA", "SERIAL", "EXPIRES", "CRL EXPIRES"]);
    for link in &status.chain {
        let crl = link.crl_next_update.map_or("no CRL".into(), expiry);
        table.row([link.subject.clone(), link.serial.to_string(), expiry(link.not_after), crl]);
    }
    table.print()?;
    output::say(format_args!("CA fingerprint: {}", status.fingerprint))
}
