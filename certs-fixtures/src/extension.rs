//! Extensions that requests and certificates share.

use std::net::IpAddr;

use crate::asn1::{BOOLEAN, OCTET_STRING, UTF8_STRING, oid, sequence, tlv};

pub const ALT_NAMES: &str = "2.5.29.17";

/// The dotted OID for one of Puppet's short names. Anything else is taken to be dotted already.
pub fn dotted(name: &str) -> String {
    let arc = match name {
        "pp_uuid" => "1.1",
        "pp_instance_id" => "1.2",
        "pp_image_name" => "1.3",
        "pp_preshared_key" => "1.4",
        "pp_environment" => "1.12",
        "pp_role" => "1.13",
        "pp_cluster" => "1.16",
        "pp_region" => "1.18",
        "pp_datacenter" => "1.19",
        "pp_zone" => "1.20",
        "pp_authorization" => "3.1",
        "pp_auth_auto_renew" => "3.2",
        "pp_auth_role" => "3.13",
        "pp_cli_auth" => "3.39",
        other => return other.to_owned(),
    };
    format!("1.3.6.1.4.1.34380.1.{arc}")
}

pub fn raw(name: &str, critical: bool, value: &[u8]) -> Vec<u8> {
    let critical = if critical { tlv(BOOLEAN, [0xff]) } else { Vec::new() };
    sequence(&[oid(&dotted(name)), critical, tlv(OCTET_STRING, value)])
}

pub fn text(name: &str, value: &str) -> Vec<u8> {
    raw(name, false, &tlv(UTF8_STRING, value))
}

/// Each name is an IP address, `email:…`, `URI:…`, or else a DNS name.
pub fn alt_names(names: &[String]) -> Vec<u8> {
    let general_name = |name: &String| match (name.parse(), name.split_once(':')) {
        (Ok(IpAddr::V4(address)), _) => tlv(0x87, address.octets()),
        (Ok(IpAddr::V6(address)), _) => tlv(0x87, address.octets()),
        (_, Some(("email", mailbox))) => tlv(0x81, mailbox),
        (_, Some(("URI", uri))) => tlv(0x86, uri),
        _ => tlv(0x82, name),
    };
    raw(ALT_NAMES, false, &sequence(&names.iter().map(general_name).collect::<Vec<_>>()))
}
