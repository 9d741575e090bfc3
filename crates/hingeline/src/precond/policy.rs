//! When to build Gram matrices, and which.
//!
//! It is the datafit for renting or buying: go on with what is at hand until that has cost about as
//! much as something better would. So well-conditioned data never pay for a Hessian, and
//! ill-conditioned data lose at most a constant factor before they get one.

use super::Point;
use super::category_schur::CategorySchur;
use crate::backend::{Form, Sampling};
use crate::linalg::{Precision, dense_gram_work};

/// Rows drawn for a Gram matrix, for each of its columns.
const DRAWS_PER_COLUMN: f64 = 2.0;

pub(crate) struct Recipe {
    level: Level,
    pub form: Form,
    /// If set, the blocks are of low rank, from this many rows each.
    pub rank: Option<usize>,
    pub sampling: Sampling,
    pub work: f64,
}

/// The kinds of recipe, from the least faithful to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Diagonal,
    Shared,
    LowRank,
    Blocks,
    Whole,
}

impl Level {
    fn of(form: Form) -> Self {
        match form {
            Form::Diagonal => Self::Diagonal,
            Form::Shared => Self::Shared,
            Form::Blocks { .. } => Self::Blocks,
            Form::Pairs | Form::Stars => Self::Whole,
        }
    }
}

#[derive(Default)]
pub(crate) struct Policy {
    /// The level of the current recipe, once there is one.
    level: Option<Level>,
    /// Work done since the last build, and since the form last changed.
    since_build: f64,
    since_change: f64,
    waste: f64,
    /// The work that was last noted.
    last_solve: f64,
    /// All the work so far.
    pub spent: f64,
    /// Builds in the current form.
    builds: u32,
    /// The form that was last built, if it was from all its rows.
    whole: Option<Form>,
    seed: u64,
}

impl Policy {
    pub fn new(seed: u64) -> Self {
        Self { seed: seed >> 1, ..Self::default() }
    }

    /// Notes work done, of which `waste` is known to be due to a stale matrix.
    pub fn spend(&mut self, work: f64, waste: f64) {
        self.last_solve = work;
        self.waste += waste;
        self.spent += work;
        self.since_build += work;
        self.since_change += work;
    }

    /// What to build now, if anything.
    pub fn next(&mut self, point: &Point) -> Option<Recipe> {
        let step = point.shape.step_work(point.problem.outputs());
        let low_rank = self.low_rank(point);
        // Under a margin, blocks of low rank are the blocks themselves, in a cheaper form.
        let is_same = low_rank.is_some() && point.problem.datafit.loss.has_margin();
        if is_same && self.level == Some(Level::Blocks) {
            self.level = Some(Level::LowRank);
        }
        let forms = forms(point)
            .into_iter()
            .filter(|form| !(is_same && matches!(form, Form::Blocks { .. })));
        let recipes = forms.map(|form| self.recipe(point, form)).chain(low_rank);
        let piecewise = point.problem.datafit.loss.has_margin();
        // Each round of smoothing starts afresh, so its trend says little.
        let ahead = match piecewise {
            true if point.smoothed => f64::INFINITY,
            true => 4.0 * point.steps_left.max(1.0) * self.last_solve,
            false => point.steps_left * step,
        };
        // A matrix that costs under this many steps is built at every one.
        let cheap = |recipe: &Recipe| match piecewise {
            true if self.whole == Some(recipe.form) => 3.5,
            true => 1.0,
            false => 0.3,
        };
        let affordable = |recipe: &Recipe| match self.level {
            None => match recipe.level {
                Level::Diagonal => true,
                Level::Shared => recipe.work <= 12.0 * step,
                Level::Blocks if point.shape.category.is_some() => recipe.work <= 6.0 * step,
                _ => recipe.work <= 1.5 * step,
            },
            Some(current) if recipe.level > current => {
                recipe.work <= (2.0 * self.since_change).min(0.7 * ahead)
            }
            Some(current) if recipe.level < current => false,
            Some(_) if recipe.work <= step * cheap(recipe) => true,
            Some(_) if piecewise => recipe.work <= 2.0 * self.waste + 0.3 * self.since_build,
            Some(_) => {
                recipe.work <= (1.3 * self.since_build / f64::from(self.builds)).min(0.4 * ahead)
            }
        };
        let recipe = recipes.filter(affordable).max_by_key(|recipe| recipe.level)?;
        let level = recipe.level;
        if self.level != Some(level) {
            (self.level, self.since_change, self.builds) = (Some(level), 0.0, 0);
        }
        (self.since_build, self.waste, self.builds) = (0.0, 0.0, self.builds + 1);
        self.seed += 1 << 20;
        self.spent += recipe.work;
        self.whole = (recipe.sampling.share == 1.0 && recipe.rank.is_none()).then_some(recipe.form);
        Some(recipe)
    }

