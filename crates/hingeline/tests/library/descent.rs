use std::sync::atomic::AtomicBool;

use hingeline::{
    Bias, ClassWeight, Control, Data, Descent, EarlyStopping, Error, Fit, Length, Loss, Matrix,
    Optimizer, Schedule, Settings, SettingsBuilder, Stop, Strength, Trainer,
};

use crate::samples::{Sample, assert_close, every_loss};

fn sgd(builder: SettingsBuilder, descent: Descent) -> Settings {
    builder.optimizer(Optimizer::Sgd).descent(descent).build().unwrap()
}

fn epochs(count: usize) -> Descent {
    Descent { length: Some(Length::Epochs(count)), ..Descent::default() }
}

fn in_order(rate: f64, batch_size: usize, count: usize) -> Descent {
    Descent {
        learning_rate: Some(rate),
        batch_size: Some(batch_size),
        shuffle: false,
        ..epochs(count)
    }
}

fn parameters(fit: &Fit) -> Vec<f64> {
    [fit.model.weights(), fit.model.bias()].concat()
}

/// Weston-Watkins SGD as a textbook writes it, touching every weight at every step.
fn textbook(sample: &Sample, descent: &Descent, count: usize, (l1, l2): (f64, f64)) -> Vec<f64> {
    let (d, k, rate) = (sample.columns(), sample.classes, descent.learning_rate.unwrap());
    let rows: Vec<usize> = (0..sample.labels.len()).collect();
    let [mut theta, mut velocity, mut sum] = [(); 3].map(|()| vec![0.0; (d + 1) * k]);
    let batches: Vec<_> =
        (0..count).flat_map(|_| rows.chunks(descent.batch_size.unwrap())).collect();
    for batch in &batches {
        velocity.iter_mut().for_each(|v| *v *= descent.momentum);
        for &row in *batch {
            let (x, y) =
                ([&sample.values[row * d..][..d], &[1.0]].concat(), sample.labels[row] as usize);
            let score = |c: usize| (0..=d).map(|j| x[j] * theta[j * k + c]).sum::<f64>();
            for c in (0..k).filter(|&c| c != y && score(c) - score(y) + 1.0 > 0.0) {
                for j in 0..=d {
                    velocity[j * k + c] += x[j] / batch.len() as f64;
                    velocity[j * k + y] -= x[j] / batch.len() as f64;
                }
            }
        }
        for (at, w) in theta.iter_mut().enumerate() {
            let pull = if at < d * k { rate / (1.0 - descent.momentum) } else { 0.0 };
            *w -= rate * velocity[at] + pull * l2 * *w;
            *w = w.signum() * (w.abs() - pull * l1).max(0.0);
            sum[at] += *w / batches.len() as f64;
        }
    }
    if descent.average_after.is_some() { sum } else { theta }
}

#[test]
fn a_given_rate_is_the_plain_update_on_dense_and_on_wide_sparse_rows() {
    let sample = Sample::clouds(50, 200, 3, 0.97);
    let sparse = sample.sparse();
    // λΣW² has the slope 2λW; with β = 1/2, λ(βΣW² + Σ|W|) has λW + λ·sign(W).
    let cases = [
        (0.0, 0.0, (0.0, 0.1)),
        (1.0, 0.0, (0.05, 0.0)),
        (0.5, 0.0, (0.05, 0.05)),
        (0.0, 0.8, (0.0, 0.1)),
    ];
    for (l1_ratio, momentum, factors) in cases {
        let descent = Descent { momentum, ..in_order(0.17, 3, 40) };
        let expected = textbook(&sample, &descent, 40, factors);
        let builder = Settings::builder()
            .loss(Loss::Hinge)
            .strength(Strength::Lambda(0.05))
            .l1_ratio(l1_ratio);
        for data in [sample.data(), sample.on(sparse.view())] {
            assert_close(
                &parameters(&sgd(builder.clone(), descent.clone()).fit(&data).unwrap()),
                &expected,
                1e-9,
            );
        }
    }
}

#[test]
fn averaging_and_large_batches_match_the_textbook_too() {
    let sample = Sample::clouds(1500, 30, 3, 0.0);
    let builder = Settings::builder().loss(Loss::Hinge).strength(Strength::Alpha(0.01));
    for descent in
        [Descent { average_after: Some(0), ..in_order(0.013, 7, 2) }, in_order(0.13, 700, 2)]
    {
        let fit = sgd(builder.clone(), descent.clone()).fit(&sample.data()).unwrap();
        assert_close(&parameters(&fit), &textbook(&sample, &descent, 2, (0.0, 0.01)), 1e-9);
    }
}

