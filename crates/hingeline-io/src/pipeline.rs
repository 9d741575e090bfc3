//! Reads pieces in order, works on them in parallel and hands on the results in order.

use rayon::prelude::*;

use crate::Result;

const PIECES_PER_THREAD: usize = 6;

/// One piece's buffers. They are reused, so that a long file costs no fresh pages.
#[derive(Default)]
struct Slot<I, O> {
    input: I,
    output: O,
    /// `None` while the slot is empty.
    outcome: Option<Result<()>>,
}

/// Runs `read` until it returns false, `work` on each piece and `sink` on each result.
///
/// Memory stays constant, and the error returned is the first in the order of the input.
pub(crate) fn run<I: Default + Send, O: Default + Send>(
    threads: usize,
    mut read: impl FnMut(&mut I) -> Result<bool> + Send,
    work: impl Fn(&mut I, &mut O) -> Result<()> + Sync + Send,
    mut sink: impl FnMut(&mut O) -> Result<()> + Send,
) -> Result<()> {
    let mut reading = true;
    let mut drain_and_refill = move |slots: &mut [Slot<I, O>]| -> Result<()> {
        for slot in slots {
            if let Some(outcome) = slot.outcome.take() {
                outcome?;
                sink(&mut slot.output)?;
            }
            if reading {
                slot.outcome = read(&mut slot.input).map(|more| more.then_some(())).transpose();
                reading = matches!(slot.outcome, Some(Ok(())));
            }
        }
        Ok(())
    };
    let work_on = |slot: &mut Slot<I, O>| {
        if let Some(Ok(())) = slot.outcome {
            slot.outcome = Some(work(&mut slot.input, &mut slot.output));
        }
    };
    hingeline::with_threads(threads, || {
        let pieces = PIECES_PER_THREAD * rayon::current_num_threads();
        let slots = || -> Vec<Slot<I, O>> { (0..pieces).map(|_| Slot::default()).collect() };
        let (mut working, mut waiting) = (slots(), slots());
        loop {
            let (drained, ()) = rayon::join(
                || drain_and_refill(&mut waiting),
                || working.par_iter_mut().with_max_len(1).for_each(work_on),
            );
            drained?;
            if working[0].outcome.is_none() && waiting[0].outcome.is_none() {
                return Ok(());
            }
            std::mem::swap(&mut working, &mut waiting);
        }
    })?
}
