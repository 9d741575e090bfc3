//! The histogram of the rows' margins, under the curve of the loss.

use anyhow::Result;
use hingeline::{Multiclass, Settings, row_losses};
use maud::{Markup, html};
use plotters::prelude::{Color, Rectangle};

use super::chart::{self, AMBER, Axis, GREY, INK, Point, ROSE, TEAL, key, stroke};
use super::scene::bulk;
use super::{Subject, card};

const WIDTH: u32 = 1000;

pub fn section(subject: &Subject<'_>) -> Result<Markup> {
    let settings = &subject.saved.settings;
    let (k, delta) = (subject.saved.fit.model.score_count(), settings.margin);
    let against_rest = settings.multiclass == Multiclass::OneVsRest;
    let rows = subject.data.rows().zip(subject.scores.chunks(k));
    let margins: Vec<f64> = rows
        .map(|(row, scores)| margin(scores, subject.data.labels()[row] as usize, against_rest))
        .collect();

    // Bins have edges at 0 and, where they are narrow enough, at Δ, so that each has one colour.
    // A class that was absent from training has a margin far off any scale.
    let seen = bulk(margins.iter().copied().filter(|margin| margin.abs() < 1e20).collect());
    let (low, high) = (seen.start.min(-delta), seen.end.max(2.0 * delta));
    let bins = (4.0 * (margins.len() as f64).sqrt()).clamp(30.0, 90.0);
    let wanted = (high - low) / bins;
    let step = if wanted < delta { delta / (delta / wanted).round() } else { wanted };
    let first = (low / step).floor();
    let mut counts = vec![0.0; ((high / step).ceil() - first) as usize];
    let last = counts.len() - 1;
    for margin in margins {
        // Rows on the margin scatter around Δ by rounding; they belong to the bin that starts there.
        let on_margin = (margin / delta - 1.0).abs() <= hingeline::Geometry::TOLERANCE;
        let margin = if on_margin { delta + 1e-6 * step } else { margin };
        counts[((margin / step - first) as usize).min(last)] += 1.0;
    }
    let edge = |bin: usize| (first + bin as f64) * step;
    let (low, high) = (edge(0), edge(counts.len()));

    let guides = |plot: &mut chart::Plot<'_, '_>, top: f64| {
        chart::line(plot, &[(0.0, 0.0), (0.0, top)], stroke(GREY, 1.0))?;
        chart::dashed(plot, &[(delta, 0.0), (delta, top)], stroke(GREY, 1.0))
    };
    let curve = loss_curve(settings, low, high)?;
    let top = curve[0].1;
    let loss = chart::chart(
        (WIDTH, 190),
        &Axis::new("", low..high),
        &Axis::new("loss", 0.0..top),
        |plot| {
            guides(plot, top)?;
            chart::line(plot, &curve, stroke(INK, 2.0))
        },
    )?;
    let meaning = match (k, against_rest) {
        (1, _) => "margin: the score, signed so that right is positive",
        (_, true) => "margin: the worst of a row's scores, each signed so that right is positive",
        (_, false) => "margin: the true class's score less the best other score",
    };
    let top = 1.05 * chart::extent(counts.iter().copied()).end;
    let histogram = chart::chart(
        (WIDTH, 260),
        &Axis::new(meaning, low..high),
        &Axis::new("rows", 0.0..top),
        |plot| {
            plot.draw_series(counts.iter().enumerate().filter(|(_, rows)| **rows > 0.0).map(
                |(bin, &rows)| {
                    let colour = match edge(bin) + 0.5 * step {
                        ..0.0 => ROSE,
                        middle if middle < delta => AMBER,
                        _ => TEAL,
                    };
                    Rectangle::new(
                        [(edge(bin) + 0.06 * step, 0.0), (edge(bin) + 0.94 * step, rows)],
                        colour.filled(),
                    )
                },
            ))?;
            guides(plot, top)
        },
    )?;
    let body = html! {
        div.legend {
            (key("solid", INK, "loss"))
            (key("box", ROSE, "wrong side")) (key("box", AMBER, "inside the margin")) (key("box", TEAL, "on or beyond the margin"))
        }
        figure.above { (loss) }
        figure { (histogram) }
    };
    let lead =
        "Each row pays the loss at its margin. The outermost bars also hold any rows beyond them.";
    Ok(card("Margins and the loss", lead, &body))
}

fn margin(scores: &[f64], label: usize, against_rest: bool) -> f64 {
    if let [score] = scores {
        return if label == 1 { *score } else { -score };
    }
    let others = scores.iter().enumerate().filter(|(class, _)| *class != label);
    let rival = others.map(|(_, score)| *score).fold(f64::MIN, f64::max);
    if against_rest { scores[label].min(-rival) } else { scores[label] - rival }
}

fn loss_curve(settings: &Settings, low: f64, high: f64) -> Result<Vec<Point>> {
    let mut margins: Vec<f64> =
        (0..=200).map(|at| low + (high - low) * f64::from(at) / 200.0).collect();
    margins.insert(margins.partition_point(|&margin| margin < settings.margin), settings.margin);
    let losses = row_losses(settings, &margins, 1, &vec![1; margins.len()])?;
    Ok(margins.into_iter().zip(losses).collect())
}
