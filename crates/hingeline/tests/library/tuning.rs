use std::sync::atomic::AtomicBool;

use hingeline::{Control, Data, Error, Grid, Loss, Metric, Model, Search, Settings, Split};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::samples::{Sample, assert_close};

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::with_cases(64) })]

    #[test]
    fn folds_are_a_stratified_partition(
        mut labels in prop::collection::vec(0..4u32, 8..80), count in 2..7usize, seed: u64,
    ) {
        labels.extend([0, 1]);
        let sample = Sample::new(&vec![0.0; labels.len()], &labels);
        let folds = Split::folds(&sample.data(), count, seed).unwrap();
        let every: Vec<u32> = (0..labels.len() as u32).collect();
        let sorted = |mut rows: Vec<u32>| { rows.sort_unstable(); rows };
        prop_assert_eq!(&sorted(folds.iter().flat_map(|fold| fold.validation.clone()).collect()), &every);
        for fold in &folds {
            prop_assert_eq!(&sorted([&fold.training[..], &fold.validation].concat()), &every);
            for class in 0..4 {
                let size = |rows: &[u32]| rows.iter().filter(|&&row| labels[row as usize] == class).count() as f64;
                prop_assert!((size(&fold.validation) - size(&every) / count as f64).abs() < 1.0);
            }
        }
        prop_assert_eq!(folds, Split::folds(&sample.data(), count, seed).unwrap());
    }
}

#[test]
fn a_holdout_takes_its_share_but_never_a_last_row() {
    let labels = [vec![0; 80], vec![1; 20], vec![2]].concat();
    let split = Split::holdout(&Sample::new(&[0.0; 101], &labels).data(), 0.25, 3).unwrap();
    let held =
        |class| split.validation.iter().filter(|&&row| labels[row as usize] == class).count();
    assert_eq!([held(0), held(1), held(2)], [20, 5, 0]);
}

#[test]
fn a_warm_path_equals_cold_fits_on_copies_of_the_folds() {
    let sample = Sample::clouds(90, 5, 3, 0.0);
    let folds = Split::folds(&sample.data(), 3, 0).unwrap();
    let copy = |rows: &[u32]| {
        let values = rows.iter().flat_map(|&row| sample.values[row as usize * 5..][..5].to_vec());
        let labels: Vec<u32> = rows.iter().map(|&row| sample.labels[row as usize]).collect();
        Sample::new(&values.collect::<Vec<_>>(), &labels)
    };
    // A copy knows nothing of the other rows, so this also shows that scaling is learnt in the fold.
    let base = Settings::builder().standardize(true).tol(1e-10);
    let grid = Grid::Given(vec![1.0, 0.03, 10.0]);
    let search =
        Search { grid, l1_ratios: vec![0.0, 0.7], metric: Metric::LogLoss, observer: None };
    let path =
        search.path(&base.clone().build().unwrap(), &sample.data(), &folds, Control::default());
    for point in path.unwrap().points {
        let settings = base.clone().c(point.c).l1_ratio(point.l1_ratio).build().unwrap();
        for (fold, warm) in folds.iter().zip(&point.folds) {
            let model = settings.fit(&copy(&fold.training).data()).unwrap().model;
            let cold = model.evaluate(&copy(&fold.validation).data(), 1).unwrap().log_loss;
            assert_close(&[warm.unwrap()], &[cold.unwrap()], 1e-4);
        }
    }
}

fn tune(settings: &Settings, data: &Data<'_>) -> hingeline::Tuned {
    let folds = Split::folds(data, 5, 0).unwrap();
    Search::default().tune(settings, data, &folds, Control::default()).unwrap()
}

#[test]
fn the_default_range_follows_the_units_and_the_margin_narrows_along_it() {
    let mut sample = Sample::clouds(200, 6, 2, 0.3);
    let settings = Settings::builder().loss(Loss::Hinge).build().unwrap();
    let tuned = tune(&settings, &sample.data());
    assert!(tuned.fit.certificate.converged());
    assert_eq!(tuned.fit.certificate.c, Some(tuned.path.best().c));
    assert!(
        tuned
            .path
            .points
            .is_sorted_by(|a, b| a.margin_width.unwrap() >= 0.999 * b.margin_width.unwrap())
    );

    let sparse = sample.sparse();
    assert_eq!(tune(&settings, &sample.on(sparse.view())).path.points[0].c, tuned.path.points[0].c);
    sample.values.iter_mut().for_each(|value| *value *= 100.0);
    let scaled = tune(&settings, &sample.data());
    assert_close(&[1e4 * scaled.path.points[0].c / tuned.path.points[0].c], &[1.0], 1e-12);
}

