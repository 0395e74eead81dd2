use crate::facts::*;
use proptest::prelude::*;
use pupca_policy::approval::BACKDATE;
use pupca_policy::check_in::{Effect, Probe, Report};
use pupca_policy::legacy::LegacyView;
use pupca_policy::node::Side;
use pupca_policy::verdict::{ReasonCode, Verdict};
use pupca_policy::{Digest, Identity, Node, Span, Time};

fn migrated() -> Node {
    Node { legacy: Some(legacy(2, 9)), current: Some(current(1)), ..node("web1.example.com") }
}

fn report(side: Side, ok: Option<bool>) -> Report {
    Report { side, probe: ok.map(|ok| Probe { ok, error: None }), legacy_key_sha256: None, compiler: false }
}

fn assess(node: &Node, view: &LegacyView, now: Time) -> (Verdict, Vec<ReasonCode>) {
    let found = node.assess(view, None, now);
    (found.verdict, found.reasons().collect())
}

#[test]
fn evidence_for_safe_ages() {
    let (mut node, view) = (migrated(), view(&[]));
    assert_eq!(assess(&node, &view, NOW), (Verdict::Unverified, vec![ReasonCode::NoProbe]));
    node.record_check_in(&report(Side::Current, Some(true)), NOW);
    assert_eq!(assess(&node, &view, NOW), (Verdict::Safe, vec![]));
    assert_eq!(assess(&node, &view, NOW + Span::hours(4)), (Verdict::Unverified, vec![ReasonCode::Silent]));
    let later = NOW + Span::days(2);
    assert_eq!(node.assess(&view, Some(later), later).reasons().collect::<Vec<_>>(), [ReasonCode::LegacyViewStale]);
}

#[test]
fn a_retired_legacy_ca_gives_no_verdict() {
    assert_eq!(assess(&migrated(), &LegacyView::default(), NOW), (Verdict::NotApplicable, vec![]));
}

#[test]
fn a_new_legacy_key_counts_only_if_it_came_after_the_move() {
    let issued_at = |at: Time| Identity { not_before: at - BACKDATE, ..legacy(3, 8) };
    let (mut before, mut after, view) = (migrated(), migrated(), view(&[]));
    before.learn(issued_at(NOW - Span::hours(1)));
    after.learn(issued_at(NOW));
    assert_eq!(assess(&before, &view, NOW).0, Verdict::Unverified);
    assert_eq!(assess(&after, &view, NOW), (Verdict::Unsafe, vec![ReasonCode::LegacyRekeyed]));

    after.record_check_in(
        &Report { legacy_key_sha256: Some(Digest([8; 32])), ..report(Side::Current, Some(true)) },
        NOW,
    );
    assert_eq!(assess(&after, &view, NOW).0, Verdict::Safe);
}

#[test]
fn an_old_copy_of_the_cadir_undoes_nothing() {
    let mut node = migrated();
    node.learn(legacy(1, 7));
    assert_eq!(node, migrated());
}

proptest! {
    #![proptest_config(seeded())]

    /// However fast a node changes its story, it adds a bounded number of events and is never wrongly `safe`.
    #[test]
    fn check_ins_are_bounded_and_safe_needs_the_last_one_to_be_good(
        reports in prop::collection::vec((any::<bool>(), any::<Option<bool>>()), 1..60),
    ) {
        let (mut node, view, mut recorded) = (migrated(), view(&[]), 0);
        for ((is_here, ok), minute) in reports.into_iter().zip(0..) {
            let (said, now) = (report(if is_here { Side::Current } else { Side::Legacy }, ok), NOW + Span::minutes(minute));
            if node.effect_of(&said, now) == Effect::Record {
                node.record_check_in(&said, now);
                recorded += 1;
            }
            prop_assert!(assess(&node, &view, now).0 != Verdict::Safe || is_here && ok == Some(true));
        }
        prop_assert!(recorded <= 13);
    }
}
