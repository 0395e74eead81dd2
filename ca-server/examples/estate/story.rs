//! Six weeks of a migration. Roles move in waves, and a few nodes meet each thing that can go wrong.

use super::site::{Site, holder, set_clock};
use anyhow::Result;
use certs_fixtures::{Cadir, DAY, Identity, Keys, Leaf, Request, YEAR};
use pupca::authority::Peer;
use serde_json::{Value, json};
use std::path::Path;

/// How long ago the CA was made.
pub const AGE: i64 = 42 * DAY;
const HOUR: i64 = 3600;
const DATACENTERS: [&str; 3] = ["ams", "fra", "nyc"];

/// Each role's name, its number of legacy nodes, and how many of them have tried to move, in the order of the waves.
const ROLES: [(&str, usize, usize); 9] = [
    ("ci", 40, 40),
    ("monitor", 18, 18),
    ("cache", 45, 41),
    ("web", 140, 98),
    ("worker", 90, 44),
    ("app", 80, 21),
    ("db", 48, 9),
    ("mail", 16, 0),
    ("vault", 10, 0),
];

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Smooth,
    /// Moved without the Puppet module, so it sends no proof and never checks in.
    Unguarded,
    /// The same, and then a second machine asked for its name.
    Disputed,
    Silent,
    LostSsldir,
    RolledBack,
    Flapping,
    RevokedOnLegacy,
    RekeyedOnLegacy,
    ExpiredOnLegacy,
    RevokedHere,
    /// Its request names another role, and is held.
    ChangesRole,
    /// Legacy had revoked it before it tried to move, so it is held.
    Banned,
}

struct Host {
    request: Request,
    role: &'static str,
    fate: Fate,
    legacy: Identity,
}

fn fate(role: &str, number: usize) -> Fate {
    match (role, number) {
        ("monitor", 15..) | ("worker", 31..) => Fate::Unguarded,
        ("worker", 12) => Fate::Disputed,
        ("web", 23 | 61 | 62) | ("app", 4) => Fate::Silent,
        ("web", 7 | 44) | ("worker", 9 | 10) | ("app", 15) => Fate::LostSsldir,
        ("app", 8..=13) | ("web", 80..=84) => Fate::RolledBack,
        ("cache", 30) => Fate::Flapping,
        ("web", 12 | 35 | 70) => Fate::RevokedOnLegacy,
        ("worker", 20) => Fate::RekeyedOnLegacy,
        ("cache", 3 | 17) => Fate::ExpiredOnLegacy,
        ("web", 52) => Fate::RevokedHere,
        ("app", 21) => Fate::ChangesRole,
        ("web", 98) => Fate::Banned,
        _ => Fate::Smooth,
    }
}

fn name(role: &str, number: usize) -> String {
    format!("{role}{number:03}.{}.example.com", DATACENTERS[number % 3])
}

fn report(side: &str) -> Value {
    json!({"side": side, "probe": {"ok": true}})
}

/// The legacy CA, and those of its nodes that will try to move.
fn legacy_estate(now: i64) -> (Cadir, Vec<Host>) {
    let (mut cadir, mut hosts) = (Cadir::two_tier(), Vec::new());
    for (wave, (role, size, movers)) in ROLES.into_iter().enumerate() {
        for number in 1..=size {
            let (name, fate, datacenter) = (name(role, number), fate(role, number), DATACENTERS[number % 3]);
            // A role's machines were bought within a year or so of each other.
            let days_left = match fate {
                Fate::ExpiredOnLegacy => -6,
                _ => 16 + (wave * 4 % 9 * 150 + number * 53 % 470) as i64,
            };
            let leaf = Leaf::new(&name).valid(now + days_left * DAY - 5 * YEAR, now + days_left * DAY);
            let legacy = cadir.issue(leaf.extension("pp_role", role).extension("pp_datacenter", datacenter));
            if fate == Fate::Banned {
                cadir.revoke(&name);
            }
            let request =
                Request::new(name).extension("pp_role", if fate == Fate::ChangesRole { "vault" } else { role });
            let request = if role == "ci" { request.auto_renew() } else { request };
            hosts.extend((number <= movers).then_some(Host { request, role, fate, legacy }));
        }
    }
    (cadir, hosts)
}

