//! How much work a run does.

use certs_fixtures::KeyType;

pub struct Plan {
    /// Of the CA and of the agents.
    pub key_type: KeyType,
    /// Certificates in the basic estate. The others are 10 and 100 times as large.
    pub estate: usize,
    /// Requests to prepare, which is also the number of agents in the storms.
    pub requests: usize,
    /// Rounds of each kind of work that only warm the server.
    pub warm_rounds: usize,
    /// Rounds that count. A figure is their median.
    pub rounds: usize,
    pub enrolments_per_round: usize,
    pub polls_per_round: usize,
    /// wrk counts its first handshakes in this time, so a short one would be unfair to the slower server.
    pub look_up_seconds_per_round: usize,
    pub revocations_per_round: usize,
    /// Agents enrolling at the same moment, in each storm.
    pub storms: [usize; 2],
}

impl Plan {
    pub const FULL: Self = Self {
        key_type: KeyType::Rsa4096,
        estate: 10_000,
        requests: 5_000,
        warm_rounds: 3,
        rounds: 3,
        enrolments_per_round: 400,
        polls_per_round: 1_500,
        look_up_seconds_per_round: 4,
        revocations_per_round: 30,
        storms: [64, 512],
    };

    pub const QUICK: Self = Self {
        key_type: KeyType::Rsa2048,
        estate: 30,
        requests: 60,
        warm_rounds: 1,
        rounds: 1,
        enrolments_per_round: 8,
        polls_per_round: 16,
        look_up_seconds_per_round: 1,
        revocations_per_round: 3,
        storms: [4, 16],
    };
}
