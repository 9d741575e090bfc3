//! Buffers, and hints that help the hardware to read them.

use bytemuck::Pod;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// A vector of zeros.
pub(crate) fn zeros<T: Pod>(len: usize) -> Vec<T> {
    on_huge_pages(bytemuck::zeroed_vec(len))
}

/// An empty vector with room for `len` values.
pub(crate) fn room<T>(len: usize) -> Vec<T> {
    on_huge_pages(Vec::with_capacity(len))
}

/// A large buffer asks for huge pages, which fault and miss the TLB far less.
fn on_huge_pages<T>(buffer: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        let start = buffer.as_ptr().cast::<u8>().cast_mut();
        let skip = start.align_offset(HUGE_PAGE);
        let bytes =
            (buffer.capacity() * size_of::<T>()).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies inside `buffer`, and this advice never changes its contents.
            unsafe { libc::madvise(start.add(skip).cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }
    buffer
}

/// Whether the system would grant this much memory now.
pub(crate) fn can_allocate(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(probe);
    granted
}

/// Zeroed storage for either float type that starts on a cache line.
#[derive(Default)]
pub(super) struct Aligned {
    words: Vec<f64>,
    start: usize,
}

impl Aligned {
    pub fn new(bytes: usize) -> Self {
        // Large weights are read at random, so all of them should lie on huge pages.
        let unit = if bytes >= HUGE_PAGE / 2 { HUGE_PAGE } else { CACHE_LINE };
        let mut words: Vec<f64> = zeros((bytes.next_multiple_of(unit) + unit) / 8);
        let start = words.as_ptr().align_offset(unit);
        words.truncate(start + bytes.div_ceil(8));
        Self { start, words }
    }

    #[inline(always)]
    pub fn get<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.words[self.start..])
    }

    #[inline(always)]
    pub fn get_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.words[self.start..])
    }

    pub fn into_vec(mut self) -> Vec<f64> {
        self.words.drain(..self.start);
        self.words
    }
}

/// Asks for the cache line at `address`. One that is not valid is harmless, but slow.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    prefetch_line(address, false);
}

/// As [`prefetch`]. A line that `passes_through` will be read once, and soon.
#[inline(always)]
pub(super) fn prefetch_line<T>(address: *const T, passes_through: bool) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_NTA, _MM_HINT_T1, _mm_prefetch};
        match passes_through {
            true => _mm_prefetch::<_MM_HINT_NTA>(address.cast()),
            false => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
    let _ = (address, passes_through);
}

/// Asks for the values at these places.
pub(crate) fn prefetch_at<T>(values: &[T], places: &[u32]) {
    places.iter().for_each(|&place| prefetch(values.as_ptr().wrapping_add(place as usize)));
}

/// Asks for the first `bytes` of `values`.
#[inline(always)]
pub(super) fn prefetch_start<T>(values: &[T], bytes: usize) {
    for offset in (0..size_of_val(values).min(bytes)).step_by(CACHE_LINE) {
        prefetch(values.as_ptr().wrapping_byte_add(offset));
    }
}

/// Fetches the next rows a little at a time, while the current ones are being multiplied.
#[derive(Clone, Copy)]
pub(super) struct Lookahead<'a> {
    next: *const u8,
    end: *const u8,
    step: usize,
    later: &'a [&'a [u8]],
}

impl<'a> Lookahead<'a> {
    /// Spreads `spans` over about `calls` calls of [`Self::advance`].
    pub fn new(spans: &'a [&'a [u8]], calls: usize) -> Self {
        let bytes: usize = spans.iter().map(|span| span.len()).sum();
        // With nothing to fetch it stays here. An unmapped address would cost a page walk each time.
        static IDLE: u8 = 0;
        let step = bytes.div_ceil(calls.max(1)).min(CACHE_LINE);
        Self { next: &raw const IDLE, end: std::ptr::null(), step, later: spans }
    }

    /// Turns to the next span if this one is done. Calling it between loops keeps them branch-free.
    #[inline(always)]
    pub fn aim(&mut self) {
        if let Some((span, later)) = self.later.split_first().filter(|_| self.next >= self.end) {
            (self.next, self.end, self.later) = (span.as_ptr(), span.as_ptr_range().end, later);
        }
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        prefetch(self.next);
        self.next = self.next.wrapping_add(self.step);
    }
}
