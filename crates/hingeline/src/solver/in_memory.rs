//! Fits and certificates on rows in this process.

use super::prepare::{Prepared, Purpose, Storage};
use super::repeats::Repeats;
use super::train::{Training, constant, needs_spreads};
use super::{Classes, Holder, Solution, Start, Task};
use crate::control::Monitor;
use crate::error::{check_len, check_limit, check_memory};
use crate::matrix::{vector, zeros};
use crate::sweep::{Local, Request, Screened, Sweep};
use crate::{
    Bias, Certificate, Control, Data, Fit, Matrix, Model, Multipliers, Result, Settings, limits,
    threads,
};

pub(crate) fn fit(settings: &Settings, data: &Data, control: Control) -> Result<Fit> {
    let mut monitor = Monitor::new(settings, control);
    control.warm_start.map(|warm| check_model(settings, data, &warm.model)).transpose()?;
    with_rows(settings, data, Purpose::Solve, |training, rows, ids| {
        let warm = control.warm_start.map(|warm| Start {
            theta: training.to_theta(&warm.model),
            slopes: warm
                .multipliers
                .as_ref()
                .and_then(|multipliers| to_slopes(training, rows, ids, multipliers)),
        });
        let mut solve = |rows: &Prepared, warm| training.solve(rows, warm, &mut monitor);
        // A hard margin takes no account of weights.
        let repeats = settings.c_for(1.0).is_finite().then(|| Repeats::find(rows)).flatten();
        let mut solution = match repeats {
            Some(repeats) => repeats.solve(rows, warm, solve)?,
            None => solve(rows, warm)?,
        };
        let multipliers =
            solution.slopes.take().map(|slopes| to_multipliers(training, rows, ids, slopes));
        Ok(Fit { multipliers, ..training.to_fit(solution, monitor)? })
    })
}

/// The objective of any model, and a bound from the loss's own slopes there.
pub(crate) fn certify(settings: &Settings, data: &Data, model: &Model) -> Result<Certificate> {
    let monitor = Monitor::new(settings, Control::default());
    check_model(settings, data, model)?;
    with_rows(settings, data, Purpose::Measure, |training, rows, ids| {
        let (rule, theta) = (training.rule(), training.to_theta(model));
        let task = training.task(&rule);
        let mut screened = Screened::find(rows.rows(), &rule, &theta);
        let rows = if let Some(screened) = &mut screened {
            screened.holder(rows.rows(), &rule, monitor.alarm)
        } else {
            let mut rows = Local::new(rows.rows(), &rule, monitor.alarm);
            rows.ask(Request::Start(theta.as_slice().into()))?;
            rows.terms_are_exact = true;
            // A bad entry shows in its row's terms, unless there are no weights to read it.
            let is_blind = model.weights().iter().all(|&w| w == 0.0);
            if is_blind || !rows.terms().all(|term| term.abs() < 1e20) {
                data.x.check_entries(ids.iter().map(|&id| id as usize), limits::MAGNITUDE)?;
            }
            rows
        };
        let (mut solution, _) = Solution::measure(&mut rows.without_slopes(), &task, theta, "")?;
        if settings.c_for(1.0).is_finite() {
            return Ok(training.certificate(&solution.judged(&task.goal), &monitor));
        }
        solution.penalty = 0.0;
        Ok(Certificate { lower_bound: None, ..training.certificate(&solution, &monitor) })
    })
}

/// Solves one task on rows that were gathered from elsewhere, and are already measured from its origin.
pub(crate) fn solve_copy(
    (x, constant): (Matrix, f64),
    (labels, weights): (&[u32], &[f64]),
    task: &Task,
    start: Start,
    monitor: &mut Monitor,
) -> Result<Solution> {
    let ids: Vec<u32> = (0..x.rows() as u32).collect();
    Storage::choose(x, &ids, false)
        .prepare(constant, (labels, weights), Purpose::Solve)?
        .solve(task, start, monitor)
}

