//! Certnames, alt names, and patterns over names.

use crate::Invalid;
use compact_str::CompactString;
use std::{fmt, net::IpAddr, ops::Deref, str::FromStr};
use wildmatch::WildMatch;

/// The longest DNS name (RFC 1035 section 2.3.4).
const MAX_LENGTH: usize = 253;

/// A node's name. It is always safe as a file name and free of control characters.
///
/// Parsing is lenient, because other CAs have issued odd names that must stay on record. A new name must also pass
/// [`Certname::strict`].
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Certname(CompactString);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AltName {
    Dns(CompactString),
    Ip(IpAddr),
    /// A kind that is never issued, such as an e-mail address, or a malformed DNS name.
    Other(CompactString),
}

/// A name in which `*` matches any run of characters, dots included, and `?` matches one.
#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    /// As it was written. Only a name that another CA issued can have capitals.
    text: Certname,
    lower_case: WildMatch,
}

fn is_host_name(text: &str) -> bool {
    let label = |label: &str| {
        let allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_' || b == b'-';
        !label.is_empty() && !label.ends_with('-') && label.bytes().all(allowed)
    };
    text.len() <= MAX_LENGTH && !text.starts_with('-') && text.split('.').all(label)
}

impl Certname {
    /// A name that may be newly enrolled. The first two messages are Puppet Server's.
    pub fn strict(text: &str) -> Result<Self, Invalid> {
        let why = if text.bytes().any(|b| b.is_ascii_uppercase()) {
            "Certificate names must be lower case.".into()
        } else if text.len() > MAX_LENGTH {
            format!("Certificate names must be at most {MAX_LENGTH} characters long.")
        } else if !is_host_name(text) {
            "Subject hostname format is invalid".into()
        } else if text == "ca" {
            "The certificate name \"ca\" is reserved for the CA's own certificate.".into()
        } else {
            return Ok(Self(text.into()));
        };
        Err(Invalid(why))
    }

    /// A name that was parsed before it was stored.
    pub fn recorded(bytes: &[u8]) -> Option<Self> {
        CompactString::from_utf8(bytes).ok().map(Self)
    }

    pub fn lower_case(&self) -> Self {
        Self(self.0.to_ascii_lowercase())
    }

    /// The name as one word of a shell command.
    pub fn shell(&self) -> String {
        if is_host_name(self) { self.to_string() } else { format!("'{}'", self.replace('\'', r"'\''")) }
    }
}

impl FromStr for Certname {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let unusable = text.is_empty()
            || text.len() > MAX_LENGTH
            || text.starts_with('.')
            || text.contains(|c: char| c == '/' || c.is_control());
        if unusable { Err(Invalid::new(text, "is not a certname")) } else { Ok(Self(text.into())) }
    }
}

impl Deref for Certname {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Certname {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self)
    }
}

impl AltName {
    /// A DNS name as it was found in a request or certificate.
    pub fn dns(text: &str) -> Self {
        let name = CompactString::from(text.to_ascii_lowercase());
        let valid = is_host_name(name.strip_prefix("*.").unwrap_or(&name));
        if valid { Self::Dns(name) } else { Self::Other(name) }
    }

    /// The name without its kind. Ruby matches a host's address against DNS names too, so reservations ignore kinds.
    pub fn host(&self) -> String {
        match self {
            Self::Dns(name) | Self::Other(name) => name.trim_end_matches('.').into(),
            Self::Ip(address) => address.to_string(),
        }
    }

    /// As Puppet Server prints it, with IPv6 uncompressed.
    pub fn puppet(&self) -> String {
        match self {
            Self::Ip(IpAddr::V6(address)) => format!("IP:{}", address.segments().map(|s| format!("{s:x}")).join(":")),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for AltName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Dns(name) => write!(f, "DNS:{name}"),
            Self::Ip(address) => write!(f, "IP:{address}"),
            Self::Other(text) => write!(f, "other:{text}"),
        }
    }
}

impl FromStr for AltName {
    type Err = Invalid;

    /// A DNS name or an address, with or without `DNS:` or `IP:`.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        if let Some(other) = text.strip_prefix("other:") {
            return Ok(Self::Other(other.into()));
        }
        let lower = text.trim().to_ascii_lowercase();
        let name = match lower.strip_prefix("dns:") {
            Some(name) => Self::dns(name),
            None => lower.trim_start_matches("ip:").parse().map_or_else(|_| Self::dns(&lower), Self::Ip),
        };
        if let Self::Other(_) = name { Err(Invalid::new(text, "is not a DNS name or an IP address")) } else { Ok(name) }
    }
}

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        self.lower_case.matches(name)
    }

    /// The one name that it matches, if it has no wildcard.
    pub fn literal(&self) -> Option<Certname> {
        (!self.text.contains(['*', '?'])).then(|| self.text.clone())
    }

    /// What every match starts with.
    pub fn prefix(&self) -> String {
        self.lower_case.pattern_chars().iter().take_while(|c| !matches!(c, '*' | '?')).collect()
    }
}

impl FromStr for Pattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim().parse::<Certname>() {
            Ok(text) => Ok(Self { lower_case: WildMatch::new(&text.lower_case()), text }),
            Err(_) => Err(Invalid::new(text, "is not a certname or a pattern like *.example.com")),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}

text_serde!([] Certname, &str, |v: &Self, out: S| out.serialize_str(v), |raw: &str| Some(Self(raw.into())));
text_serde!(AltName);
text_serde!(Pattern);
