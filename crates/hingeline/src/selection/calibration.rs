//! Probabilities for any model, learnt from scores on held-out rows.
//!
//! The link is softmax(a·f + o), with one scale a ≥ 0 and an offset for each class; with one score
//! it is Platt's sigmoid. It minimises the cross-entropy to targets that are smoothed towards the
//! classes' shares, which keeps a finite on separable rows and the mean probabilities true.

use super::encoder::FoldFeatures;
use super::folds::FoldFit;
use crate::error::{check_len, check_setting};
use crate::linalg::Moments;
use crate::linalg::vector::dot;
use crate::model::softmax;
use crate::{Control, Data, Fit, Link, Model, Result, Settings, Split};

/// How many rows' worth of evidence the smoothing adds: Platt's choice, for balanced classes.
const PRIOR_ROWS: f64 = 4.0;
const FOLDS: usize = 5;

impl Settings {
    /// Returns `fit`'s model with probabilities, calibrated on what each of five folds keeps out.
    ///
    /// `fit` is the fit of these settings on `data`. Its scores and predictions do not change.
    pub fn calibrate(&self, data: &Data<'_>, fit: &Fit, control: Control<'_>) -> Result<Model> {
        let model = &fit.model;
        check_len("features", model.features(), data.x.columns())?;
        check_len("scores", model.score_count(), self.scores_for(data.classes))?;
        let classes: Vec<usize> = (0..model.classes()).filter(|&c| !model.is_absent(c)).collect();
        let mut sample = Sample { classes: classes.len(), ..Sample::default() };
        for split in Split::folds(data, FOLDS, self.seed)? {
            let features = FoldFeatures::new(data, &split.training)?;
            let data = &features.apply(data);
            let (training, validation) = split.apply(data)?;
            let warm_start = (data.x.columns() == model.features()).then_some(fit);
            let fold = FoldFit::new(self, &training, Control { warm_start, ..control })?;
            // Each fold's own bias shifts all its scores, which says nothing about a row.
            let centred = centred(fold.model(), data)?;
            let scores = centred.scores_of(&validation, self.threads)?;
            for (row, scores) in validation.rows().zip(scores.chunks(model.score_count())) {
                let Ok(label) = classes.binary_search(&(data.labels[row] as usize)) else {
                    continue;
                };
                match scores {
                    [score] => sample.scores.extend([0.0, *score]),
                    _ => sample.scores.extend(classes.iter().map(|&c| scores[c])),
                }
                sample.rows.push((label, data.weight(row)));
            }
        }
        let any = sample.rows.iter().any(|row| row.1 > 0.0);
        check_setting(any, "calibration", "needs held-out rows with a weight above zero")?;

        let (scale, fitted) = sample.fit();
        let centre = centred(model, data)?;
        let shift = |score: usize| scale * (centre.bias()[score] - model.bias()[score]);
        let mut offsets = vec![Model::ABSENT_BIAS; model.score_count()];
        match &mut offsets[..] {
            [offset] => *offset = fitted[1] - fitted[0] + shift(0),
            all => classes.iter().zip(fitted).for_each(|(&c, offset)| all[c] = offset + shift(c)),
        }
        Model::new(
            model.weights().to_vec(),
            model.bias().to_vec(),
            Link::Calibrated { scale, offsets },
        )
    }
}

/// The same weights, with the bias that scores the mean row as zero.
fn centred(model: &Model, data: &Data<'_>) -> Result<Model> {
    let mean = Moments::of(data).mean;
    let mut bias = vec![0.0; model.score_count()];
    for (weights, mean) in model.weights().chunks(bias.len()).zip(mean) {
        bias.iter_mut().zip(weights).for_each(|(bias, weight)| *bias -= weight * mean);
    }
    Model::new(model.weights().to_vec(), bias, Link::None)
}

fn moved(from: &[f64], step: f64, direction: &[f64]) -> Vec<f64> {
    from.iter().zip(direction).map(|(from, direction)| from + step * direction).collect()
}

/// Held-out scores. The parameters θ are the offsets, followed by the scale.
#[derive(Default)]
struct Sample {
    classes: usize,
    /// One score for each row and class.
    scores: Vec<f64>,
    /// Each row's class and weight.
    rows: Vec<(usize, f64)>,
}

