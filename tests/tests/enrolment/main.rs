//! The main job: what gets signed, what does not, who may ask, and that nothing acknowledged is lost.

mod bad_requests;
mod callers;
mod commands;
mod durability;
mod lint;
mod names;
mod profile;
mod serving;
mod settings;
