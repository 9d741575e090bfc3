//! Private thread pools. Rayon's global pool would hang in a forked child.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use crate::{Error, Result};

/// Work, in multiply-adds, below which waking another thread costs more than it saves.
const PARALLEL_WORK: usize = 60_000;

/// Runs `job` in a private Rayon pool of `threads` threads; 0 means all that the process may use.
///
/// Pools are kept between calls and are safe to use after `fork`. A call from inside a pool stays
/// in that pool.
pub fn with_threads<R: Send>(threads: usize, job: impl FnOnce() -> R + Send) -> Result<R> {
    if rayon::current_thread_index().is_some() {
        return Ok(job());
    }
    static CORES: OnceLock<usize> = OnceLock::new();
    let cores =
        || *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, Into::into));
    Ok(pool(if threads == 0 { cores() } else { threads })?.install(job))
}

/// As [`with_threads`], but a small job stays on the calling thread.
pub(crate) fn with_threads_for<R: Send>(
    work: usize,
    threads: usize,
    job: impl FnOnce() -> R + Send,
) -> Result<R> {
    if work < PARALLEL_WORK { Ok(job()) } else { with_threads(threads, job) }
}

fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    static POOLS: Mutex<Vec<(u32, usize, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let build = || {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map(Arc::new).map_err(|error| Error::Threads(error.to_string()))
    };
    // Never wait: after a fork, the lock may be held by a thread that no longer exists.
    let Ok(mut pools) = POOLS.try_lock() else { return build() };
    // A parent's pools stay in the list, since dropping one would signal threads that are gone.
    let process = std::process::id();
    if let Some((.., pool)) = pools.iter().find(|entry| (entry.0, entry.1) == (process, threads)) {
        return Ok(pool.clone());
    }
    let pool = build()?;
    pools.push((process, threads, pool.clone()));
    Ok(pool)
}

/// How many threads should share `work` multiply-adds: 1 outside a pool.
pub(crate) fn shares(work: usize) -> usize {
    match rayon::current_thread_index() {
        Some(_) => rayon::current_num_threads().min(2 * work / PARALLEL_WORK).max(1),
        None => 1,
    }
}

/// Maps `items` in parallel when inside a pool, keeping their order.
pub(crate) fn map<T: Send, R: Send>(items: Vec<T>, job: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    if items.len() > 1 && rayon::current_thread_index().is_some() {
        items.into_par_iter().with_max_len(1).map(job).collect()
    } else {
        items.into_iter().map(job).collect()
    }
}

/// Runs two jobs, side by side if their `work` repays it.
pub(crate) fn join<A: Send, B: Send>(
    work: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if shares(work) > 1 { rayon::join(a, b) } else { (a(), b()) }
}

/// Splits `0..len` into one range for each thread that should share `work`.
pub(crate) fn split(len: usize, work: usize) -> Vec<Range<usize>> {
    parts(len, shares(work))
}

/// Splits `0..len` into at most `count` ranges, and at least one.
pub(crate) fn parts(len: usize, count: usize) -> Vec<Range<usize>> {
    let share = len.div_ceil(count).max(1);
    (0..len.max(1)).step_by(share).map(|start| start..len.min(start + share)).collect()
}

/// Cuts a slice into pieces of these lengths, one after another.
pub(crate) fn pieces<T>(
    mut rest: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map_while(move |length| rest.split_off_mut(..length))
}
