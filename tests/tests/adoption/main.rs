//! Moving a whole CA in from Puppet Server, and out again.

mod adopt;
mod damage;
mod export;
mod old_ca;
mod round_trip;

use certs_fixtures::{Cadir, Identity, Leaf, Request};

/// A CA with some history: one name in each state that a cadir can hold.
struct Estate {
    cadir: Cadir,
    admin: Identity,
    web: Identity,
    /// An earlier certificate for `web`, never revoked.
    web_before: Identity,
    revoked: Identity,
    cleaned: Identity,
    /// Its file was deleted without a revocation.
    deleted: Identity,
    waiting: Request,
}

impl Estate {
    fn on(mut cadir: Cadir) -> Self {
        let [web_before, revoked, cleaned, deleted] =
            ["web", "revoked", "cleaned", "deleted"].map(|name| cadir.issue(name));
        let admin = cadir.issue(Leaf::new("puppet.example.com").alt_names(["puppet", "pool"]).cli_auth());
        let web = cadir.issue(Leaf::new("web").extension("pp_role", "web"));
        let waiting = Request::new("waiting").extension("pp_role", "db");
        cadir.issue(Leaf::new("expired").expired());
        cadir.revoke("revoked");
        cadir.clean("cleaned");
        cadir.delete("deleted");
        cadir.add_request(&waiting);
        Self { cadir, admin, web, web_before, revoked, cleaned, deleted, waiting }
    }
}
