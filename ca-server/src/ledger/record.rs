//! Events as lines of the journal: numbered, versioned and hash-chained.
//!
//! A line is a JSON object whose last member is `hash`: the SHA-256 of the previous line's hash and of this line up to
//! that member. Every line of an operation but its last has `"more":true`.

use super::event::{Change, Event};
use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_lc_rs::digest;
use base64::prelude::{BASE64_STANDARD, Engine};
use pupca_policy::{Certname, Digest, Time, node::Place};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, io::BufRead, io::Write};

/// The version of the journal's format.
pub const FORMAT: u32 = 1;

const HASH_MEMBER: &[u8] = b",\"hash\":\"";
const TRAILER: usize = HASH_MEMBER.len() + 64 + b"\"}\n".len();
/// Records handed on at a time when reading a whole journal.
const BATCH: usize = 512;

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    v: u32,
    seq: u64,
    time: Time,
    actor: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, Certname>>,
    reason: Cow<'a, str>,
    event: Cow<'a, Event>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    der: Option<&'a str>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    more: bool,
}

/// An event as it stands in the journal.
#[derive(Debug, Clone)]
pub struct Record {
    pub seq: u64,
    pub time: Time,
    pub actor: String,
    pub name: Option<Certname>,
    pub reason: String,
    pub event: Event,
    /// Where its line is, and the base64 of its certificate or request within that.
    pub line: Place,
    pub der: Option<Place>,
    pub ends_operation: bool,
}

/// The end of a journal, after which the next line goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub seq: u64,
    pub hash: Digest<32>,
    pub time: Time,
    /// The journal's length in bytes.
    pub length: u64,
}

impl Record {
    /// Reads the line found at `offset`, without checking its place in the chain.
    pub fn parse(line: &[u8], offset: u64) -> Result<Self> {
        let text = str::from_utf8(line).context("it is not UTF-8")?;
        let parsed: Line = serde_json::from_str(text).context("it is not a well-formed record")?;
        let place = |part: &[u8]| {
            let start = part.as_ptr().addr() - line.as_ptr().addr();
            anyhow::Ok(Place { offset: offset + start as u64, length: part.len().try_into()? })
        };
        Ok(Self {
            seq: parsed.seq,
            time: parsed.time,
            actor: parsed.actor.into_owned(),
            name: parsed.name.map(Cow::into_owned),
            reason: parsed.reason.into_owned(),
            event: parsed.event.into_owned(),
            line: place(line)?,
            der: parsed.der.map(|der| place(der.as_bytes())).transpose()?,
            ends_operation: !parsed.more,
        })
    }
}

/// The hash that a line claims.
pub fn hash_of(line: &[u8]) -> Option<Digest<32>> {
    let trailer = &line[line.len().checked_sub(TRAILER)?..];
    let hex = trailer.strip_prefix(HASH_MEMBER)?.strip_suffix(b"\"}\n")?;
    const_hex::decode_to_array(hex).ok().filter(|_| !hex.iter().any(u8::is_ascii_uppercase)).map(Digest)
}

pub fn ends_operation(line: &[u8]) -> bool {
    !line[..line.len().saturating_sub(TRAILER)].ends_with(b",\"more\":true")
}

/// Refuses a line of a later format, which may be chained or ended differently.
pub fn check_format(line: &[u8]) -> Result<()> {
    let digits = line.strip_prefix(b"{\"v\":").and_then(|rest| rest.split(|byte| *byte == b',').next());
    match digits.and_then(|digits| str::from_utf8(digits).ok()?.parse::<u32>().ok()) {
        Some(version) if version > FORMAT => {
            bail!("it has format version {version}, and this pupca knows only version {FORMAT}; use a newer pupca")
        }
        _ => Ok(()),
    }
}

impl Head {
    pub const EMPTY: Self = Self { seq: 0, hash: Digest([0; 32]), time: Time(0), length: 0 };

    fn chain(&self, covered: &[u8]) -> Digest<32> {
        let mut context = digest::Context::new(&digest::SHA256);
        context.update(&self.hash.0);
        context.update(covered);
        let mut hash = [0; 32];
        hash.copy_from_slice(context.finish().as_ref());
        Digest(hash)
    }

    /// Adds one operation's lines to `out`, and moves past them. Time in the journal never runs backwards.
    pub fn write(&mut self, actor: &str, changes: &[Change], now: Time, out: &mut Vec<u8>) -> Result<()> {
        for (position, change) in changes.iter().enumerate() {
            let (start, seq, time) = (out.len(), self.seq + 1, now.max(self.time));
            let der = change.der.as_ref().map(|der| BASE64_STANDARD.encode(der));
            let line = Line {
                v: FORMAT,
                seq,
                time,
                actor: actor.into(),
                name: change.name.as_ref().map(Cow::Borrowed),
                reason: change.reason.as_str().into(),
                event: Cow::Borrowed(&change.event),
                der: der.as_deref(),
                more: position + 1 < changes.len(),
            };
            serde_json::to_writer(&mut *out, &line)?;
            out.pop();
            let hash = self.chain(&out[start..]);
            out.extend_from_slice(HASH_MEMBER);
            writeln!(out, "{hash}\"}}")?;
            *self = Self { seq, hash, time, length: self.length + (out.len() - start) as u64 };
        }
        Ok(())
    }

