//! Properties of the exact fits, on seeded random problems.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hingeline::remote::{self, Answer, Question};
use hingeline::{Bias, Control, Error, Fit, Loss, Matrix, Multiclass, Progress, Settings, Stop};

use crate::random::Problem;
use crate::samples::Sample;

/// Each fit's bound must lie under the other's objective, and both must be certified.
pub fn agree(a: &Fit, b: &Fit) -> bool {
    let under = |a: &Fit, b: &Fit| {
        a.certificate.lower_bound.unwrap() <= b.certificate.objective * (1.0 + 1e-9)
    };
    under(a, b) && under(b, a) && a.certificate.converged() && b.certificate.converged()
}

/// Runs `holds` on each seed, and lists those where it fails. `HINGELINE_SEEDS=0..10000` runs more.
pub fn for_seeds(seeds: impl Iterator<Item = u64>, holds: impl Fn(u64, Problem) -> bool) {
    let seeds: Vec<u64> = std::env::var("HINGELINE_SEEDS").map_or(seeds.collect(), |range| {
        let (start, end) = range.split_once("..").expect("a range");
        (start.parse().unwrap()..end.parse().unwrap()).collect()
    });
    let failed: Vec<u64> =
        seeds.into_iter().filter(|&seed| !holds(seed, Problem::new(seed))).collect();
    assert!(failed.is_empty(), "failed on seeds {failed:?}");
}

#[test]
fn degenerate_problems_get_true_certificates_dense_and_sparse() {
    for_seeds(0..400, |_, problem| {
        let sparse = problem.sample.sparse();
        let fit = problem.fit(&problem.data());
        let other =
            problem.fit(&problem.sample.on(sparse.view()).with_weights(&problem.weights).unwrap());
        let (claimed, actual) = (fit.certificate.objective, problem.objective(&fit.model));
        // Rounding in a score at the margin is multiplied by C.
        let slack = 1e-9 * actual + 1e-12 * fit.certificate.c.unwrap();
        (claimed - actual).abs() <= slack
            && fit.certificate.gap().unwrap() <= 1e-4
            && agree(&fit, &other)
    });
}

#[test]
fn one_score_against_the_rest_does_not_stall_the_others() {
    let problem = Problem::new(3799);
    assert!(problem.fit(&problem.data()).certificate.converged());
}

#[test]
fn weights_are_repeats_and_the_order_of_rows_is_nothing() {
    for_seeds(1000..1100, |_, problem| {
        let (columns, sample) = (problem.sample.columns(), &problem.sample);
        let rows =
            (0..sample.labels.len()).rev().flat_map(|row| vec![row; problem.weights[row] as usize]);
        let values: Vec<f64> = rows
            .clone()
            .flat_map(|row| &sample.values[row * columns..][..columns])
            .copied()
            .collect();
        let repeated =
            Sample::new(&values, &rows.map(|row| sample.labels[row]).collect::<Vec<_>>());
        agree(&problem.fit(&problem.data()), &problem.fit(&repeated.data()))
    });
}

#[test]
fn a_free_bias_absorbs_a_shift_of_the_columns() {
    for_seeds(2000..2100, |_, mut problem| {
        problem.settings.bias = Bias::Free;
        // On this grid, adding the shift is exact.
        problem.sample.values.iter_mut().for_each(|x| *x = (*x * 65536.0).round() / 65536.0);
        let fit = problem.fit(&problem.data());
        problem.sample.values.iter_mut().for_each(|x| *x += 1.7e9);
        agree(&fit, &problem.fit(&problem.data()))
    });
}

fn forms() -> impl Iterator<Item = hingeline::SettingsBuilder> {
    let joint =
        [Loss::Hinge, Loss::SquaredHinge, Loss::Softmax].map(|loss| (loss, Multiclass::Joint));
    let forms = joint.into_iter().chain([
        (Loss::SquaredHinge, Multiclass::OneVsRest),
        (Loss::Hinge, Multiclass::CrammerSinger),
    ]);
    forms.map(|(loss, scheme)| Settings::builder().loss(loss).multiclass(scheme).c(0.1))
}

#[test]
fn thread_counts_agree_and_each_repeats_its_bits() {
    for sample in [Sample::clouds(4000, 40, 3, 0.0), Sample::clouds(600, 3000, 3, 0.99)] {
        for settings in forms() {
            let fit = |threads| {
                settings.clone().threads(threads).build().unwrap().fit(&sample.data()).unwrap()
            };
            assert!(agree(&fit(1), &fit(3)), "{settings:?}");
            assert_eq!(fit(3).model, fit(3).model, "{settings:?}");
        }
    }
}

#[test]
fn blocks_that_keep_no_state_reach_the_same_optimum() {
    for (classes, l1_ratio) in [(2, 0.0), (2, 1.0), (3, 0.0)] {
        let sample = Sample::clouds(18_000, 11, classes, 0.3);
        let sparse = sample.sparse();
        // One block is empty, one holds a single class, and their storage differs.
        let (first, rest): (Vec<u32>, Vec<u32>) =
            (0..18_000).partition(|&row| row < 3000 && sample.labels[row as usize] == 0);
        let blocks =
            [(sample.data(), &[][..]), (sample.on(sparse.view()), &first), (sample.data(), &rest)];
        let ask = |question: &Question| {
            (0..).zip(&blocks).try_fold(Answer::default(), |merged, (id, (data, rows))| {
                Ok(merged.merge(question.answer(&data.with_subset(rows)?, id, 1)?))
            })
        };
        for settings in forms() {
            let settings = settings.l1_ratio(l1_ratio).standardize(l1_ratio > 0.0).build().unwrap();
            let fit = remote::fit(
                &settings,
                ask(&Question::survey()).unwrap(),
                classes,
                &ask,
                Control::default(),
            )
            .unwrap();
            assert!(agree(&fit, &settings.fit(&sample.data()).unwrap()), "{settings:?}");
        }
    }
}

