use hingeline::{
    Bias, Descent, Link, Loss, Model, Multiclass, Optimizer, Settings, check_gradient, row_losses,
};

use crate::samples::{Sample, assert_close, every_loss};

const SCORES: [f64; 9] = [3.2, 5.1, -1.7, 1.3, 4.9, 2.0, 2.2, 2.5, -3.1];

fn losses(loss: Loss, multiclass: Multiclass, scores: &[f64]) -> Vec<f64> {
    let settings = Settings::builder().loss(loss).multiclass(multiclass).build().unwrap();
    row_losses(&settings, scores, 3, &[0, 1, 2][..scores.len() / 3]).unwrap()
}

#[test]
fn the_textbook_scores_have_the_textbook_losses() {
    assert_close(&losses(Loss::Hinge, Multiclass::Joint, &SCORES), &[2.9, 0.0, 12.9], 1e-12);
    assert_close(&losses(Loss::Hinge, Multiclass::CrammerSinger, &SCORES), &[2.9, 0.0, 6.6], 1e-12);
    assert_close(
        &losses(Loss::SquaredHinge, Multiclass::Joint, &SCORES),
        &[8.41, 0.0, 83.25],
        1e-12,
    );
    assert_close(
        &losses(Loss::Softmax, Multiclass::Joint, &SCORES),
        &[2.0404, 0.0791, 6.1565],
        5e-5,
    );

    let softmax = Model::new(Vec::new(), vec![0.0; 3], Link::Softmax).unwrap();
    assert_close(&softmax.probabilities(&SCORES[..3]).unwrap(), &[0.1300, 0.8690, 0.0010], 5e-5);
    let far = softmax.probabilities(&[-1000.0, -1001.0, -1002.0]).unwrap();
    assert_close(&far, &[0.6652, 0.2447, 0.0900], 5e-5);
}

#[test]
fn zero_scores_cost_k_less_one_or_ln_k_and_doubling_keeps_a_zero_hinge() {
    assert_eq!(losses(Loss::Hinge, Multiclass::Joint, &[0.0; 3]), [2.0]);
    assert_close(&losses(Loss::Softmax, Multiclass::Joint, &[0.0; 3]), &[3f64.ln()], 1e-15);
    for factor in [1.0, 2.0] {
        assert_eq!(
            losses(Loss::Hinge, Multiclass::Joint, &[3.0, 2.0, -1.0].map(|f| f * factor)),
            [0.0]
        );
    }
}

#[test]
fn l2_prefers_spread_weights_and_l1_is_indifferent() {
    let sample = Sample::new(&[1.0, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0], &[1, 0]);
    let penalty = |l1_ratio: f64, weights: [f64; 4]| {
        let model = Model::new(weights.to_vec(), vec![0.0], Link::None).unwrap();
        let settings = Settings::builder().l1_ratio(l1_ratio).build().unwrap();
        settings.certify(&sample.data(), &model).unwrap().penalty
    };
    let (peaked, spread) = ([1.0, 0.0, 0.0, 0.0], [0.25; 4]);
    assert_eq!([2.0 * penalty(0.0, peaked), 2.0 * penalty(0.0, spread)], [1.0, 0.25]);
    assert_eq!([penalty(1.0, peaked), penalty(1.0, spread)], [1.0, 1.0]);
}

#[test]
fn every_loss_passes_its_checks_at_any_scale() {
    for (classes, scale) in [(2, 1.0), (4, 1e6), (3, 1e-4)] {
        let mut sample = Sample::clouds(80, 6, classes, 0.4);
        sample.values.iter_mut().for_each(|value| *value *= scale);
        let sparse = sample.sparse();
        for builder in every_loss() {
            let other = builder
                .clone()
                .l1_ratio(0.5)
                .margin(2.0)
                .bias(Bias::Penalised(3.0))
                .standardize(true);
            for (builder, data) in [(builder, sample.data()), (other, sample.on(sparse.view()))] {
                let checks = builder.build().unwrap().check(&data).unwrap();
                assert!(checks.passed && checks.gradient.comparisons.len() >= 6, "{checks:#?}");
            }
        }
    }
}

#[test]
fn a_slightly_wrong_gradient_fails() {
    let function = |x: &[f64]| x[0].sin() * x[1].exp() + 1e4;
    let (sin, cos) = 0.7f64.sin_cos();
    let check =
        |gradient: [f64; 2]| check_gradient(function, &gradient, &[0.7, 0.0], 20, 0).unwrap();
    assert!(check([cos, sin]).passed);
    let wrong = check([cos, 1.001 * sin]);
    assert!(!wrong.passed && wrong.comparisons[0].index == 1);
}

#[test]
fn the_check_steps_around_a_kink_and_is_not_fooled_by_one() {
    let hinges = |x: &[f64]| x.iter().map(|x| (1.0 - x).max(0.0)).sum();
    let point = [1.0 - 1e-6, 1.0, 1.0 + 3e-6];
    let right = check_gradient(hinges, &[-1.0, 0.0, 0.0], &point, 3, 0).unwrap();
    assert!(right.passed && right.kinks == [1], "{right:?}");
    assert!(!check_gradient(hinges, &[-0.55, 0.0, 0.0], &point, 3, 0).unwrap().passed);
    assert!(!check_gradient(hinges, &[0.0], &[1.0], 3, 0).unwrap().passed, "nothing was compared");
}

#[test]
fn the_suggested_rate_beats_rates_far_from_it() {
    let sample = Sample::clouds(600, 8, 3, 0.0);
    let suggested = Settings::default().check(&sample.data()).unwrap().rates.suggested;
    let objective = |factor: f64| {
        let descent = Descent { learning_rate: Some(factor * suggested), ..Descent::default() };
        let fit = Settings::builder()
            .optimizer(Optimizer::Sgd)
            .descent(descent)
            .build()
            .unwrap()
            .fit(&sample.data());
        fit.map_or(f64::INFINITY, |fit| fit.certificate.objective)
    };
    assert!(objective(1.0) < objective(0.01) && objective(1.0) < objective(30.0));
}
