//! What the writer is asked, and how long it gathers operations to share one sync.

use super::{Operation, Result};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

const MAX_GROUP: usize = 256;

pub(super) type Reply = oneshot::Sender<Result<()>>;

/// Whether an operation should wait for others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    AtOnce,
    /// More operations are on their way, and the cores have work until they come.
    WithOthers,
}

pub(super) enum Message {
    Commit(Operation, Pace, Reply),
    /// Catch up with the other replicas.
    Follow(Option<Reply>),
    Close(Reply),
}

/// The next group of messages, which is empty if none has come by `until`. For as long as all of them are willing to
/// wait it waits for more, up to `patience` from the first.
pub(super) fn gather(inbox: &Receiver<Message>, mut until: Instant, patience: Duration) -> Vec<Message> {
    let mut group = Vec::new();
    while group.len() < MAX_GROUP
        && let Ok(message) = inbox.recv_timeout(until.saturating_duration_since(Instant::now()))
    {
        match message {
            Message::Commit(_, Pace::WithOthers, _) if group.is_empty() => until = Instant::now() + patience,
            Message::Commit(_, Pace::WithOthers, _) => {}
            // Those that have come already still join.
            _ => until = Instant::now(),
        }
        group.push(message);
    }
    group
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc::channel;

    const FOREVER: Duration = Duration::from_secs(3600);

    fn commit(pace: Pace) -> Message {
        Message::Commit(Operation::by("test"), pace, oneshot::channel().0)
    }

    /// The size of each of the first `count` groups, or `None` for one that is still being gathered after 30 seconds.
    fn groups(inbox: Receiver<Message>, patience: Duration, count: usize) -> Vec<Option<usize>> {
        let (report, sizes) = channel();
        std::thread::spawn(move || {
            (0..count).try_for_each(|_| report.send(gather(&inbox, Instant::now() + FOREVER, patience).len()))
        });
        (0..count).map(|_| sizes.recv_timeout(Duration::from_secs(30)).ok()).collect()
    }

    #[test]
    fn a_willing_operation_waits_until_anything_urgent_comes() {
        for urgent in [commit(Pace::AtOnce), Message::Follow(None), Message::Close(oneshot::channel().0)] {
            let (send, inbox) = channel();
            let sender = send.clone();
            std::thread::spawn(move || {
                for message in [commit(Pace::WithOthers), commit(Pace::WithOthers), urgent] {
                    sender.send(message).unwrap();
                    std::thread::sleep(Duration::from_millis(20));
                }
            });
            assert_eq!(groups(inbox, FOREVER, 1), [Some(3)]);
        }
    }

    #[test]
    fn a_willing_operation_does_not_hold_up_an_urgent_one_before_it() {
        let (send, inbox) = channel();
        send.send(commit(Pace::AtOnce)).unwrap();
        send.send(commit(Pace::WithOthers)).unwrap();
        assert_eq!(groups(inbox, FOREVER, 1), [Some(2)]);
    }

    #[test]
    fn a_willing_operation_goes_alone_if_no_other_comes() {
        let (send, inbox) = channel();
        send.send(commit(Pace::WithOthers)).unwrap();
        assert_eq!(groups(inbox, Duration::from_millis(5), 1), [Some(1)]);
    }

    #[test]
    fn a_full_group_goes_at_once_and_the_rest_follow() {
        let (send, inbox) = channel();
        (0..=MAX_GROUP).for_each(|_| send.send(commit(Pace::WithOthers)).unwrap());
        send.send(commit(Pace::AtOnce)).unwrap();
        assert_eq!(groups(inbox, FOREVER, 2), [Some(MAX_GROUP), Some(2)]);
    }
}