#[test]
fn a_found_rate_approaches_the_certified_optimum_of_every_loss_and_penalty() {
    let sample = Sample::clouds(300, 6, 3, 0.3);
    let (sparse, weights) =
        (sample.sparse(), (0..300).map(|row| f64::from(row % 4)).collect::<Vec<_>>());
    let weighted = sample.on(sparse.view()).with_weights(&weights).unwrap();
    for builder in every_loss().map(|builder| builder.c(0.1)) {
        let classes = ClassWeight::Given(vec![1.0, 2.0, 0.5]);
        let cases = [
            (builder.clone(), sample.data()),
            (builder.clone().l1_ratio(1.0).standardize(true), sample.data()),
            (builder.l1_ratio(0.5).class_weight(classes).bias(Bias::Penalised(2.0)), weighted),
        ];
        for (builder, data) in cases {
            let optimum =
                builder.clone().build().unwrap().fit(&data).unwrap().certificate.objective;
            for optimizer in [Optimizer::Sgd, Optimizer::Gd] {
                let settings =
                    builder.clone().optimizer(optimizer).descent(epochs(150)).build().unwrap();
                let proof = settings.fit(&data).unwrap().certificate;
                let near =
                    proof.lower_bound.unwrap() <= optimum && proof.objective < 1.01 * optimum;
                assert!(near, "{settings:?}: {proof:?} against {optimum}");
            }
        }
    }
}

#[test]
fn a_rate_too_high_is_an_error_and_one_too_low_is_named() {
    let sample = Sample::clouds(200, 5, 3, 0.0);
    let run = |loss, rate| {
        sgd(Settings::builder().loss(loss), in_order(rate, 8, 200)).fit(&sample.data())
    };
    for loss in [Loss::Hinge, Loss::SquaredHinge, Loss::Softmax] {
        assert!(matches!(run(loss, 1e4), Err(Error::Diverged { step: ..5, .. })));
        assert_eq!(run(loss, 1e-8).unwrap().certificate.stop, Stop::Flat);
        assert_ne!(run(loss, 1e-2).unwrap().certificate.stop, Stop::Flat);
    }
}

#[test]
fn a_bad_entry_is_named_and_not_blamed_on_the_rate() {
    let mut sample = Sample::clouds(1000, 2, 2, 0.0);
    sample.values[2 * 501 + 1] = f64::NAN;
    for optimizer in [Optimizer::Sgd, Optimizer::Gd, Optimizer::RandomSearch] {
        let result = Settings::builder().optimizer(optimizer).build().unwrap().fit(&sample.data());
        assert!(matches!(result, Err(Error::Feature { row: 501, column: 1, .. })), "{result:?}");
    }
}

#[test]
fn early_stopping_and_cancelling_end_a_long_run() {
    let sample = Sample::clouds(400, 5, 2, 0.0);
    for (holdout, schedule) in [(None, None), (Some(0.2), None), (None, Some(Schedule::Adaptive))] {
        let early_stopping = Some(EarlyStopping { holdout, ..EarlyStopping::default() });
        let settings =
            sgd(Settings::builder().tol(0.0), Descent { early_stopping, schedule, ..epochs(5000) });
        let proof = settings.fit(&sample.data()).unwrap().certificate;
        assert!(proof.stop == Stop::Plateau && proof.steps < 100, "{proof:?}");
    }
    let cancelled = Control { cancel: Some(&AtomicBool::new(true)), ..Control::default() };
    let fit =
        sgd(Settings::builder(), epochs(usize::MAX)).fit_with(&sample.data(), cancelled).unwrap();
    assert_eq!(fit.certificate.stop, Stop::Cancelled);
}

#[test]
fn dropout_keeps_the_mean_gradient_and_shrinks_the_weights() {
    let sample = Sample::clouds(20_000, 3, 2, 0.0);
    let run = |dropout, count| {
        let settings =
            sgd(Settings::builder(), Descent { dropout, ..in_order(1.0, 20_000, count) });
        settings.fit(&sample.data()).unwrap().model
    };
    assert_close(run(0.5, 1).weights(), run(0.0, 1).weights(), 0.01);
    let width = |dropout| run(dropout, 15).margin_width(&Settings::default()).unwrap();
    assert!(width(0.5) > 1.2 * width(0.0));
}

#[test]
fn single_precision_follows_double_and_a_seed_fixes_the_bits() {
    let sample = Sample::clouds(11_000, 100, 5, 0.0);
    let narrow: Vec<f32> = sample.values.iter().map(|&value| value as f32).collect();
    let single = sample.on(Matrix::dense(&narrow[..], 11_000, 100).unwrap());
    let run = |data: &Data<'_>, seed| {
        let descent = Descent { learning_rate: Some(0.01), momentum: 0.5, ..epochs(1) };
        parameters(&sgd(Settings::builder().seed(seed), descent).fit(data).unwrap())
    };
    assert_close(&run(&single, 1), &run(&sample.data(), 1), 1e-4);
    assert_eq!(run(&single, 1), run(&single, 1));
    assert_ne!(run(&single, 1), run(&single, 2));
}

