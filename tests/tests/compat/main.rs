//! The Puppet CA protocol: its routes, the ways to get signed, and how both compare with Puppet Server.

mod autosign;
mod crl;
mod differential;
mod renewal;
mod routes;
mod script;
mod signing;
mod tokens;
mod waiting;
