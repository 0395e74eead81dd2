//! Puppet's certificate extensions, and the roles that two of them confer.

use crate::Invalid;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

const PUPPET_ARC: &str = "1.3.6.1.4.1.34380.1.";
const CLI_AUTH: &str = "3.39";
const AUTH_ROLE: &str = "3.13";

#[rustfmt::skip]
const NAMES: [(&str, &str); 30] = [
    ("1.1", "pp_uuid"), ("1.2", "pp_instance_id"), ("1.3", "pp_image_name"), ("1.4", "pp_preshared_key"),
    ("1.5", "pp_cost_center"), ("1.6", "pp_product"), ("1.7", "pp_project"), ("1.8", "pp_application"),
    ("1.9", "pp_service"), ("1.10", "pp_employee"), ("1.11", "pp_created_by"), ("1.12", "pp_environment"),
    ("1.13", "pp_role"), ("1.14", "pp_software_version"), ("1.15", "pp_department"), ("1.16", "pp_cluster"),
    ("1.17", "pp_provisioner"), ("1.18", "pp_region"), ("1.19", "pp_datacenter"), ("1.20", "pp_zone"),
    ("1.21", "pp_network"), ("1.22", "pp_securitypolicy"), ("1.23", "pp_cloudplatform"), ("1.24", "pp_apptier"),
    ("1.25", "pp_hostname"), ("1.26", "pp_owner"), ("3.1", "pp_authorization"), ("3.2", "pp_auth_auto_renew"),
    (AUTH_ROLE, "pp_auth_role"), (CLI_AUTH, "pp_cli_auth"),
];

/// An OID strictly under Puppet's registered, private or authorization arc. As text, its short name if it has one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PuppetOid(CompactString);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extension {
    pub oid: PuppetOid,
    pub value: CompactString,
}

codes! {
    /// What a certificate may do on this CA beyond being an agent.
    Role {
        Reader = "reader",
        Admin = "admin",
    }
}

impl PuppetOid {
    /// `pp_role`.
    pub const ROLE: Self = Self(CompactString::const_new("1.13"));

    pub fn dotted(&self) -> String {
        format!("{PUPPET_ARC}{}", self.0)
    }

    pub fn is_authorization(&self) -> bool {
        self.0.starts_with("3.")
    }
}

impl FromStr for PuppetOid {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let under_an_arc = |rest: &&str| {
            matches!(rest.as_bytes(), [b'1'..=b'3', b'.', ..]) && rest.split('.').all(|arc| arc.parse::<u32>().is_ok())
        };
        let named = || NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text)).map(|(rest, _)| *rest);
        let rest = text.strip_prefix(PUPPET_ARC).filter(under_an_arc).or_else(named);
        rest.map(|rest| Self(rest.into()))
            .ok_or_else(|| Invalid::new(text, "is not a Puppet extension, such as pp_role or 1.3.6.1.4.1.34380.1.2.1"))
    }
}

impl fmt::Display for PuppetOid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match NAMES.iter().find(|(rest, _)| *rest == self.0) {
            Some((_, name)) => f.pad(name),
            None => f.pad(&self.dotted()),
        }
    }
}

text_serde!([] PuppetOid, &str, |v: &Self, out: S| out.serialize_str(&v.0), |raw: &str| Some(Self(raw.into())));

impl Extension {
    /// Whether only an admin's `--role` may put this in a certificate.
    pub fn claims_a_role(&self) -> bool {
        self.oid.0 == CLI_AUTH || *self == Role::Reader.extension()
    }
}

impl Role {
    pub fn extension(self) -> Extension {
        let (oid, value) = match self {
            Self::Admin => (CLI_AUTH, "true"),
            Self::Reader => (AUTH_ROLE, "pupca-reader"),
        };
        Extension { oid: PuppetOid(oid.into()), value: value.into() }
    }

    pub fn of(extensions: &[Extension]) -> Option<Self> {
        [Self::Admin, Self::Reader].into_iter().find(|role| extensions.contains(&role.extension()))
    }
}
