//! The library, through its public API.

mod certificates;
mod checks;
mod descent;
mod exact;
mod geometry;
mod huge;
mod interop;
mod medium;
mod metrics;
mod prediction;
mod random;
mod remote;
mod samples;
mod tall;
mod text;
mod tuning;
