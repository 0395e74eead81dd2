//! The one thread that changes the ledger. It gathers the operations that are waiting, drops those whose facts have
//! gone stale, makes the rest durable with one sync, applies them to the index, and only then answers.

use super::event::{Change, Event};
use super::inbox::{Message, Reply, gather};
use super::record::{Head, Record};
use super::{Error, Expect, Index, Operation, Result, Shared, journal::Journal, log::Log};
use foldhash::{HashMap, HashSet};
use pupca_policy::Certname;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// How often it polls the database, saves "last seen" times, and tries to recover from a failure.
const TICK: Duration = Duration::from_secs(1);
/// The longest that an operation waits for others to share its sync.
const GATHERING: Duration = Duration::from_millis(20);
/// An operation of more events than this is logged as one line.
const MAX_LOGGED: usize = 20;

pub(super) struct Writer {
    pub shared: Arc<Shared>,
    pub journal: Box<dyn Journal>,
    pub log: Log,
}

/// What the operations already accepted into a group will change.
#[derive(Default)]
struct Group<'a> {
    names: HashSet<&'a Certname>,
    token_uses: HashMap<&'a str, u32>,
    requests: usize,
    changes_ca: bool,
}

impl<'a> Group<'a> {
    fn holds(&self, expect: &Expect, index: &Index) -> Result<bool> {
        Ok(match expect {
            Expect::Node(name, version) => !self.names.contains(name) && index.node(name)?.version == *version,
            Expect::TokenHasUse(id) => index.state().tokens.get(id).is_some_and(|stored| {
                let in_group = self.token_uses.get(id.as_str()).copied().unwrap_or(0);
                !stored.token.revoked && stored.token.used.saturating_add(in_group) < stored.token.uses
            }),
            Expect::PendingBelow(limit) => index.state().pending.len() + self.requests < *limit,
            Expect::Ca(seq) => !self.changes_ca && index.state().ca.as_ref().is_some_and(|ca| ca.seq == *seq),
        })
    }

    fn admit(&mut self, operation: &'a Operation, index: &Index) -> Result<()> {
        for expect in &operation.expects {
            if !self.holds(expect, index)? {
                return Err(Error::Stale);
            }
        }
        for Change { name, event, .. } in &operation.changes {
            self.names.extend(name);
            match event {
                Event::Issued { token: Some(id), .. } => {
                    let uses = self.token_uses.entry(id).or_default();
                    *uses = uses.saturating_add(1);
                }
                Event::TokenRevoked { id } => _ = self.token_uses.insert(id, u32::MAX),
                Event::Requested { .. } => self.requests += 1,
                Event::CaInstalled { .. } => self.changes_ca = true,
                _ => {}
            }
        }
        Ok(())
    }
}

fn parse(mut head: Head, lines: &[u8]) -> Result<(Vec<Record>, Head)> {
    let ends = memchr::memchr_iter(b'\n', lines).map(|newline| newline + 1);
    let lines = ends.scan(0, |start, end| Some(&lines[std::mem::replace(start, end)..end]));
    let records = lines.map(|line| head.read(line)).collect::<anyhow::Result<_>>()?;
    Ok((records, head))
}

/// After a failure half way, the index can answer nothing until it is rebuilt.
fn apply(shared: &Shared, records: &[Record], head: Head) -> Result<()> {
    let applied = shared.index()?.apply(records, head, shared.clock.now());
    shared.applied.send_replace(head.seq);
    applied.inspect_err(|error| *shared.index.write() = Err(error.clone()))
}

fn log_operation(Operation { actor, changes, .. }: &Operation) {
    if changes.len() > MAX_LOGGED {
        return tracing::info!(actor, events = changes.len(), "recorded");
    }
    for Change { name, event, reason, .. } in changes {
        let serial = event.serial().map(tracing::field::display);
        tracing::info!(certname = name.as_deref(), serial, actor, reason, "{}", event.kind());
    }
}

