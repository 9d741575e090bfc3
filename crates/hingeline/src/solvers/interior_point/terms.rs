//! The interior point's variables for some rows.
//!
//! Each group of terms t has a slack ξ, and each term has s = ξ − t ≥ 0 with the multiplier α. For a
//! plain hinge ξ ≥ 0 has the multiplier β = cost − Σα; for the squared one, Σα = 2·cost·ξ.

use super::pairs::{Outlook, Pairs, Trial};
use crate::backend::Rows;
use crate::linalg::vector::{self, update};
use crate::linalg::{Precision, Reader, Weights};
use crate::problem::Datafit;

pub(super) struct TermPairs<'a> {
    rows: Rows<'a>,
    datafit: &'a Datafit,
    /// Each term's cost.
    costs: Vec<f64>,
    /// (s, α) for each term, and for a plain hinge (ξ, β) for each group.
    terms: Pairs,
    slacks: Pairs,
    /// h = α/s for each term.
    ratios: Vec<f64>,
    /// For each group: how fast Σα grows with ξ, and γ = 1 / (Σh + that).
    firmness: Vec<f64>,
    couplings: Vec<f64>,
}

fn group_size(datafit: &Datafit) -> usize {
    if datafit.couples() { datafit.coding.terms() } else { 1 }
}

/// The distance e from a group's largest term, or zero, to its ξ, at which each product is `level`.
/// `top` is that largest, `first` is below e, and `cap` gives the Σα that a ξ allows, with its slope.
fn central_excess(
    terms: &[f64],
    top: f64,
    level: f64,
    first: f64,
    cap: impl Fn(f64) -> (f64, f64),
) -> f64 {
    // Σα less its cap is convex and falling in e, so Newton's method rises to its root.
    let mut excess = first;
    for _ in 0..100 {
        let (allowed, slope) = cap(top + excess);
        let inverses = || terms.iter().map(|t| 1.0 / (top - t + excess));
        let step = (level * inverses().sum::<f64>() - allowed)
            / (level * inverses().map(|x| x * x).sum::<f64>() + slope);
        excess += step;
        if step <= 1e-7 * excess || step.is_nan() {
            break;
        }
    }
    excess
}

/// The weight in the barrier of a term that is this far beyond the margin. If the many far ones
/// counted in full, they would bend the path a long way from the optimum.
#[inline]
pub(super) fn share(distance: f64, margin: f64) -> f64 {
    let ratio = margin / distance.max(margin);
    (ratio * ratio).max(1e-4)
}

impl<'a> TermPairs<'a> {
    pub fn total_share(&self) -> f64 {
        vector::sum(&self.terms.shares) + vector::sum(&self.slacks.shares)
    }

    pub fn count(datafit: &Datafit, rows: usize) -> usize {
        let terms = rows * datafit.coding.terms();
        terms + if datafit.loss.is_kinked() { terms / group_size(datafit) } else { 0 }
    }