/// Plays the migration on the new CA in `path`, up to the present.
pub async fn play(path: &Path) -> Result<()> {
    let now = certs_fixtures::now();
    set_clock(now - AGE);
    let (site, (mut cadir, hosts)) = (Site::open(path).await?, legacy_estate(now));
    let alice = site.generate(Peer::Local, "alice", json!({"role": "admin", "ttl": "1y"})).await?;
    site.generate(holder(&alice), "grafana", json!({"role": "reader", "ttl": "2y"})).await?;
    site.generate(holder(&alice), "puppetdb.example.com", json!({"alt_names": ["puppetdb"], "ttl": "60d"})).await?;
    let mut compilers = Vec::new();
    for number in 0..2 {
        let order = json!({"alt_names": ["puppet.example.com"], "ttl": "1y"});
        compilers.push(site.generate(holder(&alice), &format!("compiler-{number}"), order).await?);
    }
    site.post(holder(&alice), "legacy/import", cadir.tarball(Keys::Omitted)).await?;

    let mut moved = Vec::new();
    for (host, turn) in hosts.iter().zip(1..) {
        set_clock(now - AGE + turn * (AGE - 3 * DAY) / hosts.len() as i64);
        moved.extend(host.enrol(&site, &alice).await?.map(|current| (host, current)));
    }
    newcomers(&site, now).await?;
    for (host, current) in &moved {
        set_clock(now - 9 * HOUR);
        host.meet_fate(&site, current, &alice, &mut cadir).await?;
    }
    set_clock(now - HOUR);
    site.post(holder(&alice), "legacy/import", cadir.tarball(Keys::Omitted)).await?;
    for ((host, current), turn) in moved.iter().zip(0..) {
        set_clock(now - 1500 + turn * 5);
        host.last_run(&site, current).await?;
    }
    for compiler in &compilers {
        site.check_in(compiler, json!({"side": "current", "crl_number": "1"})).await?;
    }
    site.close().await
}

/// Machines that legacy never knew. Half of them ask for something that autosign does not give.
async fn newcomers(site: &Site, now: i64) -> Result<()> {
    let new = |role, number| Request::new(name(role, number)).extension("pp_role", role);
    let requests = [
        new("web", 141),
        new("web", 142),
        new("lb", 1).alt_names(["www.example.com"]),
        new("worker", 91),
        new("db", 49),
        new("worker", 92),
        new("lb", 2).alt_names(["www.example.com"]),
        new("app", 81).extension("pp_authorization", "true"),
    ];
    for (request, turn) in requests.iter().zip(0..) {
        set_clock(now - 60 * HOUR + turn * 7 * HOUR);
        site.submit(Peer::Anonymous, request).await?;
    }
    Ok(())
}

impl Host {
    /// Its certificate on the new CA, unless it is held.
    async fn enrol(&self, site: &Site, admin: &Identity) -> Result<Option<Identity>> {
        let is_guarded = !matches!(self.fate, Fate::Unguarded | Fate::Disputed);
        site.submit(if is_guarded { holder(&self.legacy) } else { Peer::Anonymous }, &self.request).await?;
        if matches!(self.fate, Fate::ChangesRole | Fate::Banned) {
            return Ok(None);
        }
        if self.role == "db" {
            let order = json!({"names": [self.request.name], "options": {"ttl": "2y"}});
            site.post(holder(admin), "sign", order.to_string()).await?;
        }
        let current = site.collect(&self.request).await?;
        if is_guarded {
            site.check_in(&current, report("current")).await?;
        }
        Ok(Some(current))
    }

    async fn meet_fate(&self, site: &Site, current: &Identity, admin: &Identity, cadir: &mut Cadir) -> Result<()> {
        let name = &self.request.name;
        match self.fate {
            Fate::Disputed => site.submit(Peer::Anonymous, &Request::new(name)).await?,
            Fate::Silent => site.check_in(current, report("current")).await?,
            Fate::RolledBack => site.check_in(&self.legacy, report("legacy")).await?,
            Fate::Flapping => {
                for side in ["legacy", "current", "legacy", "current"] {
                    site.check_in(current, report(side)).await?;
                }
            }
            Fate::RevokedOnLegacy => cadir.revoke(name),
            Fate::RekeyedOnLegacy => _ = cadir.issue(Leaf::new(name).extension("pp_role", self.role)),
            Fate::RevokedHere => _ = site.post(holder(admin), "revoke", json!({"names": [name]}).to_string()).await?,
            _ => {}
        }
        Ok(())
    }

    async fn last_run(&self, site: &Site, current: &Identity) -> Result<()> {
        let failure = |error| json!({"side": "current", "probe": {"ok": false, "error": error}});
        match self.fate {
            Fate::Unguarded | Fate::Disputed | Fate::Silent | Fate::RevokedHere => Ok(()),
            Fate::RolledBack => site.check_in(&self.legacy, report("legacy")).await,
            Fate::LostSsldir => site.check_in(current, failure("/etc/puppetlabs/puppet/ssl has no private key")).await,
            Fate::RevokedOnLegacy => site.check_in(current, failure("sslv3 alert certificate revoked")).await,
            Fate::ExpiredOnLegacy => site.check_in(current, failure("sslv3 alert certificate expired")).await,
            _ => site.check_in(current, report("current")).await,
        }
    }
}