    /// Blocks of low rank, if a few rows for each score hold most of its curvature.
    fn low_rank(&self, point: &Point) -> Option<Recipe> {
        let (shape, k) = (&point.shape, point.problem.outputs());
        let has_margin = point.problem.datafit.loss.has_margin();
        let fits =
            (shape.budget / (k * if point.needs_f64 || has_margin { 12 } else { 6 })).isqrt();
        let most = (2 * shape.width / 5).min(fits);
        let (rank, suffices) = if has_margin {
            // A joint term bends its own score and the row's.
            let curved =
                point.curved * (1 + usize::from(point.problem.datafit.coding.is_joint())) / k;
            ((2 * curved).max(16), curved <= most && !point.problem.goal.exact)
        } else {
            // So does each slope, and a row holds at most a quarter.
            let (rank, fewest) = (
                most.min(2 * shape.rows / k),
                8.0 * point.mass / (k as f64 * point.unit_curvature),
            );
            (rank, shape.rows <= 2 * rank * k && fewest <= rank as f64)
        };
        let suits =
            k > 1 && !shape.sparse && !shape.is_remote() && rank.min(most) >= 16 && suffices;
        let rank = rank.min(fits);
        let work = k * (rank * shape.width * (rank + 100) + 600 * shape.rows)
            + 50 * shape.rows * shape.width;
        let recipe = self.recipe(point, Form::Diagonal);
        suits.then_some(Recipe {
            level: Level::LowRank,
            form: Form::Blocks { first: 0, count: k },
            rank: Some(rank),
            work: work as f64 + shape.latency,
            ..recipe
        })
    }

