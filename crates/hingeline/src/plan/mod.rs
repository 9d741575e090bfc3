//! Decides how a problem is solved.
//!
//! [`plan`] is a pure function of the problem, the rows' measured shape, the start and the machine.
//! It lists reductions, and then solvers with their budgets; [`run`] goes down that list. Every
//! threshold that chooses between methods is in this folder.

mod dual_cd;
mod run;
mod scores;
#[cfg(test)]
mod tests;

pub(crate) use run::run;
pub(crate) use scores::{Grouping, group_scores};

use crate::Method::{self, *};
use crate::problem::{LossKind, Milestone, Problem, Shape};
use crate::reduce::{row_span, working_set};
use crate::solvers::{Budget, augmented_lagrangian, interior_point, lbfgs};
use crate::{Error, Result, threads};

/// Rows times weights, up to which a problem is solved to the limit of precision.
const TINY: usize = 20_000;
/// A search for equal rows costs about as much as the easiest fit, which has one score and up to
/// this many columns. Merging pays if it leaves this share of the rows, for each such fit's work.
const DUPLICATES_WIDTH: f64 = 100.0;
const DUPLICATES_SHARE: f64 = 0.02;
/// It never pays if it leaves more than this share, or if all the rows are worth fewer than this.
const DUPLICATES_MOST: f64 = 0.85;
const DUPLICATES_ROWS: f64 = 5000.0;
/// A hinge or an L1 penalty takes about this many times the passes of a smooth problem.
const SLOWER: f64 = 6.0;
/// A working set needs room to grow this many times by its least step.
const WORKING_SET_ROUNDS: usize = 4;
/// The inner products of the rows may cost this many steps: Newton-CG would take about as many.
const ROW_SPAN_STEPS: f64 = 300.0;
/// A sample says enough about the weights if there are this many rows for each, and for each column.
const SUBSAMPLE_ROWS: (usize, usize) = (10, 100);
/// A sample of fewer rows than this saves too little.
const SUBSAMPLE_FEWEST: usize = 5000;
/// Rows past this many entries may be a file larger than memory, where a sample saves no reading.
const SUBSAMPLE_ENTRIES: usize = 1 << 28;
/// With fewer rows than this, leaving some out saves less than proving the result on all.
const ACTIVE_SET_ROWS: usize = 2000;
/// L-BFGS with fewer pairs than this is slower than Newton-CG.
const LBFGS_PAIRS: usize = 5;
/// Past this width and stiffness, sparse columns that only a diagonal covers must be solved for far
/// more closely than the rest, which Newton-CG can do and L-BFGS cannot.
const UNSCALED: (usize, f64) = (1000, 1e4);
/// A squared hinge is approached by smoothing if that would start under this σ.
const SMOOTHED_SQUARES: f64 = 0.1;
/// Where an interior point costs this many steps, an L1 hinge is better off with no Hessian.
const PDHG_STEPS: f64 = 1000.0;
/// Proximal Newton is slow on a margin, so it gets only this share of an interior point's work.
const L1_PATIENCE: f64 = 0.3;
/// The share of its budget after which a main solver is judged by its progress.
const TRIAL: f64 = 0.25;
/// Joint scores show sooner whether they will be hard, and more often are.
const JOINT_TRIAL: f64 = 0.1;
/// The steps in which the augmented Lagrangian solves a joint hinge that suits it, and those that
/// dual coordinate descent takes on one that is nearly separable.
const LONG_TRIAL: f64 = 600.0;
const LONG_RUN: f64 = 3000.0;
/// Work that any solver may spend before another is tried: about ten milliseconds.
const LEAST_BUDGET: f64 = 5e8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    /// The threads that one problem may use.
    pub threads: usize,
}

