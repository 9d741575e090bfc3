//! SGD on rows that arrive a chunk at a time.

use serde::{Deserialize, Serialize};

use super::batch::Batches;
use super::epochs::{RETRIES, Steps};
use super::iterate::{Iterate, Position};
use super::layout::Layout;
use super::opening::{FEW_ROWS, Opening, is_enough};
use super::problem::SgdProblem;
use super::rate::{Rates, rung};
use super::stepper::{MOST_ROWS, State, Stepper};
use super::summed_scale;
use crate::error::{check_len, check_limit, check_setting};
use crate::linalg::Precision;
use crate::problem::Classes;
use crate::threads::with_threads_for;
use crate::{
    Certificate, ClassWeight, Data, Error, Fit, Length, Model, Result, Schedule, Settings, Stop,
    Strength, limits,
};

/// Incremental SGD, for streams and for `partial_fit`. Its memory does not grow with the rows.
///
/// If no rate is given, the rate, the batch size and the columns' scales are chosen on the first
/// chunk. If that is small, the first few hundred rows are kept: each time that their number has
/// doubled, the choice is made again and they are learnt afresh. So the chunks' size hardly matters.
///
/// ```
/// use hingeline::{Data, Matrix, Settings, Strength, Trainer};
///
/// let settings = Settings::builder().strength(Strength::Alpha(1e-3)).build()?;
/// let mut trainer = Trainer::new(&settings, 1, 2, None)?;
/// for (x, label) in [(-3.0, 0), (1.0, 1), (-1.0, 0), (3.0, 1)] {
///     trainer.learn(&Data::new(Matrix::dense(&[x][..], 1, 1)?, &[label], 2)?)?;
/// }
/// assert!(trainer.model()?.weights()[0] > 0.0);
/// # Ok::<(), hingeline::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Trainer {
    settings: Settings,
    classes: usize,
    total_weight: Option<f64>,
    layout: Layout,
    /// `None` once the choices stand.
    beginning: Option<Beginning>,
    state: Option<State>,
    /// The number of rows learnt, and their summed weight.
    seen: (usize, f64),
}

/// What it takes to start a stream again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Beginning {
    /// For the features as they are.
    position: Position,
    /// The rows that a given rate's schedule has behind it.
    rows_before: usize,
    opening: Opening,
}

/// A [`Trainer`] as it was read, from bytes that may have been damaged.
#[derive(Deserialize)]
struct Unchecked {
    settings: Settings,
    classes: usize,
    total_weight: Option<f64>,
    layout: Layout,
    beginning: Option<Beginning>,
    state: Option<State>,
    seen: (usize, f64),
}

impl TryFrom<Unchecked> for Trainer {
    type Error = Error;

    fn try_from(read: Unchecked) -> Result<Self> {
        let Unchecked { settings, classes, total_weight, layout, beginning, state, seen } = read;
        let fresh = Self::new(&settings, layout.features, classes, total_weight)?;
        let parameters = (layout.features + 1) * fresh.layout.trained.len();
        let is_possible = layout.unscaled() == fresh.layout
            && layout.scaling.iter().all(|scaling| scaling.is_possible(layout.features))
            && state.as_ref().map_or(beginning.is_some(), |state| state.is_possible(parameters))
            && beginning.iter().all(|beginning| {
                beginning.position.is_possible(parameters)
                    && beginning.rows_before <= MOST_ROWS
                    && beginning.opening.data(layout.features, classes).is_ok()
            })
            && (seen.0 <= MOST_ROWS && seen.1 >= 0.0 && seen.1.is_finite());
        check_setting(is_possible, "the trainer", "is damaged: its parts do not fit together")?;
        Ok(Self { layout, beginning, state, seen, ..fresh })
    }
}

impl Trainer {
    /// Starts from zero. `total_weight` is N, the weight of the whole stream: a strength given as C
    /// needs it, and λ or α does not.
    pub fn new(
        settings: &Settings,
        features: usize,
        classes: usize,
        total_weight: Option<f64>,
    ) -> Result<Self> {
        check_limit("classes", classes, limits::CLASSES)?;
        let descent = &settings.descent;
        let endless = !matches!(descent.length, Some(Length::Steps(_)));
        for (used, name) in [
            (settings.standardize, "standardizing"),
            (settings.class_weight == ClassWeight::Balanced, "balancing the classes"),
            (descent.early_stopping.is_some_and(|rule| rule.holdout.is_some()), "early stopping"),
            (
                descent.schedule == Some(Schedule::Linear) && endless,
                "a linear schedule over epochs",
            ),
        ] {
            check_setting(
                !used,
                name,
                "needs all the rows at once, so it cannot be done on a stream",
            )?;
        }
        let known =
            total_weight.map_or(!matches!(settings.strength, Strength::C(_)), |total| total > 0.0);
        check_setting(
            known,
            "C",
            "needs the total weight of the rows; on a stream, give lambda instead",
        )?;
        let layout = Layout::new(settings, features, &every_class(settings, classes)?, classes)?;
        let (settings, beginning) = (settings.clone(), Some(Beginning::default()));
        Ok(Self { settings, classes, total_weight, layout, beginning, state: None, seen: (0, 0.0) })
    }