    pub fn recipe(&self, point: &Point, form: Form) -> Recipe {
        let (shape, datafit) = (&point.shape, point.problem.datafit);
        if let (Form::Blocks { count, .. }, Some(category)) = (form, shape.category) {
            let own = CategorySchur::work(shape, category, point.curved / datafit.coding.terms());
            let work = count as f64 * (own + 200.0 * shape.rows as f64) + shape.latency;
            let sampling = Sampling { share: 1.0, precision: Precision::Double, seed: self.seed };
            return Recipe { level: Level::Blocks, form, rank: None, sampling, work };
        }
        let (k, width) = (point.problem.outputs() as f64, shape.width as f64);
        let (terms, rows) = (point.curved as f64, point.curved.clamp(1, shape.rows) as f64);
        let (step, count) =
            (shape.step_work(point.problem.outputs()), form.count(point.problem.outputs()) as f64);
        // Rows in all the matrices, the scores that they must describe, and the work of factoring.
        let cube = width.powi(3) / 3.0 + 150.0 * width * width;
        let (members, scores, factoring) = match form {
            Form::Diagonal | Form::Shared => (rows, 1.0, cube),
            Form::Blocks { .. } => {
                (terms + if datafit.coding.is_joint() { rows } else { 0.0 }, k, k * cube)
            }
            Form::Pairs if datafit.couples() => {
                (terms * (terms / rows + 1.0) / 2.0, 2.0 * k, k.powi(3) * cube)
            }
            Form::Pairs | Form::Stars => (terms, 2.0 * k, k.powi(3) * cube),
        };
        let per_row = shape.gram_row_work();
        // Later matrices serve for longer, so they repay more rows.
        let is_first_blocks =
            matches!(form, Form::Blocks { .. }) && self.level < Some(Level::Blocks);
        let growth = if point.smoothed || is_first_blocks { 2 } else { 1 + self.builds.min(4) };
        let extra = if point.problem.penalty.has_l1() { 2 } else { 0 };
        let least = DRAWS_PER_COLUMN * f64::from(growth + extra) * width * scores;
        let spare = 0.5 * step / per_row;
        let wanted = least.max(match scores == 1.0 {
            _ if datafit.loss.has_margin() => spare,
            true => spare.min(200.0 * least + 1e4),
            false => spare.min(8.0 * least),
        });
        // Short rows cost little beside the factoring, and a sample would miss rare columns.
        let wanted = if shape.sparse && form != Form::Diagonal {
            wanted.max(factoring / per_row)
        } else {
            wanted
        };
        let slack = if datafit.loss.has_margin() || shape.sparse { 3.0 } else { 1.5 };
        let updated = self.whole == Some(form) && form.is_updated(datafit, shape);
        let whole = updated
            || members <= slack * wanted
            || point.problem.goal.exact
            || form == Form::Diagonal;
        let arithmetic = if whole { members } else { wanted } * per_row + factoring;
        // Short rows are scattered in f64 in any case.
        let is_scattered = shape.gram_work_per_row < dense_gram_work(shape.width);
        let in_either = if is_scattered { arithmetic - factoring } else { 0.0 };
        let double = point.needs_f64 || arithmetic - in_either <= 0.3 * step;
        let arithmetic = if updated { 0.15 * members * per_row + factoring } else { arithmetic };
        let work = match form {
            // Sparse rows also get a block for their heaviest columns.
            Form::Diagonal => {
                rows * shape.entries_per_row as f64 * if shape.sparse { 1200.0 } else { 100.0 }
            }
            _ => {
                arithmetic * if double && !is_scattered { 2.0 } else { 1.0 }
                    + 200.0 * members
                    + 2e4 * count
            }
        };
        let numbers = if form == Form::Diagonal { width } else { count * width * width };
        // Any matrix begins with a look at every term.
        let work = work + 200.0 * shape.rows as f64 * k + shape.latency + shape.traffic * numbers;
        let share = if whole { 1.0 } else { wanted / count / shape.rows as f64 };
        let precision = if double { Precision::Double } else { Precision::Single };
        Recipe {
            level: Level::of(form),
            form,
            rank: None,
            sampling: Sampling { share, precision, seed: self.seed },
            work,
        }
    }
}

/// The forms that fit in memory, from the cheapest to the most faithful.
pub(crate) fn forms(point: &Point) -> Vec<Form> {
    let (k, square) = (point.problem.outputs(), (point.shape.width as f64).powi(2));
    let (building, number) = if point.needs_f64 { (8.0, 8.0) } else { (12.0, 4.0) };
    // A matrix is built in f64, perhaps by way of f32, and then factored.
    let fits = |built: usize, kept: usize| {
        square * (building * built as f64 + number * kept as f64) <= point.shape.budget as f64
    };
    let mut forms = vec![Form::Diagonal];
    forms.extend(fits(1, 1).then_some(Form::Shared));
    let has_blocks = match point.shape.category {
        Some((start, end)) => {
            32 * k * point.shape.width * (point.shape.width - (end - start)) <= point.shape.budget
        }
        None => k > 1 && fits(2, k),
    };
    forms.extend(has_blocks.then_some(Form::Blocks { first: 0, count: k }));
    forms.extend(
        (point.problem.datafit.coding.is_joint() && fits(k * k / 2, k * k)).then_some(Form::Pairs),
    );
    forms
}
