//! A model Hessian made of Gram matrices, corrected by BFGS updates.

use std::collections::VecDeque;

use super::Quadratic;
use crate::Result;
use crate::backend::{Backend, Form, Request, Sampling};
use crate::linalg::vector::{add_scaled, dot, scale};
use crate::precond::JointHessian;
use crate::precond::Point;
use crate::precond::Recipe;

/// The most pairs that correct the matrices.
const PAIRS: usize = 12;
/// The slot of a place that the matrices do not cover.
const ABSENT: u32 = u32::MAX;

/// Symmetric blocks down the diagonal of a Hessian. A *slot* is a row of theirs.
pub(super) struct Grams {
    values: Vec<f64>,
    /// For each slot: its block's first slot and size, and where its column begins in `values`.
    columns: Vec<(usize, usize, usize)>,
    /// The place of θ in each slot, and the slot of each place.
    places: Vec<usize>,
    slots: Vec<u32>,
    /// A step s, the change y that it made in the gradient, and the blocks times s.
    pairs: VecDeque<[Vec<f64>; 3]>,
    links_classes: bool,
    pub exact: bool,
}

impl Grams {
    /// The whole Hessian, or its diagonal.
    pub fn of_all(rows: &mut dyn Backend, point: &Point, recipe: &Recipe) -> Result<Self> {
        let (k, size) = (point.problem.outputs(), point.theta.len());
        let sums = rows.ask(Request::Curvature(recipe.form, recipe.sampling))?;
        let is_free = |row| point.problem.penalty.factors(row) == (0.0, 0.0);
        let (values, sides) = match recipe.form {
            Form::Pairs => {
                (JointHessian::new(&sums.values, size / k, k, is_free).to_matrix(), vec![size])
            }
            Form::Diagonal => ((0..size).map(|at| sums.values[at / k]).collect(), vec![1; size]),
            _ => (sums.values, vec![size]),
        };
        let exact = sums.draw_weight == 0.0 && recipe.form != Form::Diagonal;
        let grams = Self::new(values, &sides, (0..size).collect(), size);
        Ok(Self { links_classes: recipe.form == Form::Pairs, exact, ..grams })
    }

    /// For each score, the block of its own `columns` and the bias. Sparse columns need the mean
    /// `squares` of their entries.
    pub fn of_columns(
        rows: &mut dyn Backend,
        point: &Point,
        columns: Vec<Vec<u32>>,
        sampling: Sampling,
        squares: &[f64],
    ) -> Result<Self> {
        let (k, bias) = (columns.len(), point.shape.width as u32 - 1);
        let sides: Vec<usize> = columns.iter().map(|own| own.len() + 1).collect();
        let places = (0..k).flat_map(|c| {
            columns[c].iter().copied().chain([bias]).map(move |j| j as usize * k + c)
        });
        let places = places.collect();
        let sums = rows.ask(Request::Submatrices(columns, sampling))?;
        let exact = k == 1 && sums.draw_weight == 0.0;
        let mut grams = Self { exact, ..Self::new(sums.values, &sides, places, point.theta.len()) };
        // A sample can miss a rare column altogether, so each gets a part of a row of its own.
        for (slot, &(first, _, start)) in
            grams.columns.iter().enumerate().filter(|_| point.shape.sparse)
        {
            grams.values[start + slot - first] +=
                0.2 * sums.draw_weight * squares[grams.places[slot] / k];
        }
        Ok(grams)
    }

    fn new(mut values: Vec<f64>, sides: &[usize], places: Vec<usize>, size: usize) -> Self {
        let (mut columns, mut start) = (Vec::new(), 0);
        for &side in sides {
            mirror(&mut values[start..][..side * side]);
            let first = columns.len();
            columns.extend((0..side).map(|j| (first, side, start + j * side)));
            start += side * side;
        }
        let mut slots = vec![ABSENT; size];
        (0..).zip(&places).for_each(|(slot, &at)| slots[at] = slot);
        let pairs = VecDeque::new();
        Self { values, columns, places, slots, pairs, links_classes: false, exact: false }
    }

    pub fn slot(&self, at: usize) -> Option<usize> {
        Some(self.slots[at]).filter(|&slot| slot != ABSENT).map(|slot| slot as usize)
    }

