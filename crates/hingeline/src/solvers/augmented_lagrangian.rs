//! The augmented Lagrangian method, for a loss with a margin (Niu and others, arXiv 1910.01312; Yan
//! and Li, arXiv 1912.06800).
//!
//! Each round smooths the loss around the dual variables a, so that its slope at a term t is
//! clip(a + σt, 0, 1). [`descent`](super::descent) minimises that; the slopes become the new a, and
//! σ rises. Only terms near the margin keep any curvature, so Newton's steps become cheap.

use crate::Result;
use crate::backend::{Backend, Request, Sums};
use crate::problem::{Problem, Shape};

/// Past this σ, for dual variables of about one, rounding in the terms would swamp them.
const SHARPEST: f64 = 1e8;
/// A round is solved once the rest of the gap is this share of its proximal term.
const ROUND_GAP: f64 = 0.005;
/// It is also solved once a step gains under this share of that term.
const ROUND_GAIN: f64 = 0.1;
/// A round of at most this many steps was easy, and σ grows by four in place of two.
const EASY_STEPS: usize = 2;

/// The σ to start from.
///
/// With few rows for each weight the data are about separable, and at a large C the dual variables
/// stay far below their cap. A gentle start then finds them in easy stages.
pub(crate) fn first_sigma(problem: &Problem, shape: &Shape) -> f64 {
    let (datafit, head_start) = (problem.datafit, problem.goal.head_start);
    let crowding = (shape.rows as f64 / (4.0 * shape.width as f64)).max(1.0).powi(2);
    let gentle = 2.0 * crowding / problem.stiffness(shape);
    match datafit.loss.is_kinked() {
        true => 0.5 * head_start * gentle.min(1.0) / datafit.margin,
        false => (head_start * gentle).min(1.0),
    }
}

pub(super) struct Rounds {
    pub sigma: f64,
    steps: usize,
    has_slowed: bool,
}

impl Rounds {
    /// Smooths the loss around the backend's dual variables.
    pub fn begin(rows: &mut dyn Backend, sigma: f64) -> Result<Self> {
        rows.ask(Request::Recentre(sigma))?;
        Ok(Self { sigma, steps: 0, has_slowed: false })
    }

    /// Takes out of the totals what a proof would save by stretching θ until no row is short of the
    /// margin but those whose dual variables are at their cap.
    pub fn expect_repair(&self, problem: &Problem, shape: &Shape, sums: &mut Sums) {
        let (totals, cost) = (&mut sums.totals, problem.datafit.c * shape.mean_weight);
        // A dual variable moves by σ times its term, and the largest is seldom over half of the norm.
        let worst = 0.5 * (sums.moved / cost).sqrt() / self.sigma;
        let saving = totals.gap - 4.0 * worst * totals.mass;
        if problem.datafit.loss.is_kinked() && saving > 0.0 && worst < 0.1 * problem.datafit.margin
        {
            (totals.loss, totals.gap) =
                ((totals.loss - saving).max(0.0), 4.0 * worst * totals.mass);
        }
    }

    /// Notes what a step could gain, from a point with these sums.
    pub fn note_step(&mut self, gain: f64, sums: &Sums) {
        self.has_slowed = gain <= ROUND_GAIN * sums.moved / self.sigma;
        self.steps += 1;
    }

    pub fn is_solved(&self, gap: f64, sums: &Sums) -> bool {
        self.has_slowed || gap - sums.totals.gap <= ROUND_GAP * sums.moved / self.sigma
    }

    /// Begins the next round.
    pub fn advance(
        &mut self,
        rows: &mut dyn Backend,
        problem: &Problem,
        sums: &Sums,
    ) -> Result<()> {
        let (datafit, shape) = (problem.datafit, rows.shape());
        let mean_dual = sums.totals.mass / (datafit.c * shape.mean_weight * shape.rows as f64);
        let sharpest = SHARPEST * mean_dual.min(1.0) / datafit.margin;
        let growth = if self.steps <= EASY_STEPS { 4.0 } else { 2.0 };
        *self = Self::begin(rows, (growth * self.sigma).min(sharpest).max(self.sigma))?;
        Ok(())
    }
}
