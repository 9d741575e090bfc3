//! The short cuts for tall data: merged rows, rows left out, and an absorbed category.

use hingeline::{Control, Data, Fit, Loss, Settings};

use crate::exact::agree;
use crate::samples::{Sample, assert_close, every_loss};

/// One-hot categories of these sizes, with labels that depend on them.
fn table(rows: usize, sizes: &[usize], classes: usize) -> Sample {
    let (mut rng, columns) = (fastrand::Rng::with_seed(5), sizes.iter().sum::<usize>());
    let effects: Vec<f64> = (0..columns).map(|_| rng.f64()).collect();
    let (mut values, mut labels) = (vec![0.0; rows * columns], Vec::new());
    for row in values.chunks_mut(columns) {
        let (mut first, mut score) = (0, 0.5 * rng.f64());
        for size in sizes {
            let j = first + (rng.f64().powi(2) * *size as f64) as usize;
            (row[j], score, first) = (1.0, score + effects[j], first + size);
        }
        labels.push((score.fract() * classes as f64) as u32);
    }
    Sample::new(&values, &labels)
}

/// Checks a two-class hinge's certificate by plain sums over all the rows: the objective from the
/// model, and the bound from the multipliers.
fn check_hinge(sample: &Sample, fit: &Fit, c: f64) {
    let (w, b, columns) = (fit.model.weights(), fit.model.bias()[0], sample.columns());
    let half_square = |w: &[f64]| 0.5 * w.iter().map(|w| w * w).sum::<f64>();
    let sign = |row: usize| 2.0 * f64::from(sample.labels[row]) - 1.0;
    let entries = |row: usize| &sample.values[row * columns..][..columns];
    let score = |row| b + entries(row).iter().zip(w).map(|(x, w)| x * w).sum::<f64>();
    let loss: f64 = (0..sample.labels.len()).map(|i| (1.0 - sign(i) * score(i)).max(0.0)).sum();
    let objective = c * loss + half_square(w);

    let multipliers = fit.multipliers.as_ref().unwrap();
    let (mut sum, mut mass, mut imbalance) = (vec![0.0; columns], 0.0, 0.0);
    for (&row, &coefficient) in multipliers.rows.iter().zip(&multipliers.coefficients) {
        let alpha = sign(row as usize) * coefficient;
        assert!((0.0..=c).contains(&alpha));
        sum.iter_mut().zip(entries(row as usize)).for_each(|(sum, x)| *sum += coefficient * x);
        (mass, imbalance) = (mass + alpha, imbalance + coefficient);
    }
    let (proof, bound) = (&fit.certificate, mass - half_square(&sum));
    let claimed = [proof.objective, proof.lower_bound.unwrap(), 0.0];
    assert_close(&claimed, &[objective, bound, imbalance], 1e-9 * objective);
    assert!(objective - bound <= 1e-4 * objective);
}

#[test]
fn a_hinge_s_certificate_holds_on_every_row_whichever_were_left_out_or_merged() {
    let mut outliers = Sample::clouds(8000, 12, 2, 0.0);
    // Long rows move far for a small turn of the boundary, and so come back from outside the margin.
    outliers.values.chunks_mut(12).step_by(7).flatten().for_each(|x| *x *= 30.0);
    for sample in [outliers, Sample::clouds(8000, 30, 2, 0.9), table(9000, &[3, 5, 8], 2)] {
        for c in [0.1, 100.0] {
            let settings = Settings::builder().loss(Loss::Hinge).c(c).build().unwrap();
            check_hinge(&sample, &settings.fit(&sample.data()).unwrap(), c);
        }
    }
}

#[test]
fn merged_rows_keep_their_weights_and_give_a_warm_start() {
    let sample = table(6000, &[3, 4, 5], 3);
    let weights: Vec<f64> = (0..6000).map(|row| f64::from(row % 4) + 0.5).collect();
    // Each row differs from its copies by next to nothing, so none is merged.
    let mut distinct = Sample::new(&sample.values, &sample.labels);
    distinct.values.iter_mut().step_by(12).zip(0..).for_each(|(x, i)| *x += 1e-15 * f64::from(i));
    for settings in every_loss() {
        let settings = settings.c(0.1).build().unwrap();
        let fit = |data: Data, warm_start| {
            let data = data.with_weights(&weights).unwrap();
            settings.fit_with(&data, Control { warm_start, ..Control::default() }).unwrap()
        };
        let merged = fit(sample.data(), None);
        assert!(agree(&merged, &fit(distinct.data(), None)), "{settings:?}");
        assert_eq!(fit(sample.data(), Some(&merged)).certificate.steps, 0, "{settings:?}");
    }
}

#[test]
fn a_large_category_gives_the_optimum_that_its_columns_do_when_scattered() {
    for classes in [2, 3] {
        let sample = table(3000, &[6, 250, 9], classes);
        let mut scattered = Sample::new(&sample.values, &sample.labels);
        for row in scattered.values.chunks_mut(265) {
            (0..6).for_each(|j| row.swap(j, 40 * j + 20));
        }
        for settings in every_loss() {
            let settings = settings.c(3.0).build().unwrap();
            let fit = |sample: &Sample| settings.fit(&sample.on(sample.sparse().view())).unwrap();
            assert!(agree(&fit(&sample), &fit(&scattered)), "{settings:?}");
        }
    }
}
