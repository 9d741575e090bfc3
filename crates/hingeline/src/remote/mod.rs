//! Fits on rows that are elsewhere, such as the partitions of a cluster.
//!
//! A driver calls [`fit`] with a function that asks every block of rows one [`Question`] and merges
//! their [`Answer`]s. Blocks keep no state between questions, so any may be asked again. Questions
//! and answers are serialisable; moving them is the caller's job.
//!
//! ```
//! use hingeline::remote::{self, Answer, Question};
//! use hingeline::{Control, Data, Matrix, Settings};
//!
//! let blocks = [
//!     Data::new(Matrix::dense(&[-3.0, -1.0][..], 2, 1)?, &[0, 0], 2)?,
//!     Data::new(Matrix::dense(&[1.0, 3.0][..], 2, 1)?, &[1, 1], 2)?,
//! ];
//! let ask = |question: &Question| {
//!     (0..).zip(&blocks).try_fold(Answer::default(), |merged, (id, block)| {
//!         Ok(merged.merge(question.answer(block, id, 1)?))
//!     })
//! };
//! let survey = ask(&Question::survey())?;
//! let fit = remote::fit(&Settings::default(), survey, 2, &ask, Control::default())?;
//! assert!(fit.certificate.converged());
//! # Ok::<(), hingeline::Error>(())
//! ```

mod cluster;
mod excerpt;
mod margin;
mod protocol;
mod replay;
mod survey;
mod triangles;

pub use protocol::{Answer, Question};

use cluster::Cluster;

use crate::control::Monitor;
use crate::error::{check_limit, check_setting, check_size};
use crate::problem::Classes;
use crate::train::Training;
use crate::{Control, Fit, Optimizer, Result, Settings, limits};

/// Asks every block one question, and merges the answers in a fixed order.
pub type Ask<'a> = dyn Fn(&Question) -> Result<Answer> + Sync + 'a;

/// Finds the optimum over all the blocks. Each call of `ask` is one round, made on this thread.
///
/// `survey` is the answer to [`Question::survey`]. The model has at least `classes` classes. The
/// result has no multipliers, and `control`'s warm start is not used.
pub fn fit(
    settings: &Settings,
    survey: Answer,
    classes: usize,
    ask: &Ask<'_>,
    control: Control<'_>,
) -> Result<Fit> {
    check_setting(
        settings.optimizer == Optimizer::Exact,
        "the optimizer",
        "must be the exact one for rows held elsewhere",
    )?;
    survey.check()?;
    let mut survey = survey.survey;
    let (features, widest) = survey.widths.unwrap_or_default();
    check_setting(survey.widths.is_some(), "the data", "have no rows to train on")?;
    let reason = format!("differ in size: {features} and {widest}");
    check_setting(features == widest, "the feature vectors", &reason)?;
    check_limit("classes", classes, limits::CLASSES)?;
    survey.know_of(classes);
    let class_count = survey.totals.len();
    check_size(features, settings.scores_for(class_count), 0)?;
    let mut monitor = Monitor::new(settings, control);
    let classes = Classes::new(settings, &survey.totals)?;
    let cluster = Cluster::new(settings, &classes, &survey, ask)?;
    let (origin, scales) = (&cluster.frame.origin, &survey.moments.scales());
    let training = Training { settings, classes: &classes, class_count, features, origin, scales };
    let verdict = training.solve(&cluster, None, &mut monitor)?;
    Ok(training.to_fit(verdict, monitor)?.0)
}