    /// The feasible variables at these terms whose products are all `level`.
    pub fn new(rows: Rows<'a>, datafit: &'a Datafit, terms: &[f64], level: f64) -> Self {
        let (size, is_kinked, mut costs) =
            (group_size(datafit), datafit.loss.is_kinked(), vec![1.0; terms.len()]);
        datafit.weigh(rows.targets, &mut costs);

        let (mut gaps, mut slacks, mut firmness): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>), _) =
            (Default::default(), Default::default(), Vec::new());
        for (terms, &cost) in terms.chunks(size).zip(costs.iter().step_by(size)) {
            let top = terms.iter().fold(0.0, |top, &t| t.max(top));
            let level =
                level * share(-terms.iter().copied().fold(f64::MIN, f64::max), datafit.margin);
            let excess = if is_kinked {
                central_excess(terms, top, level, level / cost, |slack| {
                    (cost - level / slack, level / (slack * slack))
                })
            } else {
                // The root of (|t| + e) · e = level / (2·cost).
                let (size, product) = (terms[0].abs(), 0.5 * level / cost);
                2.0 * product / (size + (size * size + 4.0 * product).sqrt())
            };
            let central = |primal: f64| (primal, level / primal);
            gaps.extend(terms.iter().map(|t| central(top - t + excess)));
            slacks.extend(is_kinked.then_some(central(top + excess)));
            firmness.push(2.0 * cost);
        }
        let (terms, slacks, ratios, couplings) = (
            Pairs::new(gaps.0, gaps.1),
            Pairs::new(slacks.0, slacks.1),
            costs.clone(),
            firmness.clone(),
        );
        Self { rows, datafit, costs, terms, slacks, ratios, firmness, couplings }
    }

    pub fn multipliers(&self) -> &[f64] {
        &self.terms.dual
    }

    /// The multipliers over their costs, with zeros for those under `least`.
    pub fn duals(&self, least: f64) -> impl Iterator<Item = f64> {
        self.terms
            .dual
            .iter()
            .zip(&self.costs)
            .map(move |(&a, cost)| if a < least { 0.0 } else { a / cost })
    }

    /// The h and γ of the Hessian that eliminating these variables leaves.
    pub fn curvatures(&mut self) -> (Vec<f64>, Vec<f64>) {
        let margin = self.datafit.margin;
        update(&mut self.terms.shares, &self.terms.primal, |_, distance| share(distance, margin));
        for (own, terms) in
            self.slacks.shares.iter_mut().zip(self.terms.shares.chunks(group_size(self.datafit)))
        {
            *own = terms.iter().fold(0.0, |top, &share| if share > top { share } else { top });
        }
        self.ratios.copy_from_slice(&self.terms.dual);
        update(&mut self.ratios, &self.terms.primal, |dual, primal| dual / primal);
        update(&mut self.firmness, &self.slacks.dual, |_, dual| dual);
        update(&mut self.firmness, &self.slacks.primal, |dual, primal| dual / primal);
        vector::sum_rows(&self.ratios, &mut self.couplings);
        update(&mut self.couplings, &self.firmness, |sum, firmness| 1.0 / (sum + firmness));
        let mut curvatures = self.ratios.clone();
        if self.datafit.couples() {
            return (curvatures, self.couplings.clone());
        }
        // For one term, h − γh² without its cancellation.
        update(&mut curvatures, &self.couplings, |h, coupling| h * coupling);
        update(&mut curvatures, &self.firmness, |h, firmness| h * firmness);
        (curvatures, Vec::new())
    }

    /// Sets the changes that would come with these changes in the terms. Spoils `moves`.
    fn eliminate(&mut self, moves: &mut [f64]) {
        let Self { terms, slacks, ratios, firmness, couplings, .. } = self;
        let (pushes, mut rises) = (&mut terms.dual_change, vec![0.0; couplings.len()]);
        pushes.copy_from_slice(moves);
        update(pushes, ratios, |change, h| h * change);
        vector::add_scaled(pushes, 1.0, &terms.wanted);
        vector::sum_rows(pushes, &mut rises);
        vector::add_scaled(&mut rises, 1.0, &slacks.wanted);
        update(&mut rises, couplings, |push, coupling| push * coupling);

        terms.primal_change.fill(1.0);
        vector::scale_rows(&mut terms.primal_change, &rises, 1.0);
        vector::add_scaled(&mut terms.primal_change, -1.0, moves);
        moves.copy_from_slice(&terms.primal_change);
        update(moves, ratios, |change, h| h * change);
        terms.dual_change.copy_from_slice(&terms.wanted);
        vector::add_scaled(&mut terms.dual_change, -1.0, moves);

        update(&mut slacks.primal_change, &rises, |_, rise| rise);
        update(&mut rises, firmness, |rise, firmness| rise * firmness);
        slacks.dual_change.copy_from_slice(&slacks.wanted);
        vector::add_scaled(&mut slacks.dual_change, -1.0, &rises);
    }

    /// Takes aim, and returns the gradient that the multipliers would make if θ stood still.
    pub fn gradient(&mut self, level: f64, trust: f64) -> Vec<f64> {
        self.terms.aim(level, trust);
        self.slacks.aim(level, trust);
        let mut multipliers = vec![0.0; self.costs.len()];
        self.eliminate(&mut multipliers);
        multipliers.copy_from_slice(&self.terms.dual);
        vector::add_scaled(&mut multipliers, 1.0, &self.terms.dual_change);
        let (Rows { features, ids, targets, .. }, k) = (self.rows, self.datafit.coding.outputs());
        let (mut factors, mut sums) =
            (vec![0.0; ids.len() * k], Weights::zeros(features, k, Precision::Double));
        self.datafit.coding.to_scores(targets.labels, &multipliers, &mut factors);
        Reader::new(features, k, Precision::Double).add(ids, &factors, &mut sums);
        sums.into_theta()
    }

    /// Sets the changes that come with this change in θ.
    pub fn follow(&mut self, direction: &[f64]) -> Outlook {
        let (Rows { features, ids, targets, .. }, k) = (self.rows, self.datafit.coding.outputs());
        let (mut scores, mut moves) = (vec![0.0; ids.len() * k], vec![0.0; self.costs.len()]);
        let weights = Weights::new(features, direction, k, Precision::Double);
        Reader::new(features, k, Precision::Double).scores(ids, &weights, &mut scores);
        self.datafit.coding.to_terms(targets.labels, &scores, 0.0, &mut moves);
        self.eliminate(&mut moves);
        self.terms.outlook().and(self.slacks.outlook())
    }

    pub fn advance(&mut self, step: (f64, bool), damping: f64) -> Trial {
        let (size, mut trial) = (group_size(self.datafit), Trial::default());
        let slacks = usize::from(self.datafit.loss.is_kinked());
        for group in 0..self.couplings.len() {
            let (terms, slack) =
                (group * size..(group + 1) * size, group * slacks..(group + 1) * slacks);
            let limits = self.terms.limits(terms.clone(), step.0, damping, (0.0, step.0));
            let limits = self.slacks.limits(slack.clone(), step.0, damping, limits);
            self.terms.advance(terms, step, limits, &mut trial);
            self.slacks.advance(slack, step, limits, &mut trial);
        }
        trial
    }
}
