//! Moments and lengths of time, in whole seconds.

use crate::Invalid;
use std::{fmt, ops, str::FromStr};

/// Seconds since the Unix epoch. RFC 3339 as text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// A length of time, written like `90s`, `10m`, `12h`, `30d` or `5y`. A year is 365 days, as in Puppet.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub i64);

const UNITS: [(char, i64); 5] = [('y', 365 * 86_400), ('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];

impl Time {
    /// The latest moment that both X.509 and the date library can write.
    pub const MAX: Self = Self(253_402_207_200);

    pub fn civil(self) -> jiff::civil::DateTime {
        let moment = jiff::Timestamp::from_second(self.0.clamp(0, Self::MAX.0)).unwrap_or_default();
        jiff::tz::Offset::UTC.to_datetime(moment)
    }

    /// `2027-01-01T16:33:05UTC`, the form in Puppet's status objects and inventory.
    pub fn puppet(self) -> impl fmt::Display {
        fmt::from_fn(move |f| write!(f, "{}UTC", self.civil()))
    }
}

impl Span {
    pub const fn minutes(n: i64) -> Self {
        Self(n * 60)
    }

    pub const fn hours(n: i64) -> Self {
        Self(n * 3600)
    }

    pub const fn days(n: i64) -> Self {
        Self(n * 86_400)
    }

    pub const fn years(n: i64) -> Self {
        Self::days(n * 365)
    }

    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0.max(0).unsigned_abs())
    }

    /// Rounded down to one unit, for people to read.
    pub fn rough(self) -> String {
        let (unit, size) = UNITS.into_iter().find(|(_, size)| self.0.abs() >= 2 * size).unwrap_or(('s', 1));
        format!("{}{unit}", self.0 / size)
    }
}

impl ops::Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl ops::Sub<Span> for Time {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl ops::Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}Z", self.civil())
    }
}

impl FromStr for Time {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let midnight = |_| jiff::tz::Offset::UTC.to_timestamp(text.parse()?);
        let moment = text.parse::<jiff::Timestamp>().or_else(midnight);
        moment
            .map(|m| Self(m.as_second().clamp(0, Self::MAX.0)))
            .map_err(|_| Invalid::new(text, "is not a time like 2027-01-31T12:00:00Z"))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (unit, size) = UNITS.into_iter().find(|(_, size)| self.0 != 0 && self.0 % size == 0).unwrap_or(('s', 1));
        write!(f, "{}{unit}", self.0 / size)
    }
}

impl FromStr for Span {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let with_unit = UNITS.into_iter().find_map(|(unit, size)| Some((text.strip_suffix(unit)?, size)));
        let (count, size) = with_unit.unwrap_or((text, 1));
        match count.trim().parse::<u32>() {
            Ok(count) => Ok(Self(i64::from(count) * size)),
            Err(_) => Err(Invalid::new(text, "is not a duration like 90s, 10m, 12h, 30d or 5y")),
        }
    }
}

text_serde!([] Time, i64, |v: &Self, out: S| out.serialize_i64(v.0), |raw| Some(Self(raw)));
text_serde!(Span);
