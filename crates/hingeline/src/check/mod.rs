//! Checks to run before trusting a descent, and losses on given scores.

mod gradient;
mod sanity;

pub use gradient::{Comparison, GradientCheck, check_gradient};
pub use sanity::{Checks, PenaltyCheck, RateSweep, RateTrial, StartCheck};

use crate::error::{check_len, check_limit, check_setting};
use crate::problem::{Coding, Datafit, LossKind, Targets};
use crate::{Error, Multiclass, Result, Settings, limits};

/// The loss of each row, given `score_count` scores for each, one row after another.
///
/// Only the loss, the multiclass scheme and the margin of `settings` count. With one score for each
/// row, the labels are 0 and 1, and the score is positive for 1.
///
/// ```
/// use hingeline::{Loss, Settings, row_losses};
///
/// let hinge = Settings::builder().loss(Loss::Hinge).build()?;
/// assert_eq!(row_losses(&hinge, &[3.0, 5.0, -2.0], 3, &[0])?, [3.0]);
/// # Ok::<(), hingeline::Error>(())
/// ```
pub fn row_losses(
    settings: &Settings,
    scores: &[f64],
    score_count: usize,
    labels: &[u32],
) -> Result<Vec<f64>> {
    check_setting(score_count > 0, "each row", "needs at least one score")?;
    check_limit("classes", score_count, limits::CLASSES)?;
    check_len("scores", labels.len() * score_count, scores.len())?;
    check_setting(scores.iter().all(|score| score.is_finite()), "every score", "must be finite")?;
    let classes = score_count.max(2);
    if let Some(row) = labels.iter().position(|&label| label as usize >= classes) {
        return Err(Error::Label { row, label: labels[row], classes });
    }
    let coding = match (score_count, settings.multiclass) {
        (1, _) => Coding::binary(),
        (_, Multiclass::OneVsRest) => Coding::Signs { first: 0, factors: vec![1.0; classes] },
        _ => Coding::Joint { classes },
    };
    let rule = Datafit::new(LossKind::of(settings), coding, settings.margin, 1.0);
    let (mut terms, mut scratch) = (vec![0.0; rule.coding.terms()], Vec::new());
    let loss = |(scores, labels)| {
        rule.coding.to_terms(labels, scores, rule.margin, &mut terms);
        rule.loss(Targets { labels, weights: &[1.0] }, &terms, &mut scratch)
    };
    Ok(scores.chunks(score_count).zip(labels.chunks(1)).map(loss).collect())
}