    /// Checks that `line` comes next, and moves past it.
    pub fn read(&mut self, line: &[u8]) -> Result<Record> {
        let seq = self.seq + 1;
        let check = || {
            check_format(line)?;
            let hash = hash_of(line).context("it is damaged: it does not end with a hash")?;
            let record = Record::parse(line, self.length).context("it is damaged")?;
            ensure!(record.seq == seq, "it is damaged: record {} stands where {seq} should", record.seq);
            ensure!(hash == self.chain(&line[..line.len() - TRAILER]), "it is damaged: its hash does not match");
            Ok((record, hash))
        };
        let (record, hash) = check().map_err(|error| self.fault(&error))?;
        *self = Self { seq, hash, time: record.time, length: self.length + line.len() as u64 };
        Ok(record)
    }

    fn fault(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow!("line {} (byte {}): {error:#}", self.seq + 1, self.length)
    }
}

/// Reads and checks a whole journal, handing `each` the records of whole operations, a batch at a time, with the head
/// after them. It gives the head after the last whole operation. Any bytes past that are a torn write, which was never
/// acknowledged; a fault that a crash cannot explain is an error.
pub fn scan(mut journal: impl BufRead, mut each: impl FnMut(Vec<Record>, Head) -> Result<()>) -> Result<Head> {
    let (mut head, mut whole) = (Head::EMPTY, Head::EMPTY);
    let (mut line, mut batch) = (Vec::new(), Vec::new());
    while journal.read_until(b'\n', &mut line)? > 0 {
        let before = head;
        match head.read(&line) {
            Ok(record) => batch.push(record),
            Err(_) if journal.fill_buf()?.is_empty() && is_torn(before, &line) => break,
            Err(error) => return Err(error),
        }
        if batch.last().is_some_and(|record| record.ends_operation) {
            whole = head;
            if batch.len() >= BATCH {
                each(std::mem::take(&mut batch), whole)?;
            }
        }
        line.clear();
    }
    batch.retain(|record| record.seq <= whole.seq);
    each(batch, whole)?;
    Ok(whole)
}

/// Whether a crash can explain the journal's last line: it was cut short, or has a run of bytes that were never written.
fn is_torn(mut head: Head, line: &[u8]) -> bool {
    let Some((last, rest)) = line.split_last() else { return true };
    let unwritten = memchr::memmem::find(line, &[0; 8]).is_some();
    let only_its_newline_is_wrong = head.read(&[rest, b"\n"].concat()).is_ok();
    check_format(line).is_ok() && (unwritten || *last != b'\n' && !only_its_newline_is_wrong)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three operations, of one, two and one events, and the length after each.
    fn journal() -> (Vec<u8>, Vec<u64>) {
        let change = || Event::Cleaned {}.about(&"a.example.com".parse().unwrap(), "\"\n\\").with_der(vec![1, 2, 3]);
        let (mut head, mut lines) = (Head::EMPTY, Vec::new());
        let ends = [1, 2, 1].map(|events| {
            head.write("local", &vec![change(); events], Time(1_800_000_000), &mut lines).unwrap();
            head.length
        });
        (lines, ends.into())
    }

    fn length_of(journal: &[u8]) -> Result<u64> {
        scan(journal, |_, _| Ok(())).map(|head| head.length)
    }

    #[test]
    fn a_cut_anywhere_keeps_exactly_the_whole_operations() {
        let (lines, ends) = journal();
        for cut in 0..=lines.len() {
            let whole = ends.iter().copied().rfind(|end| *end <= cut as u64).unwrap_or(0);
            assert_eq!(length_of(&lines[..cut]).unwrap(), whole, "cut at {cut}");
        }
    }

    #[test]
    fn any_changed_bit_is_damage_and_names_a_line() {
        let (lines, _) = journal();
        for (place, bit) in (0..lines.len()).flat_map(|place| (0..8).map(move |bit| (place, bit))) {
            let mut damaged = lines.clone();
            damaged[place] ^= 1 << bit;
            let line = 1 + lines[..place].iter().filter(|byte| **byte == b'\n').count();
            let error = length_of(&damaged).expect_err("damage went unnoticed").to_string();
            assert!(error.starts_with(&format!("line {line} ")), "byte {place}, bit {bit}: {error}");
        }
    }

    #[test]
    fn a_record_points_at_its_bytes() {
        let (lines, _) = journal();
        let mut places = Vec::new();
        scan(lines.as_slice(), |records, _| {
            places.extend(records.iter().map(|record| record.der.unwrap()));
            Ok(())
        })
        .unwrap();
        let bytes: Vec<_> =
            places.iter().map(|place| &lines[place.offset as usize..][..place.length as usize]).collect();
        assert_eq!(bytes, [b"AQID"; 4]);
    }
}
