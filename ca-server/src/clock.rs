//! The source of the time, which tests replace.

use pupca_policy::Time;

#[derive(Debug, Clone, Copy)]
pub struct Clock(fn() -> i64);

impl Clock {
    /// From a function that gives seconds since the Unix epoch.
    pub fn new(now: fn() -> i64) -> Self {
        Self(now)
    }

    pub fn system() -> Self {
        Self(|| jiff::Timestamp::now().as_second())
    }

    pub fn now(self) -> Time {
        Time(self.0())
    }
}
