//! Puppet's `inventory.txt`: a line for every certificate that a CA issued.

use pupca_policy::{Certname, Invalid, Serial, Time};
use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    pub serial: Serial,
    pub not_before: Time,
    pub not_after: Time,
    /// Absent for a subject that is no node's, such as the CA's own.
    pub name: Option<Certname>,
}

/// Puppet has written both `UTC` and `GMT` after the time.
fn time(text: &str) -> Result<Time, Invalid> {
    format!("{}Z", text.trim_end_matches(|c: char| c.is_ascii_alphabetic())).parse()
}

fn line(text: &str) -> Result<Line, Invalid> {
    let mut words = text.split_whitespace();
    let (Some(serial), Some(not_before), Some(not_after)) = (words.next(), words.next(), words.next()) else {
        return Err(Invalid("it is not like \"0x0002 NOT_BEFORE NOT_AFTER /CN=NAME\"".into()));
    };
    let subject = words.collect::<Vec<_>>().join(" ");
    if subject.is_empty() {
        return Err(Invalid("it has no subject".into()));
    }
    let name = subject.split(['/', ',']).filter_map(|part| part.trim().strip_prefix("CN=")).next_back();
    let name = name.filter(|name| !name.contains(' ')).and_then(|name| name.parse().ok());
    Ok(Line { serial: serial.parse()?, not_before: time(not_before)?, not_after: time(not_after)?, name })
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Line>, Invalid> {
    pupca_policy::lines(&String::from_utf8_lossy(bytes))
        .map(|(text, number)| line(text).map_err(|why| Invalid(format!("line {number}: {why}"))))
        .collect()
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { serial, not_before, not_after, name } = self;
        let name = name.as_deref().unwrap_or("Puppet CA");
        writeln!(f, "0x{serial:0>4} {} {} /CN={name}", not_before.puppet(), not_after.puppet())
    }
}
