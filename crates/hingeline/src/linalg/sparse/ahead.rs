//! Fetching sparse rows from memory, a fixed distance ahead of the entries being read.
//!
//! Asking for a whole row at once would stall the processor, and pacing one row by the one before
//! would leave gaps wherever their lengths differ.

use std::ops::Range;

use crate::linalg::memory::prefetch_line;
use crate::linalg::view::Pattern;

/// Entries are taken this many at a time: a cache line of indices.
pub(super) const RUN: usize = 16;
/// A span may start anywhere in a cache line, and so reach this much further.
const OVERHANG: usize = RUN - 1;
/// The distance, in runs.
const LEAD: usize = 10;
/// From this many entries on, a matrix will not stay in cache from one pass to the next.
const UNCACHED: usize = 4 << 20;

/// Goes along the spans of entries that are being read, [`LEAD`] runs ahead of the reader.
pub(super) struct Ahead<V, I> {
    indices: *const u32,
    values: *const V,
    /// What is left of the span being fetched, and the later spans.
    left: Range<usize>,
    spans: I,
    /// Whether to keep entries out of the outer caches, where they would only displace the weights.
    passes_through: bool,
}

impl<V, I: Iterator<Item = Range<usize>>> Ahead<V, I> {
    /// The first runs are taken to have been fetched along with the spans before these.
    #[inline(always)]
    pub fn new(pattern: Pattern, values: &[V], spans: I) -> Self {
        let (indices, values) = (pattern.indices.as_ptr(), values.as_ptr());
        let passes_through = pattern.indices.len() > UNCACHED;
        let mut ahead = Self { indices, values, left: 0..0, spans, passes_through };
        let mut skipped = 0;
        while skipped < LEAD && ahead.turn() {
            let runs = ahead.left.len().div_ceil(RUN).min(LEAD - skipped);
            ahead.left.start += runs * RUN;
            skipped += runs;
        }
        ahead
    }

    /// Turns to the next span if this one is done. Returns whether anything is left.
    #[inline(always)]
    fn turn(&mut self) -> bool {
        if self.left.is_empty() {
            let Some(span) = self.spans.next() else { return false };
            self.left = span.start..span.end + OVERHANG;
        }
        true
    }

    /// To be called for each whole run that is read.
    #[inline(always)]
    pub fn fetch_run(&mut self) {
        if self.turn() {
            let at = self.left.start;
            prefetch_line(self.indices.wrapping_add(at), self.passes_through);
            for line in (0..RUN).step_by(64 / size_of::<V>()) {
                prefetch_line(self.values.wrapping_add(at + line), self.passes_through);
            }
            self.left.start += RUN;
        }
    }

    /// To be called after the whole runs of a span of this length.
    #[inline(always)]
    pub fn fetch_rest(&mut self, len: usize) {
        self.fetch_run();
        if len % RUN + OVERHANG > RUN {
            self.fetch_run();
        }
    }
}