/// Refuses a fit that is past the limits, or that the system has no memory for.
pub(crate) fn check_size(features: usize, scores: usize, rows: usize) -> Result<()> {
    check_limit(
        "weights (features times scores)",
        features.saturating_mul(scores),
        limits::WEIGHTS,
    )?;
    check_memory(8 * scores * (8 * features + 3 * rows + 2 * scores))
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
    job: impl FnOnce(&Training, &Prepared, &[u32]) -> Result<R> + Send,
) -> Result<R> {
    let classes = Classes::new(settings, &Classes::totals(data))?;
    let (x, scores) = (data.x, settings.scores_for(data.classes));
    check_size(x.columns(), scores, data.rows().len())?;
    threads::with_threads_for((x.stored() + x.columns()) * scores, settings.threads, || {
        let (ids, labels, weights) = classes.select(data);
        let storage = match purpose {
            Purpose::Solve => Storage::choose(x, &ids, settings.bias == Bias::Free),
            Purpose::Measure => Storage::for_measuring(x, &ids, settings.bias == Bias::Free),
        };
        let rows = storage.prepare(constant(settings.bias), (&labels, &weights), purpose)?;
        let mut spreads = Vec::new();
        if needs_spreads(settings) {
            let own_weights: Vec<f64> = ids.iter().map(|&id| data.weight(id as usize)).collect();
            spreads = rows.features.x.moments(&rows.ids, &own_weights).spreads();
        }
        let origin = &storage.origin(rows.features.centre());
        let training = Training {
            settings,
            classes: &classes,
            class_count: data.classes,
            features: x.columns(),
            origin,
            spreads: &spreads,
        };
        job(&training, &rows, &ids)
    })?
}

fn to_multipliers(
    training: &Training,
    rows: &Prepared,
    ids: &[u32],
    mut slopes: Vec<f64>,
) -> Multipliers {
    let (rule, mut gradient, mut multipliers) =
        (training.rule(), Vec::new(), Multipliers::default());
    let (k, m) = (rule.coding.outputs(), rule.coding.terms());
    // A slope that is only rounding error would make its row a support vector.
    let noise = 1e-13 * slopes.iter().copied().fold(0.0, f64::max);
    slopes.iter_mut().filter(|slope| **slope < noise).for_each(|slope| *slope = 0.0);
    for (block, slopes) in slopes.chunks_mut(1024 * m).enumerate() {
        let places = block * 1024..block * 1024 + slopes.len() / m;
        rule.to_gradient(rows.rows().slice(places.clone()).block(), slopes, &mut gradient);
        for (gradient, &id) in
            gradient.chunks(k).zip(&ids[places]).filter(|(row, _)| row.iter().any(|&g| g != 0.0))
        {
            multipliers.rows.push(id);
            multipliers.coefficients.extend(gradient.iter().map(|g| 0.0 - g));
        }
    }
    Multipliers { coefficients: training.spread_out(multipliers.coefficients), ..multipliers }
}

/// Slopes with the same α as the multipliers, on the rows that both have. They may be infeasible,
/// as after a change of C or of data; the holder projects them.
fn to_slopes(
    training: &Training,
    rows: &Prepared,
    ids: &[u32],
    multipliers: &Multipliers,
) -> Option<Vec<f64>> {
    let (rule, columns) = (training.rule(), training.classes.columns());
    let (m, scores) = (rule.coding.terms(), training.settings.scores_for(training.class_count));
    if !rule.loss.has_margin() || multipliers.coefficients.len() != multipliers.rows.len() * scores
    {
        return None;
    }
    let (mut slopes, mut gradient) = (zeros(ids.len() * m), vec![0.0; columns.len()]);
    for (id, coefficients) in multipliers.rows.iter().zip(multipliers.coefficients.chunks(scores)) {
        let Ok(i) = ids.binary_search(id) else { continue };
        gradient
            .iter_mut()
            .zip(columns)
            .for_each(|(to, &c)| *to = -coefficients[c] / (rule.c * rows.weights[i]));
        let slopes = &mut slopes[i * m..][..m];
        rule.coding.to_slopes(rows.labels[i], &gradient, slopes);
        rule.coding.positive_factor(rows.labels[i]).inspect(|&(c, factor)| slopes[c] /= factor);
    }
    vector::all_finite(&slopes).then_some(slopes)
}
