//! The dual constraint of a free bias: at each class, the multipliers in and out must balance.
//!
//! Scaling dual variables down keeps them feasible for every loss. So it is enough to find one factor of at
//! most 1 for each class (or each side of each one-against-the-rest score) that balances them.

use super::Coding;
use crate::linalg::vector;

impl Coding {
    /// The length of a table of flows.
    pub fn flow_count(&self) -> usize {
        self.outputs() * if self.is_joint() { self.outputs() } else { 2 }
    }

    /// Adds weighted dual variables to the flows: from each class to each of its terms when joint, and
    /// otherwise on the negative and positive side of each score.
    pub fn add_flows(&self, labels: &[u32], duals: &[f64], flows: &mut [f64]) {
        let (k, m) = (self.outputs(), self.terms());
        for (duals, &label) in duals.chunks_exact(m).zip(labels) {
            match self {
                Self::Joint { .. } => {
                    flows[label as usize * k..]
                        .iter_mut()
                        .zip(duals)
                        .for_each(|(flow, a)| *flow += a);
                }
                Self::Signs { first, .. } => {
                    (0..).zip(duals).for_each(|(c, a)| flows[side(c, *first, label)] += a);
                }
            }
        }
    }

    /// The factors that balance these flows.
    pub fn balancing_factors(&self, mut flows: Vec<f64>) -> Vec<f64> {
        if !self.is_joint() {
            let factor = |own: f64, other: f64| if own > other { other / own } else { 1.0 };
            return flows
                .chunks(2)
                .flat_map(|pair| [factor(pair[0], pair[1]), factor(pair[1], pair[0])])
                .collect();
        }
        let k = self.outputs();
        flows.chunks_mut(k).enumerate().for_each(|(class, row)| row.swap(class, k - 1));
        stationary(flows, k)
    }

    /// Applies the result of [`Self::balancing_factors`].
    pub fn balance(&self, factors: &[f64], labels: &[u32], duals: &mut [f64]) {
        for (duals, &label) in duals.chunks_exact_mut(self.terms()).zip(labels) {
            match self {
                Self::Joint { .. } => vector::scale(duals, factors[label as usize]),
                Self::Signs { first, .. } => {
                    (0..).zip(duals).for_each(|(c, a)| *a *= factors[side(c, *first, label)]);
                }
            }
        }
    }
}

#[inline]
fn side(output: u32, first: u32, label: u32) -> usize {
    2 * output as usize + usize::from(label == first + output)
}

/// The stationary distribution of a Markov chain with these rates, scaled so that its top is one.
///
/// It is the elimination of Grassmann, Taksar and Heyman, which never subtracts and so is accurate
/// in every entry.
fn stationary(mut rates: Vec<f64>, k: usize) -> Vec<f64> {
    // A trace of flow, below rounding, joins classes that have none between them.
    let trace = (1e-18 * vector::sum(&rates) / (k * k) as f64).max(1e-200);
    rates.iter_mut().for_each(|rate| *rate += trace);
    for last in (1..k).rev() {
        let (rest, leaving) = rates.split_at_mut(last * k);
        let total = vector::sum(&leaving[..last]);
        for row in rest.chunks_mut(k) {
            row[last] /= total;
            let share = row[last];
            vector::add_scaled(&mut row[..last], share, &leaving[..last]);
        }
    }
    let mut factors = vec![1.0; k];
    for class in 1..k {
        factors[class] = (0..class).map(|from| factors[from] * rates[from * k + class]).sum();
    }
    let top = factors.iter().copied().fold(0.0, f64::max);
    factors.iter().map(|factor| factor / top).collect()
}
