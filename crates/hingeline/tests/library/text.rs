//! SGD with a found rate on long sparse rows, which it takes in turn.

use hingeline::{
    Bias, ClassWeight, Descent, EarlyStopping, Length, Loss, Multiclass, Optimizer, Settings,
    SettingsBuilder, Strength, Trainer,
};

use crate::samples::Text;

fn sgd(builder: &SettingsBuilder, epochs: usize, descent: Descent) -> Settings {
    let descent = Descent { length: Some(Length::Epochs(epochs)), ..descent };
    builder.clone().optimizer(Optimizer::Sgd).descent(descent).build().unwrap()
}

#[test]
fn every_loss_and_penalty_comes_close_to_the_optimum() {
    let text = Text::new(9000, 30_000, 120, 2);
    let weights: Vec<f64> = (0..9000).map(|row| f64::from(row % 4)).collect();
    for loss in [Loss::Hinge, Loss::SquaredHinge, Loss::Softmax] {
        let plain = Settings::builder().loss(loss).strength(Strength::Alpha(3e-4));
        let weighted = plain.clone().class_weight(ClassWeight::Given(vec![2.0, 1.0]));
        for (builder, data) in [
            (plain.clone().threads(1), text.data()),
            (plain.l1_ratio(1.0).threads(2), text.data()),
            (
                weighted.l1_ratio(0.3).bias(Bias::Penalised(2.0)).threads(3),
                text.data().with_weights(&weights).unwrap(),
            ),
        ] {
            let exact = builder.clone().tol(1e-3).build().unwrap().fit(&data).unwrap();
            let fit = sgd(&builder, 15, Descent::default()).fit(&data).unwrap();
            let (proof, optimum) = (&fit.certificate, exact.certificate.objective);
            let near = proof.lower_bound.unwrap() <= optimum && proof.objective < 1.02 * optimum;
            assert!(near, "{builder:?}: {proof:?} against {optimum}");
            let [used, needed] =
                [&fit, &exact].map(|fit| fit.model.weights().iter().filter(|&&w| w != 0.0).count());
            assert!(used < 3 * needed, "{builder:?}: {used} weights, where {needed} would do");
            let last = fit.history.last().unwrap().objective;
            assert!((last / optimum - 1.0).abs() < 0.2, "{builder:?}: {last} against {optimum}");
        }
    }
}

#[test]
fn dropout_scaled_columns_averages_and_streams_work_on_them_too() {
    let text = Text::new(3000, 5000, 100, 2);
    let (data, builder) = (text.data(), Settings::builder().loss(Loss::Hinge).l1_ratio(0.2));
    let builder = builder.strength(Strength::Alpha(1e-3));
    let early_stopping = Some(EarlyStopping { holdout: Some(0.02), ..EarlyStopping::default() });
    for (builder, descent) in [
        (builder.clone(), Descent { dropout: 0.02, ..Descent::default() }),
        (builder.clone(), Descent { average_after: Some(9000), ..Descent::default() }),
        (builder.clone(), Descent { early_stopping, ..Descent::default() }),
        (builder.clone().standardize(true).strength(Strength::Alpha(0.3)), Descent::default()),
    ] {
        let optimum = builder.clone().build().unwrap().fit(&data).unwrap().certificate.objective;
        let proof = sgd(&builder, 20, descent).fit(&data).unwrap().certificate;
        assert!(proof.objective < 1.03 * optimum, "{proof:?} against {optimum}");
    }
    let settings = builder.build().unwrap();
    let mut trainer = Trainer::new(&settings, 5000, 2, None).unwrap();
    for chunk in (0..3000).collect::<Vec<u32>>().chunks(500).cycle().take(60) {
        trainer.learn(&data.with_subset(chunk).unwrap()).unwrap();
    }
    let optimum = settings.fit(&data).unwrap().certificate.objective;
    assert!(trainer.fit(&data).unwrap().certificate.objective < 1.03 * optimum);
}

#[test]
fn the_search_stays_below_the_rates_that_the_penalty_makes_alike() {
    let text = Text::new(1000, 200_000, 40, 2);
    let builder = Settings::builder().loss(Loss::Softmax).strength(Strength::Alpha(1e-2));
    for seed in 0..3 {
        let descent =
            Descent { early_stopping: Some(EarlyStopping::default()), ..Descent::default() };
        let fit = sgd(&builder.clone().seed(seed), 1000, descent).fit(&text.data()).unwrap();
        let rate = fit.certificate.solver.rsplit(' ').next().unwrap().trim_end_matches(')');
        assert!(rate.parse::<f64>().unwrap() <= 1e2, "{}", fit.certificate.solver);
    }
}

#[test]
fn the_search_does_not_settle_for_standing_still_under_l1() {
    let text = Text::new(6000, 200_000, 300, 3);
    let builder = Settings::builder().multiclass(Multiclass::CrammerSinger).loss(Loss::Hinge);
    let builder = builder.l1_ratio(1.0).strength(Strength::Alpha(3e-4));
    let fit = sgd(&builder, 2, Descent::default()).fit(&text.data()).unwrap();
    let start = fit.history[0].objective;
    assert!(fit.certificate.objective < 0.97 * start, "{:?} from {start}", fit.certificate);
}