impl Sample {
    /// The scale and the offsets, by Newton's method with conjugate gradients.
    fn fit(mut self) -> (f64, Vec<f64>) {
        let total: f64 = self.rows.iter().map(|row| row.1).sum();
        self.rows.iter_mut().for_each(|row| row.1 /= total);
        let size = (dot(&self.scores, &self.scores) / self.scores.len() as f64).sqrt().max(1e-100);
        self.scores.iter_mut().for_each(|score| *score /= size);

        let mut shares = vec![0.0; self.classes];
        self.rows.iter().for_each(|&(label, weight)| shares[label] += weight);
        let smoothing = PRIOR_ROWS / (PRIOR_ROWS + total.max(self.rows.len() as f64));
        let target = self.pull_back(|row, targets| {
            targets.iter_mut().zip(&shares).for_each(|(target, share)| *target = smoothing * share);
            targets[self.rows[row].0] += 1.0 - smoothing;
        });

        let prior: Vec<f64> = shares.iter().map(|share| share.max(1e-12).ln()).collect();
        let mut theta = [&prior[..], &[0.0]].concat();
        let (mut loss, mut probabilities) = self.evaluate(&theta, &target);
        for _ in 0..100 {
            let k = self.classes;
            let expected =
                self.pull_back(|row, out| out.copy_from_slice(&probabilities[row * k..][..k]));
            let descent = moved(&target, -1.0, &expected);
            let direction = self.solve(&probabilities, &descent);
            let decrement = dot(&descent, &direction);
            let accepted = (0..40).take_while(|_| decrement > 1e-13).find_map(|halvings| {
                let step = 0.5f64.powi(halvings);
                let trial = moved(&theta, step, &direction);
                let outcome = self.evaluate(&trial, &target);
                (outcome.0 <= loss - 1e-4 * step * decrement).then_some((trial, outcome))
            });
            let Some(next) = accepted else { break };
            (theta, (loss, probabilities)) = next;
        }
        // Scores that rank the held-out rows backwards are noise: fall back on the classes' shares.
        theta.pop().filter(|&scale| scale > 0.0).map_or((0.0, prior), |scale| (scale / size, theta))
    }

    fn logits(&self, theta: &[f64], row: usize, out: &mut [f64]) {
        let inputs = self.scores[row * self.classes..].iter().zip(theta);
        out.iter_mut()
            .zip(inputs)
            .for_each(|(out, (f, offset))| *out = theta[self.classes] * f + offset);
    }

    /// The weighted sum over rows of the transpose of [`Self::logits`], applied to what `fill` gives.
    fn pull_back(&self, fill: impl Fn(usize, &mut [f64])) -> Vec<f64> {
        let (mut sums, mut values) = (vec![0.0; self.classes + 1], vec![0.0; self.classes]);
        for (row, &(_, weight)) in self.rows.iter().enumerate() {
            fill(row, &mut values);
            sums.iter_mut().zip(&values).for_each(|(sum, value)| *sum += weight * value);
            sums[self.classes] +=
                weight * dot(&values, &self.scores[row * self.classes..][..self.classes]);
        }
        sums
    }

    /// The cross-entropy, and each row's probabilities.
    fn evaluate(&self, theta: &[f64], target: &[f64]) -> (f64, Vec<f64>) {
        let mut probabilities = vec![0.0; self.scores.len()];
        let mut loss = -dot(theta, target);
        for (row, out) in probabilities.chunks_mut(self.classes).enumerate() {
            self.logits(theta, row, out);
            loss += self.rows[row].1 * softmax(out);
        }
        (loss, probabilities)
    }

    /// Solves Hessian · x = `right`, loosely.
    fn solve(&self, probabilities: &[f64], right: &[f64]) -> Vec<f64> {
        let mut solution = vec![0.0; right.len()];
        let (mut residual, mut search) = (right.to_vec(), right.to_vec());
        for _ in 0..right.len().min(30) {
            let product = self.pull_back(|row, out| {
                self.logits(&search, row, out);
                let shares = &probabilities[row * self.classes..][..self.classes];
                let mean = dot(out, shares);
                out.iter_mut().zip(shares).for_each(|(out, share)| *out = share * (*out - mean));
            });
            // The ridge covers the direction that adds one number to every offset.
            let product = moved(&product, 1e-10, &search);
            let before = dot(&residual, &residual);
            if before <= 1e-6 * dot(right, right) {
                break;
            }
            let step = before / dot(&search, &product);
            solution = moved(&solution, step, &search);
            residual = moved(&residual, -step, &product);
            search = moved(&residual, dot(&residual, &residual) / before, &search);
        }
        solution
    }
}