    /// Starts again, from this model.
    pub fn start_from(&mut self, model: &Model) -> Result<()> {
        self.resume_from(model, 0)
    }

    /// Starts again from a model that has seen this many rows. The schedule of a given rate goes on
    /// from there.
    pub fn resume_from(&mut self, model: &Model, rows_seen: usize) -> Result<()> {
        check_limit("rows", rows_seen, MOST_ROWS)?;
        let position = self.layout.unscaled().position(model)?;
        let rows_before = self.settings.descent.learning_rate.map_or(0, |_| rows_seen);
        self.beginning = Some(Beginning { position, rows_before, opening: Opening::default() });
        (self.layout.scaling, self.state, self.seen) = (None, None, (0, 0.0));
        Ok(())
    }

    /// Goes on from this model, such as a mean of several trainers', with the rate where it is.
    pub fn set_model(&mut self, model: &Model) -> Result<()> {
        if let Some(state) = &mut self.state {
            state.move_to(self.layout.position(model)?);
        }
        if let Some(beginning) = &mut self.beginning {
            beginning.position = self.layout.unscaled().position(model)?;
        }
        Ok(())
    }

    /// Takes one epoch over these rows, which need not hold every class. Returns the mean loss of
    /// the rows that it stepped through, each row's taken before its step. After an error, the
    /// trainer is as it was.
    pub fn learn(&mut self, data: &Data<'_>) -> Result<f64> {
        let mut problem = self.problem(data)?;
        if problem.total_weight == 0.0 {
            return Ok(0.0);
        }
        let seen = (self.seen.0 + problem.rows.len(), self.seen.1 + problem.total_weight);
        self.normalise(&mut problem, seen);
        with_threads_for(data.x.stored(), self.settings.threads, || {
            let loss = match (&self.beginning, &self.state) {
                (Some(beginning), _) => self.begin(beginning.clone(), data, &problem, seen)?,
                (None, Some(state)) => {
                    let (state, loss) = self.advance(&problem, state)?;
                    self.state = Some(state);
                    loss
                }
                (None, None) => unreachable!("a beginning is given up only for a state"),
            };
            self.seen = seen;
            Ok(loss)
        })?
    }

    fn normalise(&self, problem: &mut SgdProblem, (rows, weight): (usize, f64)) {
        problem.normalise(&self.settings, self.total_weight.unwrap_or(1.0), weight / rows as f64);
    }

    /// Learns a chunk that comes before the choices stand.
    fn begin(
        &mut self,
        mut beginning: Beginning,
        data: &Data,
        problem: &SgdProblem,
        seen: (usize, f64),
    ) -> Result<f64> {
        let (rows, rows_kept) = (problem.rows.len(), beginning.opening.rows());
        let is_ample = self.settings.descent.learning_rate.is_some()
            || is_enough(rows, rows * problem.features.entries_per_row());
        if !is_ample {
            problem.check_rows(&problem.rows)?;
            beginning.opening.extend(data, &problem.rows);
        }
        let is_final = is_ample || beginning.opening.is_enough();
        let has_doubled = (rows_kept + rows).checked_ilog2() > rows_kept.checked_ilog2();
        let (state, loss) = match &self.state {
            Some(state) if !is_final && !has_doubled => self.advance(problem, state)?,
            _ => {
                let kept = beginning.opening.data(self.layout.features, self.classes)?;
                let sample = if is_ample { data } else { &kept };
                let (layout, first) = self.choose(&beginning, sample, seen)?;
                let mut outcome = (first, 0.0);
                for data in [kept].iter().chain(is_ample.then_some(data)) {
                    if data.rows().len() > 0 {
                        let mut problem = self.task_in(data, layout.clone())?;
                        self.normalise(&mut problem, seen);
                        outcome = self.advance(&problem, &outcome.0)?;
                    }
                }
                self.layout = layout;
                outcome
            }
        };
        (self.state, self.beginning) = (Some(state), (!is_final).then_some(beginning));
        Ok(loss)
    }