#[test]
fn a_class_with_no_weight_keeps_its_column_and_is_never_predicted() {
    let sample = Sample::clouds(90, 4, 3, 0.0);
    for builder in every_loss() {
        let settings =
            sgd(builder.class_weight(ClassWeight::Given(vec![1.0, 0.0, 1.0])), epochs(5));
        let model = settings.fit(&sample.data()).unwrap().model;
        assert!(
            model.score_count() == 3
                && !model.predict(sample.data().matrix(), 1).unwrap().contains(&1)
        );
    }
}

#[test]
fn random_search_improves_with_draws_but_loses_to_sgd() {
    let sample = Sample::clouds(200, 10, 3, 0.0);
    let objective = |optimizer, steps| {
        let descent = Descent { length: Some(Length::Steps(steps)), ..Descent::default() };
        let settings = Settings::builder().optimizer(optimizer).descent(descent).build().unwrap();
        settings.fit(&sample.data()).unwrap().certificate.objective
    };
    let runs =
        [(Optimizer::RandomSearch, 2), (Optimizer::RandomSearch, 300), (Optimizer::Sgd, 300)];
    assert!(runs.map(|(optimizer, steps)| objective(optimizer, steps)).is_sorted_by(|a, b| a > b));
}

#[test]
fn chunks_through_a_saved_trainer_equal_one_run() {
    let sample = Sample::clouds(60, 4, 3, 0.0);
    let descent = Descent {
        momentum: 0.7,
        average_after: Some(20),
        schedule: Some(Schedule::Power(0.3)),
        ..in_order(0.05, 2, 1)
    };
    let settings = sgd(Settings::builder().l1_ratio(0.3), descent);
    let mut trainer = Trainer::new(&settings, 4, 3, Some(60.0)).unwrap();
    for chunk in (0..60).collect::<Vec<u32>>().chunks(2) {
        let chunk = sample.data().with_subset(chunk).unwrap();
        trainer.learn(&chunk).unwrap();
        assert_eq!(trainer.fit(&chunk).unwrap().certificate.lower_bound, None);
        trainer = serde_json::from_str(&serde_json::to_string(&trainer).unwrap()).unwrap();
    }
    let (streamed, whole) =
        (trainer.fit(&sample.data()).unwrap(), settings.fit(&sample.data()).unwrap());
    assert_close(&parameters(&streamed), &parameters(&whole), 1e-12);
    assert!(Trainer::new(&settings, 4, 3, None).is_err(), "C needs the total weight");
}

#[test]
fn a_stream_with_a_found_rate_comes_close_to_the_optimum() {
    let sample = Sample::clouds(20_000, 8, 3, 0.0);
    for loss in [Loss::Hinge, Loss::SquaredHinge, Loss::Softmax] {
        let settings =
            Settings::builder().loss(loss).strength(Strength::Alpha(1e-2)).build().unwrap();
        let mut trainer = Trainer::new(&settings, 8, 3, None).unwrap();
        for chunk in (0..20_000).collect::<Vec<u32>>().chunks(500) {
            trainer.learn(&sample.data().with_subset(chunk).unwrap()).unwrap();
        }
        let optimum = settings.fit(&sample.data()).unwrap().certificate.objective;
        assert!(trainer.fit(&sample.data()).unwrap().certificate.objective < 1.05 * optimum);
    }
}

#[test]
fn several_threads_reach_the_optimum_together() {
    let sample = Sample::clouds(40_000, 120, 3, 0.5);
    let sparse = sample.sparse();
    let builder = Settings::builder().strength(Strength::Alpha(1e-2)).l1_ratio(0.2).threads(3);
    let optimum =
        builder.clone().build().unwrap().fit(&sample.data()).unwrap().certificate.objective;
    for (data, momentum) in [(sample.data(), 0.0), (sample.on(sparse.view()), 0.5)] {
        let run = || sgd(builder.clone(), Descent { momentum, ..epochs(2) }).fit(&data).unwrap();
        let fit = run();
        assert!(
            fit.certificate.objective < 1.01 * optimum,
            "{:?} against {optimum}",
            fit.certificate
        );
        assert_eq!(fit.model, run().model);
    }
}

#[test]
fn standardising_centres_an_offset_column_of_sparse_rows() {
    let mut sample = Sample::clouds(400, 12, 2, 0.8);
    // A year, missing from one row.
    (1..400).for_each(|row| sample.values[row * 12 + 5] += 2000.0);
    let sparse = sample.sparse();
    let (data, builder) =
        (sample.on(sparse.view()), Settings::builder().standardize(true).c(0.1).l1_ratio(0.3));
    let optimum = builder.clone().build().unwrap().fit(&data).unwrap().certificate.objective;
    assert!(sgd(builder, epochs(30)).fit(&data).unwrap().certificate.objective < 1.01 * optimum);
}

