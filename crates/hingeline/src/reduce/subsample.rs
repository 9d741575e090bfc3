//! A start for tall data: the optimum of a sample of the rows.
//!
//! The first steps from zero are the dearest, since every row has curvature there, and they find
//! only what a few rows would show as well.

use super::Inner;
use crate::backend::Dataset;
use crate::control::Monitor;
use crate::problem::{Goal, Milestone, Problem, Start, Targets};
use crate::{Method, Result};

/// The most rows that one drawn row stands for.
const LONGEST_RUN: usize = 8;
/// A sample at its full weight would be overfitted.
const TRUST: f64 = 0.4;

/// A sample's optimum is only so near the true one, so it is solved to this gap or this gain.
const ROUGH_GAP: f64 = 0.05;
const ROUGH_GAIN: f64 = 0.003;

/// Leaves the start as it is if no small sample would hold every class.
pub(crate) fn start(
    data: &Dataset,
    problem: &Problem,
    start: Start,
    inner: Inner,
    monitor: &Monitor,
) -> Result<Start> {
    let Some((places, weights)) = draw(data.targets.labels, data.targets.weights, problem.seed)
    else {
        return Ok(start);
    };
    monitor.charge(Method::Subsample, 200.0 * data.shape.rows as f64);
    let labels: Vec<u32> = places.iter().map(|&i| data.targets.labels[i]).collect();
    let goal = Goal { until: Some(Milestone::LittleGain(ROUGH_GAIN)), ..Goal::gap(ROUGH_GAP) };
    let part = data.part(&places, Targets { labels: &labels, weights: &weights });
    let solved =
        inner(&part, &Problem { goal, ..*problem }, Start::at(start.theta), &mut monitor.silent())?;
    Ok(Start::at(solved.proof.into_start().theta))
}

/// One row from each run of a class's rows, with the weight of the run. Rare classes have short runs.
fn draw(labels: &[u32], weights: &[f64], seed: u64) -> Option<(Vec<usize>, Vec<f64>)> {
    let mut counts = vec![0; labels.iter().max().map_or(0, |&top| top as usize + 1)];
    labels.iter().for_each(|&label| counts[label as usize] += 1);
    let even_share = (labels.len() / (2 * LONGEST_RUN * counts.len())).max(1);
    let mut rng = fastrand::Rng::with_seed(seed);
    // For each class: the length of its runs, and the rows to pass before the next draw and run.
    let mut runs: Vec<(usize, usize, usize)> =
        counts.iter().map(|count| ((count / even_share).clamp(1, LONGEST_RUN), 0, 0)).collect();
    let mut drawn = (Vec::new(), Vec::new());
    for (i, (&label, weight)) in labels.iter().zip(weights).enumerate() {
        let (length, chosen, left) = &mut runs[label as usize];
        if *left == 0 {
            (*chosen, *left) = (rng.usize(..*length), *length);
        }
        *left -= 1;
        if *left == *chosen {
            drawn.extend([(i, TRUST * weight * *length as f64)]);
        }
    }
    (2 * drawn.0.len() < labels.len()).then_some(drawn)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_class_is_kept_whole_and_each_class_keeps_its_share_of_the_weight() {
        let labels: Vec<u32> = (0..8010).map(|row| u32::from(row % 801 == 0)).collect();
        let (places, weights) = draw(&labels, &[1.0; 8010], 0).unwrap();
        for (class, rows, total) in [(0, 1000, 8000.0), (1, 10, 10.0)] {
            let own = places.iter().zip(&weights).filter(|(place, _)| labels[**place] == class);
            assert_eq!(own.clone().count(), rows);
            assert!((own.map(|row| row.1).sum::<f64>() - TRUST * total).abs() < 1e-6);
        }
    }

    #[test]
    fn classes_of_one_row_each_have_no_sample() {
        assert!(draw(&(0..8000).collect::<Vec<_>>(), &[1.0; 8000], 0).is_none());
    }
}
