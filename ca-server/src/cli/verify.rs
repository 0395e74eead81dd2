//! `pupca verify`.

mod audit;
mod served;

use super::{Context, Exit, output};
use crate::ledger::{Database, record};
use anyhow::{Context as _, Result};
use audit::Audit;
use pupca_policy::Digest;
use served::Served;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter};
use std::path::Path;

/// One cause can spoil every certificate.
const MAX_SHOWN: usize = 20;

/// Check the journal's hash chain and every certificate, and the index and the CRL against the journal
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca verify
  pupca verify --head \"$(cat head.txt)\"    Also check that nothing up to a head noted earlier has changed

It exits 1 if it finds a fault, and never changes the journal.")]
pub struct Args {
    /// A head hash that `verify` printed earlier, which the journal must still hold
    #[arg(long, value_name = "HASH")]
    head: Option<Digest<32>>,
}

#[derive(Default, serde::Serialize)]
struct Report {
    /// Null, like the hash, if the journal could not be read to its end.
    head_seq: Option<u64>,
    head_hash: Option<Digest<32>>,
    certificates: usize,
    nodes: usize,
    faults: Vec<String>,
    unchecked: Vec<String>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        cx.require_local()?;
        let (mut report, spinner) = (Report::default(), output::spinner("Verifying"));
        self.check(cx, &mut report).await?;
        drop(spinner);
        if cx.globals.json { output::json(&report) } else { report.print() }?;
        Ok(Exit::failed_if(!report.faults.is_empty()))
    }

    async fn check(&self, cx: &Context, report: &mut Report) -> Result<()> {
        // Opening the CA drops a torn write and replaces a damaged copy, so the journal is looked at first.
        let mut early = None;
        if cx.dir.journal_or_copy().exists()
            && let Some(_claim) = cx.dir.claim()?
        {
            let Some(audit) = report.read(&cx.dir.journal_or_copy(), u64::MAX)? else { return Ok(()) };
            if let Some(fault) = audit.torn_write()? {
                report.faults.push(fault);
                return self.check_journal(&audit, report);
            }
            early = Some(audit);
        }
        if let Some(database) = cx.globals.database.database()? {
            report.faults.extend(check_database(cx, &database).await?);
            if !report.faults.is_empty() {
                return Ok(());
            }
        }
        let served = Served::fetch(cx).await?;
        let audit = match early.filter(|audit| audit.head().seq == served.last.head_seq) {
            Some(audit) => Some(audit),
            None => report.read(&cx.dir.journal_or_copy(), served.first.head_seq)?,
        };
        let Some(audit) = audit else { return Ok(()) };
        self.check_journal(&audit, report)?;
        report.faults.extend(served.compare(&audit)?);
        report.unchecked.extend(served.crl.err().map(|why| format!("the CRL, as it cannot be signed now: {why:#}")));
        Ok(())
    }

    fn check_journal(&self, audit: &Audit, report: &mut Report) -> Result<()> {
        (report.head_seq, report.head_hash) = (Some(audit.head().seq), Some(audit.head().hash));
        (report.certificates, report.nodes) = (audit.certificates(), audit.snapshot.nodes.len());
        report.faults.extend(audit.check_certificates());
        if let Some(noted) = self.head
            && !audit.holds(noted)?
        {
            report.faults.push(format!("no record has the hash {noted}: the journal was cut short or rewritten"));
        }
        Ok(())
    }
}

/// A replica only ever reads the rows after its own copy's end, so it would not notice a change to earlier ones.
async fn check_database(cx: &Context, database: &Database) -> Result<Option<String>> {
    // The copy is read first: all that it holds by then was committed before the dump begins.
    let copied = File::open(cx.dir.journal_copy()).ok();
    let copied = copied.and_then(|copy| record::scan(BufReader::new(copy), |_, _| Ok(())).ok());
    let dump = tempfile::NamedTempFile::new_in(cx.dir.path()).or_else(|_| tempfile::NamedTempFile::new());
    let dump = dump.with_context(|| format!("cannot write in {}", cx.dir.path().display()))?;
    database.dump(BufWriter::new(dump.as_file())).await?;
    Ok(match (record::scan(BufReader::new(dump.reopen()?), |_, _| Ok(())), copied) {
        (Err(damage), _) => Some(format!("the database: {damage:#}")),
        (Ok(head), _) if head.length < dump.as_file().metadata()?.len() => {
            Some(format!("the database: it is cut off after record {}", head.seq))
        }
        (Ok(head), Some(copied)) if copied.seq > 0 && !holds(dump.path(), head.seq, copied.hash)? => {
            Some(format!("the database lacks record {}, which this replica has", copied.seq))
        }
        _ => None,
    })
}

/// Whether one of the first `records` lines of a journal, which have been checked, has this hash.
fn holds(journal: &Path, records: u64, hash: Digest<32>) -> Result<bool> {
    let (mut journal, mut line) = (BufReader::new(File::open(journal)?), Vec::new());
    for _ in 0..records {
        line.clear();
        journal.read_until(b'\n', &mut line)?;
        if record::hash_of(&line) == Some(hash) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Report {
    /// Reads the journal, or notes its damage. Not being able to read it at all is no finding, and so an error.
    fn read(&mut self, journal: &Path, since: u64) -> Result<Option<Audit>> {
        match Audit::read(journal, since) {
            Err(error) if !error.is::<std::io::Error>() => {
                self.faults.push(format!("{error:#}"));
                Ok(None)
            }
            audit => audit.map(Some),
        }
    }

    fn print(&self) -> Result<()> {
        self.faults.iter().take(MAX_SHOWN).try_for_each(|fault| output::say(format_args!("Fault: {fault}")))?;
        self.unchecked.iter().try_for_each(|what| output::say(format_args!("Not checked: {what}")))?;
        if let (Some(seq), Some(hash)) = (self.head_seq, self.head_hash) {
            let counts = [(seq as usize, "record"), (self.certificates, "certificate"), (self.nodes, "node")];
            let counts = output::joined(counts.map(|(number, noun)| output::count(number, noun)), ", ");
            output::say(format_args!("Checked {counts}."))?;
            output::say(format_args!("Head: {hash}"))?;
        }
        match self.faults.len() {
            0 => output::say("No faults."),
            found => output::say(format_args!(
                "Found {}. See docs/storage.md for what to do.",
                output::count(found, "fault")
            )),
        }
    }
}
