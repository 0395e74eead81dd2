//! More agents at once than the server has places. Agent 7 retries nothing, so each must simply wait its turn.

use pupca_tests::fixtures::Request;
use pupca_tests::{Pupca, in_parallel};

use crate::{allow_many_files, check_memory, scaled};

#[test]
fn a_crowd_of_agents_all_enrol() {
    allow_many_files();
    let (pupca, count) = (Pupca::autosigning(), scaled(1200, 5000));
    let requests: Vec<_> = (0..count).map(|number| Request::from(&Request::new(format!("n{number}")))).collect();
    let agent = pupca.client();
    in_parallel(count, |number| {
        agent.bundle();
        agent.crl_chain();
        agent.enrol(&requests[number]);
    });
    check_memory(&pupca);
    assert_eq!(pupca.nodes().len(), count);
}