#[test]
fn the_default_range_frees_a_column_in_small_units() {
    let mut random = fastrand::Rng::with_seed(0);
    let labels: Vec<u32> = (0..200).map(|row| row % 2).collect();
    let row = |&label: &u32| {
        let [a, b, c, signal] = [(); 4].map(|()| random.f64());
        [1e3 * a, 1e3 * b, 1e3 * c, 0.01 * (signal + f64::from(label))]
    };
    let sample = Sample::new(&labels.iter().flat_map(row).collect::<Vec<_>>(), &labels);
    for l1_ratio in [0.0, 1.0] {
        let settings = Settings::builder().l1_ratio(l1_ratio).build().unwrap();
        assert!(tune(&settings, &sample.data()).path.best().validation > 0.9);
    }
}

fn calibrated(loss: Loss, data: &Data<'_>) -> Model {
    let settings = Settings::builder().loss(loss).build().unwrap();
    let fit = settings.fit(data).unwrap();
    let model = settings.calibrate(data, &fit, Control::default()).unwrap();
    assert_eq!((model.weights(), model.bias()), (fit.model.weights(), fit.model.bias()));
    model
}

fn first_probabilities(model: &Model, data: &Data<'_>) -> Vec<f64> {
    model.probabilities(&model.scores_of(data, 1).unwrap()[..model.score_count()]).unwrap()
}

#[test]
fn tiny_classes_with_no_signal_tune_and_give_their_shares() {
    let cases: [(&[u32], &[f64]); 2] = [
        (&[0, 0, 0, 0, 0, 1, 1, 1, 1, 2], &[0.5, 0.4, 0.1]),
        (&[0, 0, 0, 0, 0, 0, 0, 0, 0, 1], &[0.9, 0.1]),
    ];
    for (labels, shares) in cases {
        let sample = Sample::new(&[0.0; 20], labels);
        let data = sample.data();
        assert_close(
            &first_probabilities(&tune(&Settings::default(), &data).fit.model, &data),
            shares,
            1e-6,
        );
        assert_close(&first_probabilities(&calibrated(Loss::Hinge, &data), &data), shares, 1e-6);
    }
}

#[test]
fn a_calibrated_hinge_is_about_as_good_as_softmax_on_new_rows() {
    for classes in [2, 4] {
        let mut sample = Sample::clouds(4000, 5, classes, 0.0);
        sample.values.iter_mut().for_each(|value| *value += 50.0);
        let split = Split::holdout(&sample.data(), 0.7, 0).unwrap();
        let (training, unseen) = split.apply(&sample.data()).unwrap();
        let log_loss = |model: &Model| model.evaluate(&unseen, 1).unwrap().log_loss.unwrap();
        let softmax = Settings::default().fit(&training).unwrap().model;
        assert_close(&[log_loss(&calibrated(Loss::Hinge, &training))], &[log_loss(&softmax)], 0.01);
    }
}

#[test]
fn calibration_on_separable_rows_stays_short_of_certainty() {
    let values: Vec<f64> = (0..20).map(|row| if row < 10 { -5.0 } else { 5.0 }).collect();
    let sample = Sample::new(&values, &[[0; 10], [1; 10]].concat());
    // Platt's target for ten rows of a class is 11/12.
    let found = first_probabilities(&calibrated(Loss::Hinge, &sample.data()), &sample.data());
    assert_close(&found, &[11.0 / 12.0, 1.0 / 12.0], 1e-5);
}

#[test]
fn a_search_that_cannot_be_done_says_why() {
    let sample = Sample::clouds(30, 2, 2, 0.0);
    let (data, hinge) = (sample.data(), Settings::builder().loss(Loss::Hinge).build().unwrap());
    let folds = Split::folds(&data, 3, 0).unwrap();
    let by_log_loss = Search { metric: Metric::LogLoss, ..Search::default() };
    let error = by_log_loss.path(&hinge, &data, &folds, Control::default()).unwrap_err();
    assert!(error.to_string().contains("needs probabilities"));

    let single_rows = Split::folds(&data, 100, 0).unwrap();
    let by_auc = Search { metric: Metric::Auc, ..Search::default() };
    let error = by_auc.path(&hinge, &data, &single_rows, Control::default()).unwrap_err();
    assert!(error.to_string().contains("use fewer folds"));

    let cancelled = Control { cancel: Some(&AtomicBool::new(true)), ..Control::default() };
    assert_eq!(Search::default().path(&hinge, &data, &folds, cancelled), Err(Error::Interrupted));
}

/// Gives each fold the labels as a feature, beside a column of zeros, and notes what it learnt from.
struct Revealing<'a>(&'a [u32], std::sync::Mutex<Vec<Vec<u32>>>);