    fn problem<'a>(&self, data: &Data<'a>) -> Result<SgdProblem<'a>> {
        self.task_in(data, self.layout.clone())
    }

    fn task_in<'a>(&self, data: &Data<'a>, layout: Layout) -> Result<SgdProblem<'a>> {
        check_len("features", layout.features, data.x.columns())?;
        check_len("classes", self.classes, data.classes)?;
        SgdProblem::new(&self.settings, data, &every_class(&self.settings, self.classes)?, layout)
    }

    fn advance(&self, problem: &SgdProblem, from: &State) -> Result<(State, f64)> {
        let mut retries = if self.settings.descent.learning_rate.is_some() { 0 } else { RETRIES };
        let mut reduction = 1.0;
        loop {
            let mut state = from.clone();
            state.rates.initial /= reduction;
            match epoch(problem, state) {
                Err(Error::Diverged { .. }) if retries > 0 => {
                    (retries, reduction) = (retries - 1, 3.0 * reduction)
                }
                result => return result,
            }
        }
    }

    /// Chooses the columns' scales, the batch size and the rate.
    fn choose(&self, from: &Beginning, data: &Data, seen: (usize, f64)) -> Result<(Layout, State)> {
        let (plain, mut start) = (self.layout.unscaled(), from.position.clone());
        let mut problem = self.task_in(data, plain.clone())?;
        self.normalise(&mut problem, seen);
        if problem.rows.len() >= FEW_ROWS {
            problem.ease(&self.settings, data)?;
            if !start.theta.is_empty() {
                start = problem.layout.position(&plain.model(start.theta)?)?;
            }
        }
        let descent = &self.settings.descent;
        let (sizes, schedule) =
            (Steps::new(&self.settings, &problem).streamed(&problem), descent.schedule_in_force());
        let initial = descent.learning_rate.unwrap_or_else(|| match problem.rows.len() {
            ..FEW_ROWS => problem.safe_rate(),
            // The trials end at a rate of zero, which forgives a higher start than a stream does.
            _ => rung(sizes.find_rate(&problem, &start, schedule) - 1),
        });
        let fall = matches!(descent.length, Some(Length::Steps(_))).then_some((0, sizes.steps));
        let batch_size = descent.batch_size.unwrap_or(sizes.batch_size);
        let mut state =
            State::new(start, Rates { initial, schedule, fall }, batch_size, problem.seed);
        (state.steps, state.rows_seen) = (from.rows_before / batch_size, from.rows_before);
        Ok((problem.layout, state))
    }

    fn theta(&self) -> Vec<f64> {
        let start = self.beginning.as_ref().map(|beginning| &beginning.position.theta[..]);
        self.state.as_ref().map(State::theta).or(start).unwrap_or_default().to_vec()
    }

    /// The model so far.
    pub fn model(&self) -> Result<Model> {
        self.layout.model(self.theta())
    }

    /// The model so far, with its certificate on these rows. If they lack a class, it has no bound.
    pub fn fit(&self, data: &Data<'_>) -> Result<Fit> {
        let (model, problem) =
            (self.model()?, SgdProblem { precision: Precision::Double, ..self.problem(data)? });
        let proof = if Classes::totals(data).contains(&0.0) {
            self.objective_alone(&problem)?
        } else {
            self.settings.certify(data, &model)?
        };

        let steps = self.state.as_ref().map_or(0, |state| state.steps);
        let certificate =
            proof.after_run("incremental SGD".to_owned(), Stop::StepLimit, steps, 0.0);
        Ok(Fit { model, certificate, history: Vec::new(), multipliers: None })
    }

    fn objective_alone(&self, problem: &SgdProblem) -> Result<Certificate> {
        if problem.total_weight == 0.0 {
            return Err(Error::TooFewClasses { found: 0 });
        }
        let mut at = Iterate::new(problem, &Position { theta: self.theta(), velocity: Vec::new() });
        let scale = summed_scale(&self.settings, problem);
        let loss = scale * Batches::new(problem, 0.0, 0).loss(&problem.rows, &mut at).loss
            / problem.rows.len() as f64;
        let penalty = scale * at.penalty();
        Ok(Certificate::unproved(loss, penalty, self.settings.c_for(problem.total_weight)))
    }
}

/// Any class may turn up in a later chunk.
fn every_class(settings: &Settings, count: usize) -> Result<Classes> {
    Classes::new(settings, &vec![1.0; count])
}

fn epoch(problem: &SgdProblem, state: State) -> Result<(State, f64)> {
    let (mut order, mut stepper) = (problem.rows.clone(), Stepper::new(problem, state));
    stepper.shuffle(&mut order);
    let seen = stepper.walk(&order)?;
    Ok((stepper.finish()?, seen.mean()))
}
