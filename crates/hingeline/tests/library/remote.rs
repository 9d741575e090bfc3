//! Hinge fits on blocks that keep no state, finished on the rows near the margin.

use std::sync::atomic::{AtomicUsize, Ordering};

use hingeline::remote::{self, Answer, Question};
use hingeline::{Control, Data, Fit, Loss, Result, Settings};

use crate::exact::agree;
use crate::samples::Sample;

/// Fits on the blocks that `blocks` gives for each round, and counts the rounds.
fn fit<'a>(
    settings: &Settings,
    blocks: impl Fn(usize) -> Vec<Data<'a>> + Sync,
) -> Result<(Fit, usize)> {
    let rounds = AtomicUsize::new(0);
    let ask = |question: &Question| {
        let blocks = blocks(rounds.fetch_add(1, Ordering::Relaxed));
        (0..).zip(&blocks).try_fold(Answer::default(), |merged, (id, block)| {
            Ok(merged.merge(question.answer(block, id, 1)?))
        })
    };
    let fit = remote::fit(settings, ask(&Question::survey())?, 2, &ask, Control::default())?;
    Ok((fit, rounds.into_inner()))
}

#[test]
fn a_hinge_takes_few_rounds() {
    for (columns, zeros) in [(60, 0.0), (400, 0.95)] {
        let sample = Sample::clouds(12_000, columns, 2, zeros);
        let sparse = sample.sparse();
        let data = if zeros > 0.0 { sample.on(sparse.view()) } else { sample.data() };
        let rows: Vec<u32> = (0..12_000).collect();
        let blocks = |_| rows.chunks(5000).map(|rows| data.with_subset(rows).unwrap()).collect();
        let settings = Settings::builder().loss(Loss::Hinge).c(0.1).build().unwrap();
        let (fit, rounds) = fit(&settings, blocks).unwrap();
        assert!(agree(&fit, &settings.fit(&data).unwrap()) && rounds <= 9, "{rounds} rounds");
    }
}

#[test]
fn blocks_that_are_rebuilt_with_other_rows_still_give_a_true_certificate() {
    let sample = Sample::clouds(18_000, 30, 2, 0.7);
    let (first, second) = sample.values.split_at(sample.values.len() / 2);
    let halves =
        [Sample::new(first, &sample.labels[..9000]), Sample::new(second, &sample.labels[9000..])];
    let settings = Settings::builder().loss(Loss::Hinge).build().unwrap();
    // The halves change places just after the first rows near the margin have been fetched.
    let blocks = |round| {
        let order = if round < 3 { [0, 1] } else { [1, 0] };
        order.map(|half| halves[half].data()).to_vec()
    };
    assert!(agree(&fit(&settings, blocks).unwrap().0, &settings.fit(&sample.data()).unwrap()));
}

#[test]
fn blocks_of_different_widths_and_no_blocks_are_refused() {
    let samples = [Sample::clouds(10, 3, 2, 0.0), Sample::clouds(10, 4, 2, 0.0)];
    for (count, message) in [(2, "differ in size: 3 and 4"), (0, "no rows")] {
        let blocks = |_| samples[..count].iter().map(Sample::data).collect();
        let error = fit(&Settings::default(), blocks).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
