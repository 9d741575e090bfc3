//! Fits and certificates on rows in this process.

use super::{Solvable, Training, constant, needs_scales};
use crate::backend::{Backend, Dataset, Local, Purpose, Request, Screened, Storage};
use crate::certificate::{Exit, Proof, Solved};
use crate::control::Monitor;
use crate::error::{check_len, check_setting, check_size};
use crate::linalg::{vector, zeros};
use crate::plan::{self, Machine};
use crate::problem::{Classes, Problem, Start, Targets};
use crate::reduce::duplicates::{Duplicates, estimate_distinct};
use crate::{
    Bias, Certificate, Control, Data, Fit, Matrix, Method, Model, Multipliers, Result, Settings,
    Stop, limits, threads,
};

pub(crate) fn fit(settings: &Settings, data: &Data, control: Control) -> Result<Fit> {
    let mut monitor = Monitor::new(settings, control);
    control.warm_start.map(|warm| check_model(settings, data, &warm.model)).transpose()?;
    with_rows(settings, data, Purpose::Solve, |training, rows, ids| {
        let warm = control.warm_start.map(|warm| {
            let duals =
                warm.multipliers.as_ref().and_then(|given| to_duals(training, rows, ids, given));
            Start { duals, ..Start::at(training.to_theta(&warm.model)) }
        });
        // A hard margin takes no account of weights, which are all that merging would keep.
        let most =
            plan::most_distinct_rows(&training.problem(&training.datafit()), &rows.shape, || {
                estimate_distinct(rows)
            })
            .filter(|_| training.c().is_finite());
        let verdict = match most.and_then(|most| Duplicates::find(rows, most)) {
            Some(duplicates) => {
                monitor.charge(Method::Duplicates, rows.shape.step_work(1));
                duplicates
                    .solve(rows, warm, |rows, warm| training.solve(rows, warm, &mut monitor))?
            }
            None => training.solve(rows, warm, &mut monitor)?,
        };
        let (fit, duals) = training.to_fit(verdict, monitor)?;
        Ok(Fit {
            multipliers: duals.map(|duals| to_multipliers(training, rows, ids, duals)),
            ..fit
        })
    })
}

/// The objective of any model, and a bound from the loss's own derivatives there.
pub(crate) fn certify(settings: &Settings, data: &Data, model: &Model) -> Result<Certificate> {
    let monitor = Monitor::new(settings, Control::default());
    check_model(settings, data, model)?;
    with_rows(settings, data, Purpose::Measure, |training, rows, ids| {
        check_is_candidate(training, model)?;
        let (datafit, theta) = (training.datafit(), training.to_theta(model));
        let mut problem = training.problem(&datafit);
        let mut screened = Screened::find(rows.rows(), &datafit, &theta);
        let local = if let Some(screened) = &mut screened {
            screened.backend(rows.rows(), &datafit, monitor.alarm)
        } else {
            let mut local = Local::new(rows.rows(), &datafit, monitor.alarm);
            local.ask(Request::Start(theta.as_slice().into()))?;
            local.terms_are_exact = true;
            // A bad entry shows in its row's terms, unless there are no weights to read it.
            let is_blind = model.weights().iter().all(|&w| w == 0.0);
            if is_blind || !local.terms().all(|term| term.abs() < 1e20) {
                data.x.check_entries(ids.iter().map(|&id| id as usize), limits::MAGNITUDE)?;
            }
            local
        };
        let (proof, _) = Proof::measure(&mut local.without_duals(), &problem, theta)?;
        let exit = Exit::Stopped(Stop::StepLimit);
        let verdict = if training.c().is_infinite() {
            proof.without_penalty(1.0, Stop::StepLimit)
        } else if proof.meets(&problem.goal) {
            // Only a model that passes the first test repays the second, and the check on rounding.
            problem.goal.baseline = training.bias_alone(&problem, &monitor)?.proof.objective();
            proof.judge(exit, (rows, training.origin), &problem)?
        } else {
            proof.verdict(exit, &problem.goal, 0.0)?
        };
        Ok(verdict.publish(training.c(), &monitor).0)
    })
}

/// Refuses a model that a fit with these settings could not return, which θ could not stand for.
fn check_is_candidate(training: &Training, model: &Model) -> Result<()> {
    let columns = training.classes.columns();
    let is_alike = |c: usize| model.is_absent(c) != columns.binary_search(&c).is_ok();
    let reason = "must have scores for just those classes that have weight in these rows";
    check_setting((0..model.score_count()).all(is_alike), "the given model", reason)?;
    let may_have_bias = training.settings.bias != Bias::None;
    let valid = may_have_bias || columns.iter().all(|&c| model.bias()[c] == 0.0);
    check_setting(valid, "the given model", "has a bias, but the settings leave it out")
}

