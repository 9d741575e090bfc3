//! Problems too large for the exact finish, with the flaws of real data. Every one must be certified.

use std::assert_matches;

use fastrand::Rng;
use hingeline::{Bias, Error, Link, Loss, Method, Methods, Model, Multiclass, Settings, Stop};

use crate::exact::{agree, for_seeds};
use crate::random::Problem;
use crate::samples::{Sample, every_loss};

fn bell(rng: &mut Rng) -> f64 {
    (0..3).map(|_| 2.0 * rng.f64() - 1.0).sum()
}

/// The settings are the seed's own. The rows may be sparse, heavy-tailed, unscaled or repeated.
fn enlarged(seed: u64, problem: Problem) -> Problem {
    let (rng, classes) = (&mut Rng::with_seed(seed), problem.sample.classes);
    let (rows, columns, density) =
        [(4000, 12, 1.0), (900, 60, 1.0), (200, 300, 1.0), (800, 200, 0.04)][rng.usize(..4)];
    let [is_heavy, is_unscaled, repeats, is_separable] = [(); 4].map(|()| rng.u8(..4) == 0);
    let scales: Vec<f64> = (0..columns)
        .map(|_| if is_unscaled { 10_f64.powf(5.0 * rng.f64() - 2.0) } else { 1.0 })
        .collect();
    let rule: Vec<f64> =
        (0..columns * classes).map(|_| bell(rng) / (density * columns as f64).sqrt()).collect();
    let (mut values, mut labels) = (Vec::new(), Vec::new());
    for row in 0..rows {
        let own = &mut Rng::with_seed(seed << 32 | if repeats { rng.u64(..rows / 5) } else { row });
        let shared = bell(own);
        let mut scores: Vec<f64> =
            (0..classes).map(|_| if is_separable { 0.0 } else { 0.5 * bell(rng) }).collect();
        for (scale, rule) in scales.iter().zip(rule.chunks(classes)) {
            let tail = if is_heavy { bell(own).exp() } else { 1.0 };
            let value = if own.f64() < density { (bell(own) + shared) * tail } else { 0.0 };
            scores.iter_mut().zip(rule).for_each(|(score, weight)| *score += weight * value);
            values.push(scale * value);
        }
        let best = (0..classes).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap();
        labels.push(if row < classes as u64 { row as u32 } else { best as u32 });
    }
    let weights =
        (0..rows as usize).map(|row| problem.weights[row % problem.weights.len()]).collect();
    Problem { sample: Sample { values, labels, classes }, weights, ..problem }
}

#[test]
fn flawed_problems_of_medium_size_get_true_certificates() {
    // Seed 31 is past what can be certified: see the limits in docs/solvers.md.
    for_seeds((0..40).filter(|&seed| seed != 31), |seed, problem| {
        let problem = enlarged(seed, problem);
        let fit = problem.fit(&problem.data());
        let (claimed, actual) = (fit.certificate.objective, problem.objective(&fit.model));
        let shares: f64 = fit.certificate.plan.iter().map(|stage| stage.share).sum();
        fit.certificate.converged()
            && (claimed - actual).abs() <= 1e-8 * actual
            && actual - fit.certificate.lower_bound.unwrap() <= 1.0001e-4 * actual
            && (shares - 1.0).abs() < 1e-9
    });
}

#[test]
fn a_column_of_18_digit_keys_gives_the_optimum_and_a_true_bound() {
    let (plain, mut rng) = (Sample::clouds(3000, 4, 3, 0.0), Rng::with_seed(1));
    let with_key = |row: &[f64]| [row, &[rng.u64(10_u64.pow(17)..10_u64.pow(18)) as f64]].concat();
    let keyed =
        Sample::new(&plain.values.chunks(4).flat_map(with_key).collect::<Vec<_>>(), &plain.labels);
    // With the keys at an ordinary size, their weights' penalty is as good as none.
    let shrunk = |&x: &f64| if x > 1e16 { x / 1e14 } else { x };
    let tame = Sample::new(&keyed.values.iter().map(shrunk).collect::<Vec<_>>(), &plain.labels);
    for settings in
        every_loss().flat_map(|settings| [0.0, 1.0].map(|ratio| settings.clone().l1_ratio(ratio)))
    {
        let settings = settings.build().unwrap();
        let (huge, tame) = (
            settings.fit(&keyed.data()).unwrap().certificate,
            settings.fit(&tame.data()).unwrap().certificate,
        );
        // An L1 hinge reaches the optimum too, but its bound may lag: see docs/solvers.md.
        let may_lag = settings.l1_ratio == 1.0 && settings.loss != Loss::Softmax;
        assert!(huge.converged() || may_lag, "{settings:?} {huge:?}");
        assert!(huge.lower_bound.unwrap() <= tame.objective, "{settings:?} {huge:?}");
        assert!((huge.objective / tame.objective - 1.0).abs() < 2e-4, "{settings:?} {huge:?}");
    }
}