    /// Takes note of a step and the change that it made in the gradient, if it stayed in the slots.
    pub fn learn(&mut self, (s, y): &(Vec<f64>, Vec<f64>)) {
        if s.iter().zip(&self.slots).any(|(&change, &slot)| change != 0.0 && slot == ABSENT) {
            return;
        }
        let pick = |all: &[f64]| self.places.iter().map(|&at| all[at]).collect::<Vec<_>>();
        let (s, mut image) = (pick(s), vec![0.0; self.places.len()]);
        for (slot, &change) in s.iter().enumerate().filter(|(_, change)| **change != 0.0) {
            self.add_column(&mut image, slot, change);
        }
        self.pairs.push_back([s, pick(y), image]);
        self.pairs.drain(..self.pairs.len().saturating_sub(PAIRS));
    }

    fn add_column(&self, sums: &mut [f64], slot: usize, factor: f64) {
        let (first, side, start) = self.columns[slot];
        add_scaled(&mut sums[first..][..side], factor, &self.values[start..][..side]);
    }
}

/// Copies a square matrix's lower half to its upper half, in tiles that stay in cache.
fn mirror(matrix: &mut [f64]) {
    const TILE: usize = 32;
    let side = matrix.len().isqrt();
    for first in (0..side).step_by(TILE) {
        for j in first..side {
            (first..j.min(first + TILE)).for_each(|i| matrix[j * side + i] = matrix[i * side + j]);
        }
    }
}

/// B = the Gram matrices + Σ (p pᵀ − m mᵀ), on slots. A state is the Gram matrices' product, and
/// then the signed products with each p and each m.
pub(super) struct ByGram<'a> {
    grams: &'a Grams,
    /// For each slot, its entry of every p and then of every m.
    updates: Vec<f64>,
    rank: usize,
}

impl<'a> ByGram<'a> {
    pub fn new(grams: &'a Grams) -> Self {
        let (mut raises, mut drops) = (Vec::<Vec<f64>>::new(), Vec::<Vec<f64>>::new());
        for [s, y, image] in &grams.pairs {
            let (mut raise, mut drop) = (y.clone(), image.clone());

            for (p, m) in raises.iter().zip(&drops) {
                add_scaled(&mut drop, dot(p, s), p);
                add_scaled(&mut drop, -dot(m, s), m);
            }
            let (measured, modelled) = (dot(s, y), dot(s, &drop));
            // A step that the loss hardly felt would make the model nearly singular.
            if modelled > 0.0 && measured > 1e-3 * modelled {
                scale(&mut raise, measured.sqrt().recip());
                scale(&mut drop, modelled.sqrt().recip());
                raises.push(raise);
                drops.push(drop);
            }
        }
        let entries = |slot: usize| raises.iter().chain(&drops).map(move |update| update[slot]);
        let updates = (0..grams.places.len()).flat_map(entries).collect();
        Self { grams, updates, rank: 2 * raises.len() }
    }

    fn updates(&self, slot: usize) -> &[f64] {
        &self.updates[slot * self.rank..][..self.rank]
    }
}

impl Quadratic for ByGram<'_> {
    fn state(&self) -> Vec<f64> {
        vec![0.0; self.grams.places.len() + self.rank]
    }

    fn shift(&self, state: &mut [f64], slot: usize, change: f64) {
        self.grams.add_column(state, slot, change);
        let (raises, drops) = state[self.grams.places.len()..].split_at_mut(self.rank / 2);
        let (p, m) = self.updates(slot).split_at(self.rank / 2);
        raises.iter_mut().zip(p).for_each(|(sum, entry)| *sum += change * entry);
        drops.iter_mut().zip(m).for_each(|(sum, entry)| *sum -= change * entry);
    }

    fn slope(&self, state: &[f64], slot: usize) -> f64 {
        state[slot] + dot(self.updates(slot), &state[self.grams.places.len()..])
    }

    fn diagonal(&self, slot: usize) -> f64 {
        let (p, m) = self.updates(slot).split_at(self.rank / 2);
        let (first, _, start) = self.grams.columns[slot];
        self.grams.values[start + slot - first] + dot(p, p) - dot(m, m)
    }

    fn work(&self) -> f64 {
        2000.0 + 10.0 * (self.grams.values.len() / self.grams.places.len()) as f64
    }

    fn links_classes(&self) -> bool {
        self.grams.links_classes
    }

    fn block(&self, slot: usize) -> Option<usize> {
        let (first, side, _) = self.grams.columns[slot];
        (side > 1).then_some(first)
    }

    fn entries(&self, slot: usize, others: &[usize], entries: &mut [f64]) {
        let (first, _, start) = self.grams.columns[slot];
        entries
            .iter_mut()
            .zip(others)
            .for_each(|(to, other)| *to = self.grams.values[start + other - first]);
    }

    fn is_exact(&self) -> bool {
        self.grams.exact && self.grams.pairs.is_empty()
    }
}