/// Solves one problem on rows that were gathered from elsewhere, and are already measured from its
/// origin.
pub(crate) fn solve_copy(
    (x, constant): (Matrix, f64),
    targets: Targets,
    problem: &Problem,
    start: Start,
    monitor: &mut Monitor,
) -> Result<Solved> {
    let ids: Vec<u32> = (0..x.rows() as u32).collect();
    let storage = Storage::choose(x, &ids, false);
    storage.prepare(constant, targets, Purpose::Solve)?.solve(
        problem,
        start,
        Machine::current(),
        monitor,
    )
}

fn check_model(settings: &Settings, data: &Data, model: &Model) -> Result<()> {
    check_len("features in the given model", data.x.columns(), model.features())?;
    check_len("scores in the given model", settings.scores_for(data.classes), model.score_count())
}

/// Prepares the rows and runs `job` among the threads. It also gets the rows' own numbers.
fn with_rows<R: Send>(
    settings: &Settings,
    data: &Data,
    purpose: Purpose,
    job: impl FnOnce(&Training, &Dataset, &[u32]) -> Result<R> + Send,
) -> Result<R> {
    let classes = Classes::new(settings, &Classes::totals(data))?;
    let (x, scores) = (data.x, settings.scores_for(data.classes));
    check_size(x.columns(), scores, data.rows().len())?;
    threads::with_threads_for((x.stored() + x.columns()) * scores, settings.threads, || {
        let (ids, targets) = classes.select(data);
        let storage = match purpose {
            Purpose::Solve => Storage::choose(x, &ids, settings.bias == Bias::Free),
            Purpose::Measure => Storage::for_measuring(x, &ids, settings.bias == Bias::Free),
        };
        let rows = storage.prepare(constant(settings.bias), targets.view(), purpose)?;
        let mut scales = Vec::new();
        if needs_scales(settings) {
            let own_weights: Vec<f64> = ids.iter().map(|&id| data.weight(id as usize)).collect();
            scales = rows.features.x.moments(&rows.ids, &own_weights).scales();
        }
        let is_moved = settings.bias == Bias::Free;
        let origin = &if is_moved { storage.origin(rows.features.centre()) } else { Vec::new() };
        let training = Training {
            settings,
            classes: &classes,
            class_count: data.classes,
            features: x.columns(),
            origin,
            scales: &scales,
        };
        job(&training, &rows, &ids)
    })?
}

fn to_multipliers(
    training: &Training,
    rows: &Dataset,
    ids: &[u32],
    mut duals: Vec<f64>,
) -> Multipliers {
    let (datafit, mut gradient, mut multipliers) =
        (training.datafit(), Vec::new(), Multipliers::default());
    let (k, m) = (datafit.coding.outputs(), datafit.coding.terms());
    // A slope that is only rounding error would make its row a support vector.
    let noise = 1e-13 * duals.iter().copied().fold(0.0, f64::max);
    duals.iter_mut().filter(|slope| **slope < noise).for_each(|slope| *slope = 0.0);
    for (block, duals) in duals.chunks_mut(1024 * m).enumerate() {
        let places = block * 1024..block * 1024 + duals.len() / m;
        datafit.to_gradient(rows.targets.slice(places.clone()), duals, &mut gradient);
        for (gradient, &id) in
            gradient.chunks(k).zip(&ids[places]).filter(|(row, _)| row.iter().any(|&g| g != 0.0))
        {
            multipliers.rows.push(id);
            multipliers.coefficients.extend(gradient.iter().map(|g| 0.0 - g));
        }
    }
    Multipliers { coefficients: training.spread_out(multipliers.coefficients), ..multipliers }
}

/// Dual variables with the same α as the multipliers, on the rows that both have. They may be infeasible,
/// as after a change of C or of data; the backend projects them.
fn to_duals(
    training: &Training,
    rows: &Dataset,
    ids: &[u32],
    multipliers: &Multipliers,
) -> Option<Vec<f64>> {
    let (datafit, columns) = (training.datafit(), training.classes.columns());
    let (m, scores) = (datafit.coding.terms(), training.settings.scores_for(training.class_count));
    if !datafit.loss.has_margin()
        || multipliers.coefficients.len() != multipliers.rows.len() * scores
    {
        return None;
    }
    let (mut duals, mut gradient) = (zeros(ids.len() * m), vec![0.0; columns.len()]);
    for (id, coefficients) in multipliers.rows.iter().zip(multipliers.coefficients.chunks(scores)) {
        let Ok(i) = ids.binary_search(id) else { continue };
        gradient
            .iter_mut()
            .zip(columns)
            .for_each(|(to, &c)| *to = -coefficients[c] / (datafit.c * rows.targets.weights[i]));
        let duals = &mut duals[i * m..][..m];
        datafit.coding.to_duals(rows.targets.labels[i], &gradient, duals);
        datafit
            .coding
            .positive_factor(rows.targets.labels[i])
            .inspect(|&(c, factor)| duals[c] /= factor);
    }
    vector::all_finite(&duals).then_some(duals)
}
