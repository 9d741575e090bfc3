//! A model Hessian made of Gram matrices, corrected by BFGS updates.

use super::Quadratic;
use crate::Result;
use crate::matrix::vector::{add_scaled, dot};
use crate::solver::descent::Point;
use crate::solver::preconditioner::whole_hessian;
use crate::solver::quasi_newton::Secants;
use crate::solver::schedule::Plan;
use crate::sweep::{Form, Request, Sampling, Sweep};

/// Symmetric matrices down the diagonal of a Hessian.
pub(super) struct Grams {
    form: Form,
    values: Vec<f64>,
    /// The side of one matrix, and how many blocks there are. Place `at` of θ is row
    /// `at / blocks` of block `at % blocks`.
    side: usize,
    blocks: usize,
    pub exact: bool,
}

impl Grams {
    pub fn build(rows: &mut dyn Sweep, point: &Point, plan: &Plan) -> Result<Self> {
        let (k, width) = (point.task.outputs(), point.shape.width);
        let sums = rows.ask(Request::Curvature(plan.form, plan.sampling))?;
        let (values, side, blocks) = match plan.form {
            Form::Pairs => (
                whole_hessian(&sums.values, width, k, |row| {
                    point.task.penalty.factors(row) == (0.0, 0.0)
                }),
                width * k,
                1,
            ),
            _ => (sums.values, width, k),
        };
        Ok(Self::new(plan.form, values, (side, blocks), sums.sampled))
    }

    /// For one score: the matrix of just these columns, and then the bias.
    pub fn of_columns(rows: &mut dyn Sweep, columns: Vec<u32>, sampling: Sampling) -> Result<Self> {
        let side = columns.len() + 1;
        let sums = rows.ask(Request::Corner(columns, sampling))?;
        Ok(Self::new(Form::Shared, sums.values, (side, 1), sums.sampled))
    }

    fn new(
        form: Form,
        mut values: Vec<f64>,
        (side, blocks): (usize, usize),
        sampled: bool,
    ) -> Self {
        for matrix in values.chunks_mut(side * side).filter(|_| form != Form::Diagonal) {
            (0..side)
                .for_each(|j| (0..j).for_each(|i| matrix[j * side + i] = matrix[i * side + j]));
        }
        Self {
            form,
            values,
            side,
            blocks,
            exact: !sampled && blocks == 1 && form != Form::Diagonal,
        }
    }

    /// The column of a place, within its block, and where that column begins in a state.
    fn column(&self, at: usize) -> (&[f64], usize) {
        let (row, block) = (at / self.blocks, at % self.blocks);
        let matrix = if matches!(self.form, Form::Blocks { .. }) { block } else { 0 };
        match self.form {
            Form::Diagonal => (&self.values[row..=row], block * self.side + row),
            _ => (
                &self.values[(matrix * self.side + row) * self.side..][..self.side],
                block * self.side,
            ),
        }
    }

    fn slot(&self, at: usize) -> usize {
        at % self.blocks * self.side + at / self.blocks
    }

    fn len(&self) -> usize {
        self.side * self.blocks
    }
}

/// B = the Gram matrices + Σ (p pᵀ − m mᵀ). A state is the Gram matrices' product, block by block,
/// and then the signed products with each p and m.
pub(super) struct ByGram<'a> {
    grams: &'a Grams,
    /// For each place, its entry of every p and m in turn.
    updates: Vec<f64>,
    rank: usize,
    /// The factor on the Gram matrices that makes them agree with the latest pair.
    scale: f64,
}

impl<'a> ByGram<'a> {
    pub fn new(grams: &'a Grams, secants: &Secants) -> Self {
        let rank = 2 * secants.pairs.len();
        let mut model = Self { grams, updates: vec![0.0; grams.len() * rank], rank, scale: 1.0 };
        if let Some((s, y)) = secants.pairs.back() {
            let ratio = dot(s, y) / dot(s, &model.times(s));
            model.scale = if ratio > 0.0 { ratio.clamp(0.2, 5.0) } else { 1.0 };
        }
        for (pair, (s, y)) in secants.pairs.iter().enumerate() {
            let product = model.times(s);
            let (measured, modelled) = (dot(s, y), dot(s, &product));
            // A step that the loss hardly felt would make the model nearly singular.
            if modelled > 0.0 && measured > 1e-3 * modelled {
                for (at, entries) in model.updates.chunks_mut(rank).enumerate() {
                    entries[2 * pair] = y[at] / measured.sqrt();
                    entries[2 * pair + 1] = product[at] / modelled.sqrt();
                }
            }
        }
        model
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let mut state = self.state();
        vector
            .iter()
            .enumerate()
            .filter(|(_, v)| **v != 0.0)
            .for_each(|(at, &v)| self.shift(&mut state, at, v));
        (0..vector.len()).map(|at| self.slope(&state, at)).collect()
    }

    fn updates(&self, at: usize) -> &[f64] {
        &self.updates[at * self.rank..][..self.rank]
    }
}

impl Quadratic for ByGram<'_> {
    fn state(&self) -> Vec<f64> {
        vec![0.0; self.grams.len() + self.rank]
    }

    fn shift(&self, state: &mut [f64], at: usize, change: f64) {
        let (column, start) = self.grams.column(at);
        add_scaled(&mut state[start..], self.scale * change, column);
        for (sums, entries) in
            state[self.grams.len()..].chunks_mut(2).zip(self.updates(at).chunks(2))
        {
            sums[0] += change * entries[0];
            sums[1] -= change * entries[1];
        }
    }

    fn slope(&self, state: &[f64], at: usize) -> f64 {
        state[self.grams.slot(at)] + dot(self.updates(at), &state[self.grams.len()..])
    }

    fn diagonal(&self, at: usize) -> f64 {
        self.entry(at, at)
            + self
                .updates(at)
                .chunks(2)
                .map(|pair| pair[0] * pair[0] - pair[1] * pair[1])
                .sum::<f64>()
    }

    fn work(&self) -> f64 {
        2000.0 + 10.0 * self.grams.column(0).0.len() as f64
    }

    fn links_classes(&self) -> bool {
        self.grams.form == Form::Pairs
    }

    fn block(&self, at: usize) -> Option<usize> {
        (self.grams.form != Form::Diagonal).then_some(at % self.grams.blocks)
    }

    fn entry(&self, a: usize, b: usize) -> f64 {
        let (column, start) = self.grams.column(a);
        self.scale * column[self.grams.slot(b) - start]
    }
}
