//! The short cuts that certificates take, against the same problems in a form that allows none.

use hingeline::{
    Bias, Certificate, ClassWeight, Data, Error, Link, Loss, Matrix, MatrixBuf, Model, Settings,
};

use crate::samples::{Sample, Text, assert_close, every_loss};

fn in_single(model: &Model, factor: f64) -> Model {
    let weights = model.weights().iter().map(|&w| f64::from((factor * w) as f32));
    let bias = model.bias().iter().map(|bias| factor * bias);
    Model::new(weights.collect(), bias.collect(), Link::None).unwrap()
}

#[track_caller]
fn assert_same(
    found: Certificate,
    expected: Certificate,
    (tolerance, bound_tolerance): (f64, f64),
) {
    assert_close(&[found.objective / expected.objective], &[1.0], tolerance);
    let bounds = [found.lower_bound.unwrap(), expected.lower_bound.unwrap()];
    assert_close(&[(bounds[0] - bounds[1]) / expected.objective], &[0.0], bound_tolerance);
}

#[test]
fn screening_in_f32_leaves_the_objective_exact() {
    let (rows, columns) = (3000, 77);
    for offset in [0.0, 3.0, 1e6] {
        let mut sample = Sample::clouds(rows, columns, 6, 0.8);
        let single: Vec<f32> = sample.values.iter().map(|&x| (x + offset) as f32).collect();
        sample.values = single.iter().map(|&x| x.into()).collect();
        let weights: Vec<f64> = (0..rows).map(|row| (row % 4) as f64).collect();
        let narrow = sample.on(Matrix::dense(&single[..], rows, columns).unwrap());
        let [narrow, wide] =
            [narrow, sample.data()].map(|data| data.with_weights(&weights).unwrap());
        for builder in every_loss() {
            let classes = ClassWeight::Given(vec![1.0, 2.0, 0.5, 1.0, 1.0, 3.0]);
            let settings =
                builder.c(0.02).class_weight(classes).tol(1e-2).threads(3).build().unwrap();
            let model = settings.fit(&wide).unwrap().model;
            // These put nearly all, a few and the fewest of the terms inside the margin.
            for model in [0.01, 1.1, 30.0].map(|factor| in_single(&model, factor)) {
                let certify = |data: &Data<'_>| settings.certify(data, &model).unwrap();
                // The bias that makes up for an offset is itself rounded.
                assert_same(certify(&narrow), certify(&wide), (1e-11 + 1e-14 * offset, 1e-3));
            }
        }
    }
}

#[test]
fn screening_counts_a_term_that_f32_rounds_to_the_far_side_of_the_margin() {
    let (mut x, mut weights) = (vec![0.0_f32; 4 * 64], vec![-5.0; 64 * 4]);
    for class in 0..4 {
        (x[class * 64 + class], weights[class * 4 + class]) = (1.0, 5.0);
    }
    // In f32 this product is rounded up by 2⁻²⁶. The bias leaves the true score 2⁻²⁷ short.
    let (unit, short) = (0.5_f64.powi(13), 0.5_f64.powi(27));
    (x[64 + 1], weights[4 + 1]) = ((1.0 + 3.0 * unit) as f32, 1.0 + 5.0 * unit);
    let bias = vec![0.0, 1.0 - short - f64::from(x[64 + 1]) * weights[4 + 1], 0.0, 0.0];
    let data = Data::new(Matrix::dense(&x[..], 4, 64).unwrap(), &[0, 1, 2, 3], 4).unwrap();
    let model = Model::new(weights, bias, Link::None).unwrap();
    let builder =
        Settings::builder().loss(Loss::Hinge).multiclass(hingeline::Multiclass::OneVsRest);
    let settings = builder.bias(Bias::Penalised(1.0)).build().unwrap();
    assert_eq!(settings.certify(&data, &model).unwrap().loss, short);

    x[200] = f32::NAN;
    let data = Data::new(Matrix::dense(&x[..], 4, 64).unwrap(), &[0, 1, 2, 3], 4).unwrap();
    assert!(matches!(
        settings.certify(&data, &model),
        Err(Error::Feature { row: 3, column: 8, .. })
    ));
}

#[test]
fn unused_columns_change_no_certificate() {
    let text = Text::new(1500, 4000, 200, 2);
    let (values, indices, offsets) = text.parts();
    let spread = indices.iter().map(|j| 100 * j).collect();
    let wide = MatrixBuf::csr(values, spread, offsets, 400_000).unwrap();
    let wide = Data::new(wide.view(), &text.labels, 2).unwrap();
    for (loss, threads) in [(Loss::Hinge, 1), (Loss::SquaredHinge, 2), (Loss::Softmax, 4)] {
        let settings = Settings::builder().loss(loss).threads(threads).build().unwrap();
        let (narrow, fit) = (settings.fit(&text.data()).unwrap(), settings.fit(&wide).unwrap());
        assert!(fit.certificate.converged());
        assert_close(&[fit.certificate.objective / narrow.certificate.objective], &[1.0], 1e-4);
        let used = fit.model.weights().iter().step_by(100).copied().collect();
        let model = Model::new(used, fit.model.bias().to_vec(), Link::None).unwrap();
        let expected = settings.certify(&text.data(), &model).unwrap();
        assert_same(settings.certify(&wide, &fit.model).unwrap(), expected, (1e-11, 1e-11));
    }
}