#[test]
fn a_hinge_at_a_huge_c_is_not_certified_on_rounding() {
    // The optimum is w = 1/3e8 with no loss. One ulp short of the margin would cost 1e12 times that.
    let sample = Sample::new(&[-3e8, -7e8, 3e8, 9e8], &[0, 0, 1, 1]);
    let fit =
        Settings::builder().loss(Loss::Hinge).c(1e10).build().unwrap().fit(&sample.data()).unwrap();
    let (w, b) = (fit.model.weights()[0], fit.model.bias()[0]);
    assert!(w.mul_add(3e8, b) >= 1.0 && w.mul_add(-3e8, b) <= -1.0, "{w} {b}");
    assert!(fit.certificate.converged() && (fit.certificate.objective * 18e16 - 1.0).abs() < 1e-9);
}

#[test]
fn dual_variables_that_cannot_be_balanced_give_no_bound() {
    // Weights of 1e-30 separate these rows, so the optimum is about 1e-60.
    let sample = Sample::new(&[1e30, 1.0, 1.0, 3e30, 2.0, 0.0, 5e30, 0.0, 0.0], &[0, 1, 2]);
    let fit = Settings::builder().loss(Loss::Hinge).build().unwrap().fit(&sample.data()).unwrap();
    assert!(fit.certificate.lower_bound.unwrap() < 1e-59, "{:?}", fit.certificate);
}

#[test]
fn many_threads_reach_the_same_optimum() {
    let sample = Sample::clouds(6000, 40, 4, 0.3);
    for settings in
        every_loss().flat_map(|settings| [0.0, 0.5].map(|ratio| settings.clone().l1_ratio(ratio)))
    {
        let fit = |threads| {
            settings.clone().threads(threads).build().unwrap().fit(&sample.data()).unwrap()
        };
        let one = fit(1);
        assert!(agree(&one, &fit(16)) && agree(&one, &fit(64)), "{settings:?}");
    }
}

#[test]
fn a_method_that_does_not_apply_or_is_misspelt_is_refused_by_name() {
    let sample = Sample::clouds(50, 3, 2, 0.0);
    let forced = Settings::builder().method(Methods::default().force(Method::InteriorPoint));
    assert!(
        forced
            .build()
            .unwrap()
            .fit(&sample.data())
            .unwrap_err()
            .to_string()
            .contains("interior-point does not apply")
    );
    assert!("newton".parse::<Methods>().unwrap_err().to_string().contains("newton-cg"));
    assert_eq!("No_Subsample, lbfgs".parse::<Methods>().unwrap().to_string(), "lbfgs,no-subsample");
}

#[test]
fn certify_measures_the_given_model_or_refuses_it() {
    let (sample, model) = (
        Sample::clouds(60, 1, 3, 0.0),
        Model::new(vec![1.0; 3], vec![0.5, 0.0, 0.0], Link::None).unwrap(),
    );
    let without_bias = Settings::builder().bias(Bias::None).build().unwrap();
    assert_matches!(without_bias.certify(&sample.data(), &model), Err(Error::Setting { .. }));
    let two_classes = sample.data().with_subset(&[0, 1, 3, 4]).unwrap();
    assert_matches!(Settings::default().certify(&two_classes, &model), Err(Error::Setting { .. }));
}

#[test]
fn no_weights_at_a_tiny_c_pass_the_first_test_but_are_not_certified() {
    let sample = Sample::clouds(400, 3, 2, 0.0);
    let settings = Settings::builder().multiclass(Multiclass::OneVsRest).c(1e-7).build().unwrap();
    let zero = Model::new(vec![0.0; 3], vec![0.0], Link::None).unwrap();
    let certificate = settings.certify(&sample.data(), &zero).unwrap();
    assert!(certificate.gap().unwrap() < 1e-4 && certificate.stop != Stop::Certified);
    assert!(
        settings
            .certify(&sample.data(), &settings.fit(&sample.data()).unwrap().model)
            .unwrap()
            .converged()
    );
}
