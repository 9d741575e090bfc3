//! Independent scores, solved a group at a time.

use std::ops::Range;

use super::{Solvable, Training};
use crate::certificate::Verdict;
use crate::control::Monitor;
use crate::plan::{Grouping, Machine};
use crate::problem::{Datafit, Start};
use crate::{Progress, Result, threads};

impl Training<'_> {
    pub(super) fn solve_in_groups(
        &self,
        rows: &dyn Solvable,
        datafit: &Datafit,
        warm: Option<Start>,
        (grouping, machine): (Grouping, Machine),
        monitor: &mut Monitor,
    ) -> Result<Verdict> {
        let k = datafit.coding.outputs();
        let machine = grouping.share_of(k, machine);
        let solve = |group: Range<usize>| {
            let datafit = Datafit { coding: datafit.coding.only(group.clone()), ..datafit.clone() };
            let pick = |all: &Vec<f64>| {
                all.chunks(k).flat_map(|row| &row[group.clone()]).copied().collect()
            };
            let warm = warm.as_ref().map(|warm| Start {
                duals: warm.duals.as_ref().map(pick),
                ..Start::at(pick(&warm.theta))
            });
            let mut own = monitor.clone();
            let mut verdict = self.solve_together(rows, &datafit, warm, machine, &mut own)?;
            if verdict.is_stuck() && group.len() > 1 {
                // One score can cut every step short for the others.
                own = monitor.clone();
                let start = Some(verdict.into_start());
                verdict = self.solve_in_groups(
                    rows,
                    &datafit,
                    start,
                    (Grouping::APART, machine),
                    &mut own,
                )?;
            }
            Ok((group, verdict, own.history))
        };
        let (mut whole, mut history) = (None, Vec::new());
        for batch in threads::parts(k, k.div_ceil(grouping.size)).chunks(grouping.batch) {
            for result in threads::map(batch.to_vec(), solve) {
                let (group, verdict, steps) = result?;
                whole = Some(verdict.beside(whole, group, k));
                history = add_histories(history, steps);
            }
        }
        monitor.history = history;
        Ok(whole.expect("there is at least one group"))
    }
}

/// The history of a sum of two independent problems, as if they had gone step by step together.
fn add_histories(a: Vec<Progress>, b: Vec<Progress>) -> Vec<Progress> {
    let (mut longer, shorter) = if a.len() < b.len() { (b, a) } else { (a, b) };
    for (sum, other) in
        longer.iter_mut().zip(shorter.iter().chain(shorter.last().into_iter().cycle()))
    {
        let objective = sum.objective + other.objective;
        sum.gap = (sum.gap * sum.objective + other.gap * other.objective)
            / objective.max(f64::MIN_POSITIVE);
        (sum.objective, sum.seconds) = (objective, sum.seconds.max(other.seconds));
    }
    longer
}