impl Writer {
    pub fn run(mut self, inbox: &mpsc::Receiver<Message>) -> (Reply, Result<()>) {
        let mut next_tick = Instant::now() + TICK;
        loop {
            let (mut commits, mut followers, mut closer) = (Vec::new(), Vec::new(), None);
            for message in gather(inbox, next_tick, GATHERING) {
                match message {
                    Message::Commit(operation, _, reply) => commits.push((operation, reply)),
                    Message::Follow(reply) => followers.push(reply),
                    Message::Close(reply) => closer = Some(reply),
                }
            }
            if !commits.is_empty() || !followers.is_empty() {
                self.serve(commits, followers);
            }
            if let Some(reply) = closer {
                return (reply, self.close());
            }
            if Instant::now() >= next_tick {
                let outcome = self.tick();
                self.report(outcome);
                next_tick = Instant::now() + TICK;
            }
        }
    }

    fn serve(&mut self, commits: Vec<(Operation, Reply)>, followers: Vec<Option<Reply>>) {
        let followed = self.follow(!commits.is_empty());
        followers.into_iter().flatten().for_each(|reply| _ = reply.send(followed.clone()));
        let (operations, replies): (Vec<_>, Vec<_>) = commits.into_iter().unzip();
        match followed.and_then(|()| if operations.is_empty() { Ok(Vec::new()) } else { self.commit(&operations) }) {
            Ok(outcomes) => {
                if outcomes.iter().any(Result::is_ok) {
                    self.report(Ok(()));
                }
                for ((operation, outcome), reply) in operations.iter().zip(outcomes).zip(replies) {
                    let committed = outcome.is_ok();
                    _ = reply.send(outcome);
                    if committed {
                        log_operation(operation);
                    }
                }
            }
            Err(error) => {
                self.report(Err(error.clone()));
                replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
            }
        }
    }

    pub fn follow(&mut self, exclusive: bool) -> Result<()> {
        let Self { shared, journal, log } = self;
        let mut head = shared.index()?.state().head;
        journal.follow(head, exclusive, &mut |lines| {
            let (records, after) = parse(head, lines)?;
            log.append(lines, false)?;
            head = after;
            apply(shared, &records, after)
        })?;
        *shared.followed_at.lock() = Instant::now();
        Ok(())
    }

    fn commit(&mut self, operations: &[Operation]) -> Result<Vec<Result<()>>> {
        let index = self.shared.index()?;
        let (before, now) = (index.state().head, self.shared.clock.now());
        let (mut group, mut head, mut lines, mut records) = (Group::default(), before, Vec::new(), Vec::new());
        let mut add = |operation| {
            group.admit(operation, &index)?;
            let mut own = Vec::new();
            { head }.write(&operation.actor, &operation.changes, now, &mut own)?;
            // What cannot be read back must never be written.
            let (parsed, after) = parse(head, &own)?;
            head = after;
            lines.extend(own);
            records.extend(parsed);
            Ok(())
        };
        let outcomes = operations.iter().map(&mut add).collect();
        self.journal.append(before, &lines, &mut self.log)?;
        apply(&self.shared, &records, head)?;
        Ok(outcomes)
    }

    fn tick(&mut self) -> Result<()> {
        if matches!(self.shared.fault(), Some(Error::Disk(_))) {
            self.log.probe()?;
        }
        if let Err(error) = self.shared.index().and_then(|index| index.check()) {
            *self.shared.index.write() = Err(error);
            self.log.probe()?;
            let index = Index::rebuild(&self.shared.dir.index(), &self.log)?;
            *self.shared.index.write() = Ok(Arc::new(index));
        }
        self.follow(false)?;
        self.journal.exchange(&self.shared.seen, false)
    }

    /// Publishes the ledger's health, and logs only its changes.
    fn report(&self, outcome: Result<()>) {
        let fault = outcome.err();
        match (std::mem::replace(&mut *self.shared.fault.lock(), fault.clone()), fault) {
            (None, Some(fault)) => tracing::error!("{fault}"),
            (Some(_), None) => tracing::info!("storage works again"),
            _ => {}
        }
    }

    fn close(mut self) -> Result<()> {
        if let Err(error) = self.journal.exchange(&self.shared.seen, true) {
            tracing::warn!("last-seen times were not saved: {error}");
        }
        let index = std::mem::replace(&mut *self.shared.index.write(), Err(Error::Closed))?;
        self.log.trim()?;
        Ok(index.close(&self.log)?)
    }
}