#[test]
fn a_found_rate_copes_with_columns_of_very_different_scales() {
    let mut sample = Sample::clouds(500, 8, 3, 0.3);
    for row in sample.values.chunks_mut(8) {
        (row[1], row[4], row[6]) = (1e3 * row[1], 2000.0 + row[4], 1.7e9 + 1e6 * row[6]);
    }
    let sparse = sample.sparse();
    let with_l1 = every_loss().map(|builder| builder.l1_ratio(1.0)).step_by(2);
    for builder in every_loss().chain(with_l1).map(|builder| builder.c(0.05)) {
        let optimum =
            builder.clone().build().unwrap().fit(&sample.data()).unwrap().certificate.objective;
        for data in [sample.data(), sample.on(sparse.view())] {
            let settings = sgd(builder.clone(), epochs(30));
            let proof = settings.fit(&data).unwrap().certificate;
            assert!(proof.objective < 1.02 * optimum, "{builder:?}: {proof:?} against {optimum}");

            let mut trainer = Trainer::new(&settings, 8, 3, Some(500.0)).unwrap();
            (0..30).for_each(|_| _ = trainer.learn(&data).unwrap());
            let proof = trainer.fit(&data).unwrap().certificate;
            assert!(proof.objective < 1.1 * optimum, "{builder:?}: {proof:?} against {optimum}");
        }
    }
}

/// Clouds whose columns have sizes from 0.1 to 1,000, and lie far from zero.
fn unscaled(rows: usize) -> Sample {
    let mut sample = Sample::clouds(rows, 5, 3, 0.0);
    for (at, value) in sample.values.iter_mut().enumerate() {
        *value = (*value + 10.0) * 10f64.powi(at as i32 % 5 - 1);
    }
    sample
}

#[test]
fn the_size_of_a_streams_chunks_hardly_matters() {
    let sample = unscaled(3000);
    let (data, rows) = (sample.data(), (0..3000).collect::<Vec<u32>>());
    for loss in [Loss::Hinge, Loss::SquaredHinge, Loss::Softmax] {
        let settings =
            Settings::builder().loss(loss).strength(Strength::Alpha(1e-4)).build().unwrap();
        let accuracy = |first: usize, later: usize| {
            let mut trainer = Trainer::new(&settings, 5, 3, None).unwrap();
            for chunk in [&rows[..first]].into_iter().chain(rows[first..].chunks(later)) {
                trainer.learn(&data.with_subset(chunk).unwrap()).unwrap();
            }
            trainer.model().unwrap().evaluate(&data, 1).unwrap().accuracy
        };
        let large = accuracy(500, 500);
        for (first, later) in [(1, 1), (10, 10), (31, 31), (40, 40), (2, 1000), (2500, 1)] {
            let found = accuracy(first, later);
            assert!(found > large - 0.03, "{loss:?}, {first} then {later}: {found}, not {large}");
        }
    }
}

#[test]
fn a_damaged_trainer_is_refused_or_works_but_never_panics() {
    use serde_json::{Value, json};

    fn places(value: &Value, path: String, found: &mut Vec<String>) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(key, part)| places(part, format!("{path}/{key}"), found));
            }
            Value::Array(parts) if !parts.is_empty() => {
                let last = parts.len() - 1;
                places(&parts[last], format!("{path}/{last}"), found);
            }
            _ => {}
        }
        found.push(path);
    }

    let sample = unscaled(300);
    let (sparse, rows) = (sample.sparse(), (0..300).collect::<Vec<u32>>());
    let descent = Descent { momentum: 0.5, average_after: Some(0), ..Descent::default() };
    let settings = sgd(Settings::builder().strength(Strength::Alpha(1e-4)), descent);
    for (data, learnt) in [(sample.data(), 300), (sample.on(sparse.view()), 40)] {
        let mut trainer = Trainer::new(&settings, 5, 3, None).unwrap();
        trainer.learn(&data.with_subset(&rows[..learnt]).unwrap()).unwrap();
        let (whole, mut paths, mut refused) = (json!(trainer), Vec::new(), 0);
        places(&whole, String::new(), &mut paths);
        for path in paths.iter().filter(|path| !path.starts_with("/settings")) {
            for wrong in [json!(0), json!(7), json!(u64::MAX), json!([]), json!([9]), json!(null)] {
                let mut damaged = whole.clone();
                *damaged.pointer_mut(path).unwrap() = wrong;
                let Ok(mut trainer) = serde_json::from_value::<Trainer>(damaged) else {
                    refused += 1;
                    continue;
                };
                let chunk = data.with_subset(&rows[..30]).unwrap();
                _ = (trainer.learn(&chunk), trainer.fit(&chunk));
            }
        }
        assert!(refused > paths.len());
    }
}
