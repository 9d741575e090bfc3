//! Seeded random problems, many of them degenerate, and their objective in plain loops.

use fastrand::Rng;
use hingeline::{Bias, ClassWeight, Data, Fit, Loss, Model, Multiclass, Settings, SettingsBuilder};

use crate::samples::Sample;

pub struct Problem {
    pub sample: Sample,
    pub weights: Vec<f64>,
    pub settings: SettingsBuilder,
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

impl Problem {
    /// Most have a few rows and columns; one in eight is too large to be finished exactly.
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let (classes, large) = (pick(rng, &[2, 2, 3, 5]), seed % 8 == 7);
        let (rows, columns) = match large {
            true => pick(rng, &[(3000, 8), (600, 40), (150, 150), (60, 400)]),
            false => (rng.usize(classes..40), rng.usize(1..12)),
        };
        let (density, signal) = (pick(rng, &[1.0, 1.0, 0.5, 0.05]), pick(rng, &[0.0, 1.0, 5.0]));
        let (whole_numbers, rare) = (rng.u8(..4) == 0, rng.u8(..4) == 0);
        let label = |row: usize| {
            if row < classes {
                row
            } else if rare {
                0
            } else {
                row * 7 / 3 % classes
            }
        };
        let labels: Vec<u32> = (0..rows).map(|row| label(row) as u32).collect();
        let mut values = vec![0.0; rows * columns];
        for j in 0..columns {
            let centres: Vec<f64> = (0..classes).map(|_| signal * rng.f64()).collect();
            let (kind, scale) = (rng.u8(..12), pick(rng, &[1.0, 1.0, 1.0, 1e-3, 1e2]));
            for (row, &label) in values.chunks_mut(columns).zip(&labels) {
                let value = centres[label as usize] + 2.0 * rng.f64() - 1.0;
                row[j] = match kind {
                    0 => 0.0,
                    1 => 3.0,
                    2 if j > 0 => row[j - 1],
                    _ if rng.f64() > density => 0.0,
                    _ if whole_numbers => value.round(),
                    _ => scale * value,
                };
            }
        }
        for _ in 0..pick(rng, &[0, 0, 3]) {
            let from = rng.usize(..rows) * columns;
            values.copy_within(from..from + columns, rng.usize(..rows) * columns);
        }
        let weighted = rng.bool();
        let weight = |row| {
            if weighted {
                pick(rng, &[0.0, 1.0, 2.0, 5.0][usize::from(row < classes)..])
            } else {
                1.0
            }
        };
        let weights = (0..rows).map(weight).collect();

        let loss = pick(rng, &[Loss::Hinge, Loss::Hinge, Loss::SquaredHinge, Loss::Softmax]);
        let schemes = [Multiclass::Joint, Multiclass::OneVsRest, Multiclass::CrammerSinger];
        let factors =
            ClassWeight::Given((0..classes).map(|_| pick(rng, &[0.2, 1.0, 4.0])).collect());
        let settings = Settings::builder()
            .loss(loss)
            .multiclass(pick(rng, &schemes[..if loss == Loss::Hinge { 3 } else { 2 }]))
            .c(pick(rng, &[1e-4, 1e-2, 1.0, 1.0, 1e2, 1e4]))
            .l1_ratio(pick(rng, &[0.0, 0.0, 0.5, 1.0]))
            .margin(pick(rng, &[1.0, 1.0, 0.1, 3.0]))
            .bias(pick(rng, &[Bias::Free, Bias::Free, Bias::None, Bias::Penalised(2.0)]))
            .class_weight(pick(rng, &[ClassWeight::Uniform, ClassWeight::Uniform, factors]));
        Self { sample: Sample { values, labels, classes }, weights, settings }
    }

    pub fn data(&self) -> Data<'_> {
        self.sample.data().with_weights(&self.weights).unwrap()
    }

    pub fn fit(&self, data: &Data) -> Fit {
        self.settings.clone().build().unwrap().fit(data).unwrap()
    }

    pub fn objective(&self, model: &Model) -> f64 {
        let (settings, k) = (&self.settings, model.score_count());
        let factor = |class: usize| match &settings.class_weight {
            ClassWeight::Given(factors) => factors[class],
            _ => 1.0,
        };
        let of_term = |term: f64| match settings.loss {
            Loss::Hinge => (settings.margin + term).max(0.0),
            Loss::SquaredHinge => (settings.margin + term).max(0.0).powi(2),
            _ => term.max(0.0) + (-term.abs()).exp().ln_1p(),
        };
        let mut loss = 0.0;
        for ((row, &label), weight) in
            self.sample.values.chunks(model.features()).zip(&self.sample.labels).zip(&self.weights)
        {
            let score = |c: usize| {
                row.iter()
                    .zip(model.weights()[c..].iter().step_by(k))
                    .map(|(x, w)| x * w)
                    .sum::<f64>()
                    + model.bias()[c]
            };
            let own = label as usize;
            let wrong = || (0..k).filter(|&c| c != own);
            let terms = || wrong().map(|c| score(c) - score(own));
            loss += weight
                * match (settings.multiclass, settings.loss) {
                    _ if k == 1 => {
                        factor(own) * of_term(if own == 1 { -score(0) } else { score(0) })
                    }
                    (Multiclass::OneVsRest, _) => {
                        factor(own) * of_term(-score(own))
                            + wrong().map(|c| of_term(score(c))).sum::<f64>()
                    }
                    (Multiclass::CrammerSinger, _) => {
                        factor(own) * terms().map(of_term).fold(0.0, f64::max)
                    }
                    (_, Loss::Softmax) => {
                        let top = terms().fold(0.0, f64::max);
                        factor(own)
                            * (top
                                + ((-top).exp_m1() + terms().map(|t| (t - top).exp()).sum::<f64>())
                                    .ln_1p())
                    }
                    _ => factor(own) * terms().map(of_term).sum::<f64>(),
                };
        }
        let mut penalised = model.weights().to_vec();
        if let Bias::Penalised(constant) = settings.bias {
            penalised.extend(model.bias().iter().map(|bias| bias / constant));
        }
        let penalty =
            |w: &f64| 0.5 * (1.0 - settings.l1_ratio) * w * w + settings.l1_ratio * w.abs();
        let c = settings.clone().build().unwrap().c_for(1.0);
        c * loss + penalised.iter().map(penalty).sum::<f64>()
    }
}
