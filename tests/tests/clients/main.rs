//! Puppet's own programs against pupca, and replays of the clients that cannot be installed.

mod agent;
mod ca_cli;
mod replays;
mod s_client;
