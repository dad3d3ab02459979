//! Checks the mock and the models against HTTP traffic recorded from real Rancher servers.

mod comparison;
mod recordings;
mod replay;
mod round_trip;
mod watches;
