//! Line charts: the path over C, and the course of training.

use anyhow::Result;
use hingeline::{Optimizer, PathPoint, Progress};
use hingeline_io::SavedModel;
use maud::{Markup, html};
use plotters::prelude::{Color, Polygon, RGBColor, Ranged};

use super::card;
use super::chart::{self, Axis, BLUE, GREY, INK, ORANGE, Plot, Point, TEAL, key, stroke};
use crate::console::significant;
use crate::describe::{self, count, figure};

const SIZE: (u32, u32) = (500, 300);
/// The most points on a curve.
const POINTS: usize = 400;
/// A gap below this is rounding, and zero has no place on a logarithmic axis.
const SMALLEST_GAP: f64 = 1e-16;

fn curve(plot: &mut Plot<'_, '_>, points: &[Point], colour: RGBColor) -> Result<()> {
    chart::line(plot, points, stroke(colour, 2.0))?;
    let marked = if points.len() <= 40 { points } else { &[] };
    chart::circles(plot, marked.iter().copied(), 3.0, colour.filled())
}

fn heights(points: &[Point]) -> impl Iterator<Item = f64> {
    points.iter().map(|point| point.1)
}

/// Logarithmic if the values are positive and span more than a factor of twenty.
fn fitting_axis(title: &str, points: &[Point]) -> Axis {
    let range = chart::extent(heights(points));
    if range.start > 0.0 && range.end > 20.0 * range.start {
        Axis::logarithmic(title, heights(points))
    } else {
        Axis::around(title, heights(points))
    }
}

pub fn tuning(saved: &SavedModel) -> Result<Markup> {
    let Some(path) = saved.tuning.as_ref().filter(|path| !path.points.is_empty()) else {
        return Ok(html! {});
    };
    let best = path.best();
    let mut points: Vec<&PathPoint> =
        path.points.iter().filter(|point| point.l1_ratio == best.l1_ratio).collect();
    points.sort_by(|a, b| a.c.total_cmp(&b.c));
    let series = |value: fn(&PathPoint) -> Option<f64>| -> Vec<Point> {
        points.iter().filter_map(|point| Some((point.c, value(point)?))).collect()
    };
    let training = series(|point| Some(point.training));
    let mut band = series(|point| Some(point.validation - point.deviation));
    band.extend(series(|point| Some(point.validation + point.deviation)).iter().rev());
    let widths = series(|point| point.margin_width);

    let x = Axis::logarithmic("C", points.iter().map(|point| point.c));
    let chosen = |plot: &mut Plot<'_, '_>, y: &Axis| {
        chart::dashed(plot, &[(best.c, y.range().start), (best.c, y.range().end)], stroke(INK, 1.0))
    };
    let y = Axis::around(path.metric.to_string(), heights(&training).chain(heights(&band)));
    let scores = chart::chart(SIZE, &x, &y, |plot| {
        plot.draw_series([Polygon::new(&band[..], BLUE.mix(0.13))])?;
        chosen(plot, &y)?;
        curve(plot, &training, ORANGE)?;
        curve(plot, &series(|point| Some(point.validation)), BLUE)
    })?;
    let y = fitting_axis("margin width", &widths);
    let margins = chart::chart(SIZE, &x, &y, |plot| {
        chosen(plot, &y)?;
        curve(plot, &widths, TEAL)
    })?;
    let lead = html! {
        "A larger C fits the training rows more closely, with a narrower margin. Cross-validation on " (best.folds.len())
        " folds chose C = " (figure(best.c))
        @if points.len() < path.points.len() { " and an L1 ratio of " (figure(best.l1_ratio)) } "."
    };
    let body = html! {
        div.pair {
            figure {
                div.legend { (key("solid", ORANGE, "training")) (key("solid", BLUE, "validation, ± one deviation")) }
                (scores)
            }
            figure { div.legend { (key("solid", TEAL, "margin width")) (key("dashed", INK, "chosen C")) } (margins) }
        }
    };
    Ok(card("Choosing C", lead, &body))
}

pub fn training(saved: &SavedModel) -> Result<Markup> {
    let Some(certificate) = saved.certificate() else { return Ok(html! {}) };
    let history = &saved.fit.history;
    let (unit, per_second) =
        if certificate.seconds < 1.0 { ("milliseconds", 1e3) } else { ("seconds", 1.0) };
    let series = |value: fn(&Progress) -> f64, last: Option<f64>| -> Vec<Point> {
        let steps = history
            .iter()
            .step_by(history.len() / POINTS + 1)
            .map(|step| (step.seconds, value(step)));
        let all = steps.chain(last.map(|value| (certificate.seconds, value)));
        all.map(|(seconds, value)| (seconds * per_second, value)).collect()
    };
    let exact = saved.settings.optimizer == Optimizer::Exact;
    let name = if saved.settings.optimizer == Optimizer::Sgd {
        "objective, estimated on the batches"
    } else {
        "objective"
    };
    let objectives = series(|step| step.objective, Some(certificate.objective));
    let x = Axis::around(unit, objectives.iter().map(|point| point.0));
    let size = if exact { SIZE } else { (2 * SIZE.0, SIZE.1) };
    let objective = chart::chart(size, &x, &fitting_axis("objective", &objectives), |plot| {
        curve(plot, &objectives, BLUE)
    })?;
    let objective = html! { figure { div.legend { (key("solid", BLUE, name)) } (objective) } };

    let lead = html! {
        "The fit took " (count(certificate.steps)) " " (describe::step_name(&saved.settings)) " of " (certificate.solver)
        ", and stopped because " (certificate.stop) "."
        @if let Some(bound) = certificate.lower_bound {
            " Its objective is " (significant(certificate.objective, 7))
            ", and no model can do better than " (significant(bound, 7)) "."
        }
    };
    if !exact {
        return Ok(card("Training", lead, &objective));
    }
    let mut gaps = series(|step| step.gap, certificate.gap());
    gaps.iter_mut().for_each(|point| point.1 = point.1.max(SMALLEST_GAP));
    let tol = saved.settings.tol.max(SMALLEST_GAP);
    let gap = chart::chart(
        SIZE,
        &x,
        &Axis::logarithmic("relative gap", heights(&gaps).chain([tol, 1.0])),
        |plot| {
            chart::dashed(
                plot,
                &[(x.range().start, tol), (x.range().end, tol)],
                stroke(GREY, 1.0),
            )?;
            curve(plot, &gaps, TEAL)
        },
    )?;
    let gap = html! { figure { div.legend { (key("solid", TEAL, "gap to the optimum")) (key("dashed", GREY, "tolerance")) } (gap) } };
    Ok(card("Training", lead, &html! { div.pair { (objective) (gap) } }))
}