impl hingeline::FoldEncoder for Revealing<'_> {
    fn encode_fold(&self, training: &[u32]) -> hingeline::Result<Option<hingeline::MatrixBuf>> {
        self.1.lock().unwrap().push(training.to_vec());
        let values: Vec<f64> = self.0.iter().flat_map(|&label| [f64::from(label), 0.0]).collect();
        hingeline::MatrixBuf::dense(values, self.0.len(), 2).map(Some)
    }
}

#[test]
fn each_fold_has_the_features_that_its_own_training_rows_give() {
    let labels: Vec<u32> = (0..40).map(|row| row % 2).collect();
    let (sample, settings) = (Sample::new(&[0.0; 40], &labels), Settings::default());
    let encoder = Revealing(&labels, Default::default());
    let data = sample.data().with_encoder(&encoder);
    let splits = Split::folds(&data, 5, settings.seed).unwrap();
    let mut expected: Vec<_> = splits.iter().map(|split| split.training.clone()).collect();
    expected.sort();
    let asked = || {
        let mut asked = std::mem::take(&mut *encoder.1.lock().unwrap());
        asked.sort();
        asked
    };

    let tuned = Search::default().tune(&settings, &data, &splits, Control::default()).unwrap();
    assert_eq!((tuned.path.best().validation, tuned.fit.model.features()), (1.0, 1));
    assert_eq!(asked(), expected);
    settings.calibrate(&data, &tuned.fit, Control::default()).unwrap();
    assert_eq!(asked(), expected);
}

fn default_grid(sample: &Sample) -> Vec<f64> {
    let path = tune(&Settings::default(), &sample.data()).path;
    path.points.iter().map(|point| point.c).collect()
}

#[test]
fn dead_columns_leave_the_default_range_as_it_is() {
    let mut random = fastrand::Rng::with_seed(0);
    let labels: Vec<u32> = (0..300).map(|row| row % 2).collect();
    // Five live columns, then `dead` that are `size` times noise plus `signal` times the label.
    let mut grid = |dead: usize, size: f64, signal: f64| {
        let mut values = Vec::new();
        for label in labels.iter().map(|&label| f64::from(label)) {
            values.extend((0..5).map(|_| 3.0 * random.f64() + label));
            values.extend((0..dead).map(|_| size * (3.0 * random.f64() + signal * label)));
        }
        default_grid(&Sample::new(&values, &labels))
    };
    let clean = grid(0, 1.0, 0.0);
    for (dead, size, signal) in [(1, 1e-8, 0.0), (1, 1e-4, 0.0), (12, 1e-8, 0.0), (1, 1e-9, 1.0)] {
        assert_eq!(grid(dead, size, signal), clean, "{dead} of size {size}");
    }
    // One that tells the classes apart is freed, and no point is spent on the way there.
    let stretched = grid(1, 1e-5, 1.0);
    assert!(stretched[9] >= 1e10 && !stretched.iter().any(|c| (1e3..1e7).contains(c)));
}

#[test]
fn a_row_that_a_split_repeats_counts_twice_and_c_may_be_infinite() {
    let sample = Sample::clouds(90, 2, 2, 0.0);
    let repeated = |rows: std::ops::Range<u32>| -> Vec<u32> {
        rows.flat_map(|row| vec![row; row as usize % 3]).collect()
    };
    let split = Split { training: repeated(0..60), validation: repeated(60..90) };
    let copy = |rows: &[u32]| {
        let values = rows.iter().flat_map(|&row| sample.values[row as usize * 2..][..2].to_vec());
        let labels: Vec<u32> = rows.iter().map(|&row| sample.labels[row as usize]).collect();
        Sample::new(&values.collect::<Vec<_>>(), &labels)
    };
    let (base, grid) = (Settings::builder().tol(1e-10), Grid::Given(vec![0.1, f64::INFINITY]));
    let search = Search { grid, metric: Metric::LogLoss, ..Search::default() };
    let (settings, splits) = (base.clone().build().unwrap(), std::slice::from_ref(&split));
    let path = search.path(&settings, &sample.data(), splits, Control::default()).unwrap();
    for point in &path.points {
        let fit = base.clone().c(point.c).build().unwrap().fit(&copy(&split.training).data());
        let cold = fit.unwrap().model.evaluate(&copy(&split.validation).data(), 1).unwrap();
        assert_close(&[point.validation], &[cold.log_loss.unwrap()], 1e-4);
    }
    assert_eq!(path, serde_json::from_str(&serde_json::to_string(&path).unwrap()).unwrap());
}
