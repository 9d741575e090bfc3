//! How the gap has been falling.

#[derive(Default)]
pub(super) struct Trend {
    /// The smallest gap up to each step.
    best: Vec<f64>,
    /// Steps since the gap last fell by a clear amount.
    pub flat: usize,
    /// Those of them, in a row, that gained next to nothing in the objective either.
    pub idle: usize,
    mark: Option<f64>,
}

impl Trend {
    pub fn add(&mut self, gap: f64, gain: f64) {
        self.best.push(self.best.last().map_or(gap, |best| best.min(gap)));
        if self.mark.is_none_or(|mark| gap > 0.0 && gap < 0.9 * mark) {
            (self.mark, self.flat, self.idle) = (Some(gap), 0, 0);
        } else {
            self.flat += 1;
            self.idle = if gain > 1e-10 { 0 } else { self.idle + 1 };
        }
    }

    pub fn has_stalled(&self) -> bool {
        self.idle > 30 + self.best.len() / 2 || self.flat > 2000
    }

    pub fn steps_to(&self, gap: f64) -> f64 {
        match self.best[..] {
            [.., earlier, _, _, now] if now < earlier => {
                3.0 * (now / gap).ln().max(0.0) / (earlier / now).ln()
            }
            _ => f64::INFINITY,
        }
    }
}
