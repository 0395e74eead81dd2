//! The decisions, each tested on facts alone.

mod enrolment;
mod facts;
mod values;
mod verdicts;
