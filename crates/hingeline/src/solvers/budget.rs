//! When a solver should hand over, judged by its measured progress for the work that it has spent.

/// Forecasts are rough, so a solver yields only if its own is this many times the alternative.
const BENEFIT_OF_DOUBT: f64 = 1.5;
/// The fewest steps from which a rate is taken.
const FEWEST_STEPS: usize = 6;

/// The work that a solver may spend before the next one of its plan is tried.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Budget {
    /// It always gets this much.
    pub trial: f64,
    /// After that it yields if it is forecast to need well over this much more.
    pub alternative: f64,
    /// It never gets more than this.
    pub limit: f64,
}

impl Budget {
    pub const UNLIMITED: Self = Self::fixed(f64::INFINITY);

    pub const fn fixed(work: f64) -> Self {
        Self { trial: work, alternative: work, limit: work }
    }
}

/// How a solver's gap has been falling.
#[derive(Default)]
pub(super) struct Trend {
    /// The work spent by each step, and the smallest gap up to it.
    trail: Vec<(f64, f64)>,
    /// Steps since the gap last fell by a clear amount.
    pub flat: usize,
    /// Those of them, in a row, that gained next to nothing in the objective either.
    pub idle: usize,
    mark: Option<f64>,
}

impl Trend {
    /// `gain` is the step's, as a share of the objective.
    pub fn add(&mut self, spent: f64, gap: f64, gain: f64) {
        self.trail.push((spent, self.trail.last().map_or(gap, |best| best.1.min(gap))));
        if self.mark.is_none_or(|mark| gap > 0.0 && gap < 0.9 * mark) {
            (self.mark, self.flat, self.idle) = (Some(gap), 0, 0);
        } else {
            self.flat += 1;
            self.idle = if gain > 1e-10 { 0 } else { self.idle + 1 };
        }
    }

    pub fn has_stalled(&self) -> bool {
        self.idle > 30 + self.trail.len() / 2 || self.flat > 2000
    }

    /// The steps still needed, at the rate of the last three.
    pub fn steps_to(&self, gap: f64) -> f64 {
        match self.trail[..] {
            [.., (_, earlier), _, _, (_, now)] if now < earlier => {
                3.0 * (now / gap).ln().max(0.0) / (earlier / now).ln()
            }
            _ => f64::INFINITY,
        }
    }

    /// Whether to hand over, if the gap must still fall by this factor. The rate is that of the
    /// later half of the steps.
    pub fn exceeds(&self, budget: &Budget, factor: f64) -> bool {
        let Some(&(spent, now)) = self.trail.last() else { return false };
        let (then, earlier) = self.trail[self.trail.len() / 2];
        let is_slow = (spent - then) * factor.ln()
            > BENEFIT_OF_DOUBT * budget.alternative * (earlier / now).ln();
        spent > budget.limit
            || (self.trail.len() >= FEWEST_STEPS && spent > budget.trial && is_slow)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_solver_yields_by_its_rate_once_its_trial_is_over() {
        let budget = Budget { trial: 8.0, alternative: 50.0, limit: 100.0 };
        let steps_taken = |rate: f64| {
            let mut trend = Trend::default();
            (1..).find(|&step| {
                let gap = rate.powi(step);
                trend.add(step.into(), gap, 1.0);
                gap < 1e-4 || trend.exceeds(&budget, gap / 1e-4)
            })
        };
        // At 0.85 a step it needs 57 in all, and at 0.99 over 900.
        assert_eq!([0.85, 0.99, 1.0].map(steps_taken), [Some(57), Some(9), Some(9)]);
    }
}
