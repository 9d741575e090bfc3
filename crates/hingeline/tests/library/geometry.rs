use hingeline::{Boundary, Link, Loss, Model, Multiclass, Place, Settings};

use crate::samples::{Sample, assert_close};

const FIRST_PAIR: Boundary = Boundary { positive: 1, negative: Some(0) };

#[test]
fn four_points_on_a_line_have_the_textbook_geometry() {
    let sample = Sample::new(&[-3.0, -1.0, 1.0, 3.0], &[0, 0, 1, 1]);
    let settings = Settings::builder().loss(Loss::Hinge).build().unwrap();
    let fit = settings.fit(&sample.data()).unwrap();
    assert_eq!(fit.model.boundaries(&settings).collect::<Vec<_>>(), [FIRST_PAIR]);
    let geometry = fit
        .model
        .geometry(&settings, FIRST_PAIR, Some(&sample.data()), fit.multipliers.as_ref())
        .unwrap();
    assert_close(&[geometry.width.unwrap()], &[2.0], 1e-9);
    let (rows, alphas): (Vec<usize>, Vec<f64>) =
        geometry.support_vectors().map(|row| (row.row, row.multiplier.unwrap())).unzip();
    assert_eq!(rows, [1, 2]);
    assert_close(&alphas, &[0.5, 0.5], 1e-9);
}

#[test]
fn each_place_has_its_distance_projection_and_slack() {
    let model = Model::new(vec![3.0, 4.0], vec![-5.0], Link::None).unwrap();
    let sample = Sample::new(&[3.0, 4.0, 2.0, 0.0, 1.5, 0.0, 0.0, 0.0], &[1, 1, 0, 1]);
    let geometry =
        model.geometry(&Settings::default(), FIRST_PAIR, Some(&sample.data()), None).unwrap();
    let found: Vec<_> = geometry
        .rows
        .iter()
        .map(|row| (row.distance, row.projection, row.slack, row.place))
        .collect();
    let expected = [
        (4.0, 5.0, 0.0, Place::Outside),
        (0.2, 1.2, 0.0, Place::On),
        (-0.1, 0.9, 0.5, Place::Inside),
        (-1.0, 0.0, 6.0, Place::Misclassified),
    ];
    assert_eq!((found, geometry.width), (expected.to_vec(), Some(0.4)));
}

#[test]
fn multipliers_agree_with_places_on_every_boundary() {
    let sample = Sample::clouds(60, 3, 3, 0.0);
    for multiclass in [Multiclass::Joint, Multiclass::OneVsRest] {
        let settings = Settings::builder()
            .loss(Loss::Hinge)
            .multiclass(multiclass)
            .c(2.0)
            .tol(1e-10)
            .build()
            .unwrap();
        let fit = settings.fit(&sample.data()).unwrap();
        let mut squares = Vec::new();
        for boundary in fit.model.boundaries(&settings) {
            let geometry = fit
                .model
                .geometry(&settings, boundary, Some(&sample.data()), fit.multipliers.as_ref())
                .unwrap();
            assert_eq!(geometry.rows.len(), if multiclass == Multiclass::Joint { 40 } else { 60 });
            for row in geometry.rows.iter().filter(|row| row.place != Place::On) {
                let expected = if row.place == Place::Outside { 0.0 } else { 2.0 };
                assert_close(&[row.multiplier.unwrap()], &[expected], 1e-4);
            }
            squares.push(geometry.norm.powi(2));
        }
        let typical = 2.0 / (squares.iter().sum::<f64>() / 3.0).sqrt();
        assert_close(&[fit.model.margin_width(&settings).unwrap()], &[typical], 1e-9);
    }
}

#[test]
fn influence_is_the_weight_times_the_spread_in_any_storage() {
    let model = Model::new(vec![-0.1, 2.0, 0.0, 7.0], vec![0.0], Link::None).unwrap();
    let sample = Sample::new(&[0.0, 1.0, 5.0, 1.7e9, 100.0, 0.0, 6.0, 1.7e9], &[0, 1]);
    let sparse = sample.sparse();
    for data in [sample.data(), sample.on(sparse.view())] {
        let found = model.influences(Some(&data), 9).unwrap();
        let found: Vec<_> = found.iter().map(|entry| (entry.feature, entry.influence)).collect();
        assert_eq!(found, [(0, 5.0), (1, 1.0), (3, 0.0)]);
    }
    assert_eq!(model.influences(None, 1).unwrap()[0].feature, 3);
}

#[test]
fn a_fingerprint_ignores_storage_but_not_order_or_values() {
    let mut sample = Sample::clouds(20, 4, 2, 0.5);
    let original = sample.data().fingerprint();
    assert_eq!(sample.on(sample.sparse().view()).fingerprint(), original);
    sample.values.rotate_left(8);
    assert_ne!(sample.data().fingerprint(), original);
    sample.values.rotate_right(8);
    sample.values[5] += 1.0;
    assert_ne!(sample.data().fingerprint(), original);
}
