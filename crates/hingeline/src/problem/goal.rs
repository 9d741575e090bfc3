//! When to stop.

/// A relative gap that is as good as zero.
const ROUNDING: f64 = 1e-12;
/// The gap must also be within this many times `tol` of what the weights can gain.
const GAIN_FACTOR: f64 = 10.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Goal {
    pub tol: f64,
    /// P₀, the best objective with a bias alone, or infinity if it is not to count.
    pub baseline: f64,
    /// Go on to the limit of precision, as tiny problems can afford to.
    pub exact: bool,
    /// Something short of the gap that would also do.
    pub until: Option<Milestone>,
    /// How many times sharper than usual a margin is first smoothed, for a start known to be close.
    pub head_start: f64,
}

/// A point on the way to the optimum at which a solver's caller wants to take over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Milestone {
    /// Every row is on its own side.
    Separated,
    /// A step gains under this share of what all the steps have.
    LittleGain(f64),
    /// Most rows are far beyond the margin, and will probably stay there.
    FewActiveRows,
}

impl Goal {
    pub fn gap(tol: f64) -> Self {
        Self { tol, baseline: f64::INFINITY, exact: false, until: None, head_start: 1.0 }
    }

    /// The largest P − D that is good enough. At small C even W = 0 is within `tol`, so the gap
    /// must also be small beside what the weights can gain.
    pub fn allowed(&self, objective: f64, bound: f64) -> f64 {
        let gain = (self.baseline - bound).min(objective);
        (self.tol * objective.min(GAIN_FACTOR * gain)).max(self.tol.min(ROUNDING) * objective)
    }

    pub fn seeks_separator(&self) -> bool {
        self.until == Some(Milestone::Separated)
    }

    /// The share of [`Milestone::LittleGain`], or zero.
    pub fn least_gain(&self) -> f64 {
        if let Some(Milestone::LittleGain(share)) = self.until { share } else { 0.0 }
    }
}
