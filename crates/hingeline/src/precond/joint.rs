//! The whole Hessian of joint scores, in the order of θ, from the Gram matrix of each pair of classes.

use crate::linalg::{Factor, Precision, zeros};

pub(crate) struct JointHessian<'a> {
    grams: &'a [f64],
    width: usize,
    k: usize,
    /// For each row of θ, the curvature that is given to moving all its weights together.
    pins: Vec<f64>,
    diagonal: Vec<f64>,
}

impl<'a> JointHessian<'a> {
    /// The loss is flat where one feature's weights all move together. In the rows that are
    /// `pinned`, which must have no L1 penalty, no gradient points that way either. Curvature there
    /// leaves Newton's step as it is, and keeps the matrix far from singular.
    pub fn new(grams: &'a [f64], width: usize, k: usize, pinned: impl Fn(usize) -> bool) -> Self {
        let mut hessian = Self { grams, width, k, pins: vec![0.0; width], diagonal: Vec::new() };
        for row in 0..width {
            let own = |a: usize| hessian.links(row, a).map(|(_, gram)| gram[0]).sum::<f64>();
            let entries: Vec<f64> = (0..k).map(own).collect();
            let pin = if pinned(row) { entries.iter().sum::<f64>() / (k * k) as f64 } else { 0.0 };
            hessian.pins[row] = pin;
            hessian.diagonal.extend(entries.iter().map(|entry| entry + pin));
        }
        hessian
    }

    /// Each other class, with this row's column of their Gram matrix from the diagonal down.
    fn links(
        &self,
        row: usize,
        class: usize,
    ) -> impl Iterator<Item = (usize, &'a [f64])> + use<'a> {
        let (grams, width) = (self.grams, self.width);
        (0..self.k).filter(move |&other| other != class).map(move |other| {
            let pair = class.max(other) * (class.max(other) - 1) / 2 + class.min(other);
            (other, &grams[(pair * width + row) * width..][row..width])
        })
    }

    /// Writes a column, from its row of θ down.
    fn column(&self, at: usize, column: &mut [f64]) {
        let (k, row, class) = (self.k, at / self.k, at % self.k);
        let (column, mut own) = (&mut column[row * k..], vec![0.0; self.width - row]);
        for (other, gram) in self.links(row, class) {
            column[other..].iter_mut().step_by(k).zip(gram).for_each(|(to, value)| *to = -value);
            own.iter_mut().zip(gram).for_each(|(sum, value)| *sum += value);
        }
        column[class..].iter_mut().step_by(k).zip(own).for_each(|(to, sum)| *to = sum);
        column[..k].iter_mut().for_each(|entry| *entry += self.pins[row]);
    }

    /// Its lower half, by column.
    pub fn to_matrix(&self) -> Vec<f64> {
        let size = self.diagonal.len();
        let mut matrix = zeros(size * size);
        matrix.chunks_mut(size).enumerate().for_each(|(at, column)| self.column(at, column));
        matrix
    }

    /// Its factor, once `penalised` has changed each place's entry of the diagonal.
    pub fn factor(&self, penalised: impl Fn(f64, usize) -> f64, precision: Precision) -> Factor {
        let diagonal: Vec<f64> =
            self.diagonal.iter().enumerate().map(|(at, &entry)| penalised(entry, at)).collect();
        let threads = Factor::threads_for(diagonal.len());
        Factor::of_columns(&diagonal, &|at, column| self.column(at, column), precision, threads)
    }
}