impl Machine {
    /// The pool that this thread is in.
    pub fn current() -> Self {
        Self { threads: threads::shares(usize::MAX / 2) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Step {
    pub method: Method,
    pub budget: Budget,
    /// Where a solver is to make way for the next step, if it gets there.
    pub until: Option<Milestone>,
}

impl From<Method> for Step {
    fn from(method: Method) -> Self {
        Self { method, budget: Budget::UNLIMITED, until: None }
    }
}

/// `is_cold` says that the start has no weights.
pub(crate) fn plan(problem: &Problem, shape: &Shape, is_cold: bool, machine: Machine) -> Vec<Step> {
    let (methods, loss, goal) = (problem.methods, problem.datafit.loss, problem.goal);
    let wanted = |method, pays| applies(method, problem, shape) && methods.admit(method, pays);
    let forced = methods.forced().find(|&method| method.is_solver() && wanted(method, true));
    let mut steps: Vec<Step> = Vec::new();

    let is_separable = !shape.sparse && shape.width > shape.rows && loss == LossKind::SquaredHinge;
    let is_wide = shape.width > WORKING_SET_ROUNDS * working_set::least_growth(shape);
    if is_cold && wanted(Continuation, is_separable && is_wide) {
        steps.push(Continuation.into());
    }
    // These two end on a certificate for all the columns, so nothing need follow.
    let is_mostly_empty = shape.width > 2 * shape.rows * shape.entries_per_row;
    for (method, pays) in [(WorkingSet, is_wide), (EmptyColumns, is_mostly_empty)] {
        if wanted(method, pays) {
            steps.push(method.into());
            return steps;
        }
    }
    // A step that the planner adds must not end the fit before a forced one has run.
    let goes_first = methods.forced().all(|method| method < RowSpan);
    if let Some(budget) = dual_cd::budget(problem, shape, machine).filter(|_| goes_first) {
        steps.push(Step { budget, ..DualCd.into() });
    }
    let step_work = shape.step_work(problem.outputs());
    let is_cheap = row_span::work(shape).is_some_and(|work| work <= ROW_SPAN_STEPS * step_work);
    if wanted(
        RowSpan,
        is_cheap && 2 * shape.rows <= shape.width && !methods.admit(Subsample, false),
    ) {
        steps.push(RowSpan.into());
    }
    let is_sampled =
        is_cold && steps.is_empty() && wanted(Subsample, subsample_pays(problem, shape));
    steps.extend(is_sampled.then_some(Step::from(Subsample)));

    let main = forced.unwrap_or_else(|| main_solver(problem, shape, is_sampled));
    let rescue = interior_point::work(problem, shape)
        .filter(|_| forced.is_none() && wanted(InteriorPoint, goal.least_gain() == 0.0));
    let is_joint_margin = loss.has_margin() && problem.datafit.coding.is_joint();
    let share = if problem.penalty.has_l1() && main != Pdhg { L1_PATIENCE } else { 1.0 };
    let mut budget = rescue.map_or(Budget::UNLIMITED, |work| {
        let (limit, trial) =
            ((share * work).max(LEAST_BUDGET), if is_joint_margin { JOINT_TRIAL } else { TRIAL });
        Budget { trial: (trial * limit).max(LEAST_BUDGET), alternative: work, limit }
    });
    // Where no Hessian is affordable, either of the two solvers that need none may be the quick one.
    let is_untried = forced.is_none() && steps.iter().all(|step| step.method != DualCd);
    let has_second = is_joint_margin
        && is_untried
        && wanted(DualCd, budget.trial > LONG_TRIAL * step_work && !goal.exact);
    if has_second {
        (budget.trial, budget.alternative) =
            (LONG_TRIAL * step_work, budget.alternative.min(LONG_RUN * step_work));
    }
    let narrows = main == AugmentedLagrangian
        && goal.until.is_none()
        && wanted(
            ActiveSet,
            shape.rows >= ACTIVE_SET_ROWS && problem.outputs() == 1 && !goal.exact,
        );
    steps.push(Step { method: main, budget, until: narrows.then_some(Milestone::FewActiveRows) });
    steps.extend(narrows.then_some(Step::from(ActiveSet)));
    let second = Budget { trial: 0.5 * budget.trial, limit: 2.0 * budget.alternative, ..budget };
    steps.extend(has_second.then_some(Step { budget: second, ..DualCd.into() }));
    steps.extend(rescue.map(|_| Step::from(InteriorPoint)));
    // Rounding can stop those just short, where the main solver has an easy finish.
    steps.extend((narrows || has_second || rescue.is_some()).then_some(Step::from(main)));
    steps
}

/// Whether a method is valid for a problem at all.
fn applies(method: Method, problem: &Problem, shape: &Shape) -> bool {
    let (loss, has_l1) = (problem.datafit.loss, problem.penalty.has_l1());
    let is_local = !shape.is_remote();
    match method {
        Lbfgs => !has_l1 && !loss.has_margin(),
        NewtonCg => !has_l1 && !loss.is_kinked(),
        ProxNewton => has_l1 && !loss.is_kinked(),
        AugmentedLagrangian => loss.has_margin(),
        DualCd => is_local && !has_l1,
        Pdhg | ActiveSet => is_local && loss.has_margin(),
        InteriorPoint => is_local && interior_point::work(problem, shape).is_some(),
        WorkingSet | Continuation => is_local && has_l1,
        EmptyColumns => is_local && shape.sparse,
        RowSpan => is_local && !has_l1 && row_span::work(shape).is_some(),
        Subsample | Duplicates => is_local,
    }
}

/// Refuses a forced method that is not valid for the user's problem.
pub(crate) fn check_forced(problem: &Problem, shape: &Shape) -> Result<()> {
    let is_invalid = |&method: &Method| !applies(method, problem, shape);
    problem.methods.forced().find(is_invalid).map_or(Ok(()), |method| {
        let reason = format!("{method} does not apply to this loss and penalty on these rows");
        Err(Error::Setting { name: "the method", reason })
    })
}

/// The solver that most of the work should go to. A sample's optimum needs no smoothing after it.
fn main_solver(problem: &Problem, shape: &Shape, is_sampled: bool) -> Method {
    let (loss, goal, has_l1) = (problem.datafit.loss, problem.goal, problem.penalty.has_l1());
    let step = shape.step_work(problem.outputs());
    // Dense columns are too correlated for gradient steps, if there is a choice.
    let has_no_hessian = interior_point::work(problem, shape)
        .is_none_or(|work| shape.sparse && work > PDHG_STEPS * step);
    // Stopping early would leave dual variables too small to say which columns are wanted.
    let goes_on = !goal.seeks_separator() && !(has_l1 && goal.least_gain() > 0.0);
    let is_stiff = augmented_lagrangian::first_sigma(problem, shape) < SMOOTHED_SQUARES;
    let is_unscaled =
        shape.sparse && shape.width > UNSCALED.0 && problem.stiffness(shape) > UNSCALED.1;
    let has_pairs = lbfgs::affordable_pairs(problem, shape) >= LBFGS_PAIRS;
    let choices = [
        (Pdhg, has_l1 && loss.is_kinked() && has_no_hessian && !goal.exact),
        (AugmentedLagrangian, loss.is_kinked() || (is_stiff && goes_on && !is_sampled)),
        (Lbfgs, has_pairs && !is_unscaled && !goal.exact),
        (ProxNewton, true),
        (NewtonCg, true),
    ];
    let valid = || choices.into_iter().filter(|choice| applies(choice.0, problem, shape));
    let admitted = |(method, pays)| problem.methods.admit(method, pays);
    let first = valid().find(|&choice| admitted(choice));
    // If that one is left out, any other will do.
    let choice = first.or_else(|| valid().find(|choice| admitted((choice.0, true))));
    choice.or_else(|| valid().next_back()).map_or(AugmentedLagrangian, |choice| choice.0)
}

/// A hinge gains nothing: its steps are spent on the dual variables, which a sample cannot give.
fn subsample_pays(problem: &Problem, shape: &Shape) -> bool {
    let for_each_column = (SUBSAMPLE_ROWS.0 * problem.outputs()).max(SUBSAMPLE_ROWS.1);
    shape.rows > (shape.width * for_each_column).max(SUBSAMPLE_FEWEST)
        && shape.rows * shape.entries_per_row < SUBSAMPLE_ENTRIES
        && !problem.datafit.loss.is_kinked()
        && !problem.goal.exact
        && !problem.goal.seeks_separator()
}

pub(crate) fn is_tiny(shape: &Shape, outputs: usize) -> bool {
    shape.rows * shape.width * outputs <= TINY
}

/// The most distinct rows for which merging equal ones would pay, given a way to estimate them.
pub(crate) fn most_distinct_rows(
    problem: &Problem,
    shape: &Shape,
    estimate: impl FnOnce() -> f64,
) -> Option<usize> {
    if problem.methods.admit(Duplicates, false) {
        return Some(shape.rows);
    }
    let is_slow = problem.datafit.loss.is_kinked() || problem.penalty.has_l1();
    let (rows, width) = (shape.rows as f64, (shape.width as f64 / DUPLICATES_WIDTH).max(1.0));
    let effort = width * problem.outputs() as f64 * if is_slow { SLOWER } else { 1.0 };
    let share = (DUPLICATES_SHARE * effort).min(DUPLICATES_MOST);
    let pays = rows * effort >= DUPLICATES_ROWS
        && !is_tiny(shape, problem.outputs())
        && estimate() <= share * rows;
    // The estimate is a low one, so the search allows for more.
    problem
        .methods
        .admit(Duplicates, pays)
        .then_some((rows * (4.0 * share).clamp(0.5, DUPLICATES_MOST)) as usize)
}
