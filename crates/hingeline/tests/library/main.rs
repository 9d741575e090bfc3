//! The library, through its public API.

mod checks;
mod descent;
mod exact;
mod geometry;
mod metrics;
mod random;
mod samples;
mod tuning;
