//! Each loss against numerical derivatives, its own conjugate and brute-force row steps.

use super::*;
use crate::linalg::vector::{dot, sum};
use crate::problem::{Coding, Datafit, Targets};

const LOSSES: [LossKind; 4] =
    [LossKind::Hinge, LossKind::SquaredHinge, LossKind::CrammerSinger, LossKind::Softmax];
const ROW: Targets = Targets { labels: &[1], weights: &[1.0] };

fn rules() -> impl Iterator<Item = Datafit> {
    let codings = [Coding::binary(), Coding::Joint { classes: 2 }, Coding::Joint { classes: 6 }];
    let all = LOSSES
        .into_iter()
        .flat_map(move |loss| codings.clone().map(|coding| Datafit::new(loss, coding, 0.0, 1.0)));
    all.filter(|datafit| datafit.coding.is_joint() || datafit.loss != LossKind::CrammerSinger)
}

fn random(rng: &mut fastrand::Rng, len: usize, size: f64) -> Vec<f64> {
    (0..len).map(|_| size * (2.0 * rng.f64() - 1.0)).collect()
}

fn derive(datafit: &Datafit, terms: &[f64], prox: Option<ProxTerm>) -> Derivatives {
    let mut out = Derivatives::default();
    datafit.derive(ROW, terms, prox, &mut out);
    out
}

/// Dual variables strictly inside the feasible set of every loss.
fn feasible(rng: &mut fastrand::Rng, len: usize) -> Vec<f64> {
    (0..len).map(|_| rng.f64() / len as f64).collect()
}

#[test]
fn derivatives_match_central_differences() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (datafit, _) in
        rules().flat_map(|datafit| (0..50).map(move |trial| (datafit.clone(), trial)))
    {
        let m = datafit.coding.terms();
        let (terms, direction, multipliers) =
            (random(&mut rng, m, 2.0), random(&mut rng, m, 1.0), feasible(&mut rng, m));
        let at = |step: f64| -> Vec<f64> {
            terms.iter().zip(&direction).map(|(t, u)| t + step * u).collect()
        };
        let loss = |step| datafit.loss(ROW, &at(step), &mut Vec::new());
        let along =
            |step, prox| datafit.along(ROW, &mut derive(&datafit, &at(step), prox), &direction);
        assert!(
            (along(0.0, None)[0] - (loss(1e-6) - loss(-1e-6)) / 2e-6).abs() < 1e-7,
            "{datafit:?}"
        );

        let prox =
            datafit.loss.has_margin().then_some(ProxTerm { centre: &multipliers, sigma: 0.4 });
        let numerical = (along(1e-6, prox)[0] - along(-1e-6, prox)[0]) / 2e-6;
        assert!((along(0.0, prox)[1] - numerical).abs() < 1e-7, "{datafit:?}");
    }
}

#[test]
fn the_gap_is_zero_at_a_loss_s_own_slopes_and_positive_elsewhere() {
    let mut rng = fastrand::Rng::with_seed(2);
    for datafit in rules() {
        for size in [0.1, 3.0, 50.0, 1000.0] {
            let terms = random(&mut rng, datafit.coding.terms(), size);
            let gap =
                |duals: &[f64]| datafit.totals(ROW, &terms, duals, false, &mut Vec::new()).gap;
            assert!(
                gap(&derive(&datafit, &terms, None).duals).abs() < 1e-13 * (1.0 + size * size),
                "{datafit:?}"
            );
            assert!(gap(&feasible(&mut rng, terms.len())) > 0.0, "{datafit:?}");
        }
    }
}

#[test]
fn a_row_step_beats_every_point_between_it_and_other_slopes() {
    let mut rng = fastrand::Rng::with_seed(3);
    for datafit in rules() {
        for q in [0.01, 0.3, 2.0, 30.0, 1e5].repeat(20) {
            let (m, joint) = (datafit.coding.terms(), datafit.coding.is_joint());
            let (terms, old) = (random(&mut rng, m, 4.0), feasible(&mut rng, m));
            let worth = |new: &[f64]| {
                let change: Vec<f64> = new.iter().zip(&old).map(|(new, old)| new - old).collect();
                let shared = if joint { sum(&change).powi(2) } else { 0.0 };
                let dual = datafit.totals(ROW, &terms, new, false, &mut Vec::new()).dual;
                dual + dot(&change, &terms) - 0.5 * q * (dot(&change, &change) + shared)
            };
            let mut new = old.clone();
            datafit.loss.get().ascend(&terms, q, joint, &mut new, &mut Vec::new());
            for share in [1.0, 0.1, 0.01] {
                let other: Vec<f64> = new
                    .iter()
                    .zip(feasible(&mut rng, m))
                    .map(|(a, b)| a + share * (b - a))
                    .collect();
                assert!(worth(&new) >= worth(&other) - 1e-4, "{datafit:?} at q = {q}");
            }
        }
    }
}

#[test]
fn balanced_slopes_leave_no_gradient_in_the_bias() {
    let mut rng = fastrand::Rng::with_seed(4);
    let labels: Vec<u32> = (0..40).map(|row| row % 4).collect();
    for coding in [Coding::Joint { classes: 4 }, Coding::Signs { first: 1, factors: vec![1.0; 3] }]
    {
        for density in [1.0, 0.3, 0.05, 0.0] {
            let mut duals: Vec<f64> =
                (0..120).map(|_| if rng.f64() < density { rng.f64() } else { 0.0 }).collect();
            let mut flows = vec![0.0; coding.flow_count()];
            coding.add_flows(&labels, &duals, &mut flows);
            let factors = coding.balancing_factors(flows);
            assert!(factors.iter().all(|factor| (0.0..=1.0).contains(factor)));
            assert!(density < 1.0 || factors.iter().all(|&factor| factor > 0.1));
            coding.balance(&factors, &labels, &mut duals);
            let k = coding.outputs();
            let mut gradient = vec![0.0; 40 * k];
            coding.to_scores(&labels, &duals, &mut gradient);
            assert!((0..k).all(|c| gradient[c..].iter().step_by(k).sum::<f64>().abs() < 1e-14));
        }
    }
}