#[test]
fn a_warm_start_at_the_optimum_takes_no_step() {
    for sample in [
        Sample::clouds(50, 3, 3, 0.0),
        Sample::clouds(3000, 20, 3, 0.0),
        Sample::clouds(600, 3000, 2, 0.99),
    ] {
        for settings in forms() {
            let fit = settings.clone().tol(1e-7).build().unwrap().fit(&sample.data()).unwrap();
            let control = Control { warm_start: Some(&fit), ..Control::default() };
            let again =
                settings.clone().build().unwrap().fit_with(&sample.data(), control).unwrap();
            assert!(
                agree(&fit, &again) && again.certificate.steps == 0,
                "{settings:?}: {:?}",
                again.certificate
            );
        }
    }
}

#[test]
fn a_fit_that_is_stopped_says_why_and_still_bounds_the_optimum() {
    let sample = Sample::clouds(3000, 20, 3, 0.0);
    for settings in forms().flat_map(|settings| [settings.clone(), settings.l1_ratio(1.0)]) {
        let optimum = settings.clone().build().unwrap().fit(&sample.data()).unwrap().certificate;
        let cancel = AtomicBool::new(false);
        let observer = |_: &Progress| cancel.store(true, Ordering::Relaxed);
        let cancelling =
            Control { observer: Some(&observer), cancel: Some(&cancel), ..Control::default() };
        for (settings, control, stop) in [
            (settings.clone().max_steps(Some(1)), Control::default(), Stop::StepLimit),
            (
                settings.clone().time_limit(Some(Duration::ZERO)),
                Control::default(),
                Stop::TimeLimit,
            ),
            (settings.clone(), cancelling, Stop::Cancelled),
        ] {
            let early =
                settings.build().unwrap().fit_with(&sample.data(), control).unwrap().certificate;
            assert_eq!(early.stop, stop);
            assert!(
                early.lower_bound.unwrap() <= optimum.objective
                    && early.objective > optimum.objective
            );
        }
    }
}

#[test]
fn a_bad_entry_is_named_in_the_caller_s_numbering() {
    for (zeros, bad) in [(0.0, f64::NAN), (0.95, f64::INFINITY), (0.0, 1e100)] {
        let mut sample = Sample::clouds(3000, 50, 2, zeros);
        sample.values[1234 * 50 + 7] = bad;
        let rows: Vec<u32> = (1000..3000).collect();
        let error =
            Settings::default().fit(&sample.data().with_subset(&rows).unwrap()).unwrap_err();
        assert!(matches!(error, Error::Feature { row: 1234, column: 7, .. }), "{error}");
    }
    assert!(Matrix::dense(&[1.0; 5][..], 2, 3).is_err());
}

#[test]
fn many_predictions_follow_the_f64_scores_even_in_near_ties() {
    let sample = Sample::clouds(3000, 40, 3, 0.0);
    // The second and third scores differ by far less than f32 can see.
    let weight = |at: usize| {
        if at.is_multiple_of(3) { 0.0 } else { ((at / 3) as f64).sin() + 1e-10 * (at as f64).cos() }
    };
    let model =
        hingeline::Model::new((0..120).map(weight).collect(), vec![0.0; 3], hingeline::Link::None)
            .unwrap();
    let x = sample.data().matrix();
    let expected: Vec<u32> =
        model.scores(x, 1).unwrap().chunks(3).map(hingeline::Model::class_of).collect();
    assert!((0..3).all(|class| expected.contains(&class)));
    assert_eq!(model.predict(x, 2).unwrap(), expected);
}

#[test]
fn an_unscaled_column_beside_many_categories_is_certified_in_few_steps() {
    let (rows, categories, mut random) = (20_000, 3000, fastrand::Rng::with_seed(3));
    let (mut values, mut indices, mut labels) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..rows {
        let (amount, category) = (5000.0 * random.f64(), random.u32(1..categories));
        values.extend([amount, 1.0]);
        indices.extend([0, category]);
        labels.push(u32::from(amount + 500.0 * f64::from(category % 3) > 6000.0 * random.f64()));
    }
    let offsets: Vec<usize> = (0..=rows).map(|row| 2 * row).collect();
    let x = Matrix::csr(&values[..], &indices, &offsets, categories as usize).unwrap();
    let data = hingeline::Data::new(x, &labels, 2).unwrap();
    let fit = |tol| Settings::builder().loss(Loss::Softmax).tol(tol).build().unwrap().fit(&data);
    let (usual, tight) = (fit(1e-4).unwrap(), fit(1e-9).unwrap());
    assert!(agree(&usual, &tight) && usual.certificate.steps < 15, "{:?}", usual.certificate);
}

#[test]
fn an_l1_squared_hinge_on_wide_rows_reaches_a_large_c_in_few_steps() {
    let sample = Sample::clouds(80, 1500, 2, 0.0);
    let settings = Settings::builder().loss(Loss::SquaredHinge).l1_ratio(1.0).c(1e5);
    let certificate = settings.build().unwrap().fit(&sample.data()).unwrap().certificate;
    assert!(certificate.converged() && certificate.steps < 60, "{certificate:?}");
}
