//! SGD on rows that arrive a chunk at a time.

use serde::{Deserialize, Serialize};

use super::batch::Batches;
use super::epochs::{Plan, RETRIES};
use super::iterate::{Iterate, Position};
use super::layout::Layout;
use super::rate::{Rates, rung};
use super::summed_scale;
use super::task::Task;
use super::walker::{State, Walker};
use crate::error::{check_len, check_limit, check_setting};
use crate::matrix::Precision;
use crate::solver::Classes;
use crate::threads::with_threads_for;
use crate::{
    Certificate, ClassWeight, Data, Error, Fit, Length, Model, Result, Schedule, Settings, Stop,
    Strength, limits,
};

/// A first chunk with fewer rows than this is too small to choose a rate by trials.
const FEW_ROWS: usize = 32;

/// Incremental SGD, for streams and for `partial_fit`. Its memory does not grow with the rows.
///
/// The batch size is chosen on the first chunk. If no rate is given, so are the rate and the
/// columns' scales.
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
pub struct Trainer {
    settings: Settings,
    classes: usize,
    total_weight: Option<f64>,
    layout: Layout,
    start: Position,
    state: Option<State>,
    weight_seen: f64,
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
        let settings = settings.clone();
        Ok(Self {
            settings,
            classes,
            total_weight,
            layout,
            start: Position::default(),
            state: None,
            weight_seen: 0.0,
        })
    }

    /// Starts again, from this model.
    pub fn start_from(&mut self, model: &Model) -> Result<()> {
        (self.start, self.state, self.weight_seen) = (self.layout.position(model)?, None, 0.0);
        Ok(())
    }

    /// Takes one epoch over these rows, which need not hold every class. Returns their mean loss,
    /// each row's taken before its step. After an error, the trainer is as it was.
    pub fn learn(&mut self, data: &Data<'_>) -> Result<f64> {
        let mut task = self.task(data)?;
        if task.total_weight == 0.0 {
            return Ok(0.0);
        }
        let weight_seen = self.weight_seen + task.total_weight;
        let mean_weight = weight_seen / (self.rows_seen() + task.rows.len()) as f64;
        task.normalise(&self.settings, self.total_weight.unwrap_or(1.0), mean_weight);
        let (state, loss) = with_threads_for(data.x.stored(), self.settings.threads, || {
            let first =
                self.state.is_none().then(|| self.first_state(&mut task, data)).transpose()?;
            self.advance(
                &task,
                self.state.as_ref().or(first.as_ref()).expect("one of the two is set"),
            )
        })??;
        (self.layout, self.start) = (task.layout, Position::default());
        (self.state, self.weight_seen) = (Some(state), weight_seen);
        Ok(loss)
    }

    fn task<'a>(&self, data: &Data<'a>) -> Result<Task<'a>> {
        check_len("features", self.layout.features, data.x.columns())?;
        check_len("classes", self.classes, data.classes)?;
        Task::new(
            &self.settings,
            data,
            &every_class(&self.settings, self.classes)?,
            self.layout.clone(),
        )
    }

    fn advance(&self, task: &Task, from: &State) -> Result<(State, f64)> {
        let mut retries = if self.settings.descent.learning_rate.is_some() { 0 } else { RETRIES };
        let mut reduction = 1.0;
        loop {
            let mut state = from.clone();
            state.rates.initial /= reduction;
            match epoch(task, state) {
                Err(Error::Diverged { .. }) if retries > 0 => {
                    (retries, reduction) = (retries - 1, 3.0 * reduction)
                }
                result => return result,
            }
        }
    }

    /// Chooses the columns' scales, the batch size and the rate.
    fn first_state(&self, task: &mut Task, data: &Data) -> Result<State> {
        let mut start = self.start.clone();
        if task.rows.len() >= FEW_ROWS {
            task.ease(&self.settings, data)?;
            if !start.theta.is_empty() {
                start = task.layout.position(&self.model()?)?;
            }
        }
        let descent = &self.settings.descent;
        let (plan, schedule) =
            (Plan::new(&self.settings, task).streamed(task), descent.schedule_in_force());
        let initial = descent.learning_rate.unwrap_or_else(|| match task.rows.len() {
            ..FEW_ROWS => task.safe_rate(),
            // The trials end at a rate of zero, which forgives a higher start than a stream does.
            _ => rung(plan.find_rate(task, &start, schedule) - 1),
        });
        let fall = matches!(descent.length, Some(Length::Steps(_))).then_some((0, plan.steps));
        let batch_size = descent.batch_size.unwrap_or(plan.batch_size);
        Ok(State::new(start, Rates { initial, schedule, fall }, batch_size, task.seed))
    }

    fn rows_seen(&self) -> usize {
        self.state.as_ref().map_or(0, |state| state.rows_seen)
    }

    fn theta(&self) -> Vec<f64> {
        self.state.as_ref().map_or(&self.start.theta[..], State::theta).to_vec()
    }

    /// The model so far.
    pub fn model(&self) -> Result<Model> {
        self.layout.model(self.theta())
    }

    /// The model so far, with its certificate on these rows. If they lack a class, it has no bound.
    pub fn fit(&self, data: &Data<'_>) -> Result<Fit> {
        let (model, task) =
            (self.model()?, Task { precision: Precision::Double, ..self.task(data)? });
        let proof = if Classes::totals(data).contains(&0.0) {
            self.objective_alone(&task)?
        } else {
            self.settings.certify(data, &model)?
        };
        let stop = if proof.stop == Stop::Certified { proof.stop } else { Stop::StepLimit };
        let steps = self.state.as_ref().map_or(0, |state| state.steps);
        let certificate =
            Certificate { stop, solver: "incremental SGD".to_owned(), steps, ..proof };
        Ok(Fit { model, certificate, history: Vec::new(), multipliers: None })
    }

    fn objective_alone(&self, task: &Task) -> Result<Certificate> {
        if task.total_weight == 0.0 {
            return Err(Error::TooFewClasses { found: 0 });
        }
        let mut at = Iterate::new(task, &Position { theta: self.theta(), velocity: Vec::new() });
        let scale = summed_scale(&self.settings, task);
        let loss = scale * Batches::new(task, 0.0, 0).loss(&task.rows, &mut at).loss
            / task.rows.len() as f64;
        let penalty = scale * at.penalty();
        let c = Some(self.settings.c_for(task.total_weight)).filter(|c| c.is_finite());
        let (stop, solver) = (Stop::StepLimit, String::new());
        Ok(Certificate {
            objective: loss + penalty,
            lower_bound: None,
            loss,
            penalty,
            c,
            stop,
            solver,
            steps: 0,
            seconds: 0.0,
        })
    }
}

/// Any class may turn up in a later chunk.
fn every_class(settings: &Settings, count: usize) -> Result<Classes> {
    Classes::new(settings, &vec![1.0; count])
}

fn epoch(task: &Task, state: State) -> Result<(State, f64)> {
    let (mut order, mut walker) = (task.rows.clone(), Walker::new(task, state));
    walker.shuffle(&mut order);
    let seen = walker.walk(&order)?;
    Ok((walker.finish()?, seen.mean()))
}
