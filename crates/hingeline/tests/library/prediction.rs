//! Predictions take a short cut in f32, which must never change them.

use hingeline::{Error, Link, Matrix, Model, Values};

const ROWS: usize = 1500;

#[test]
fn predictions_follow_the_exact_scores_even_where_f32_cannot_part_them() {
    let mut random = fastrand::Rng::with_seed(0);
    for columns in [32, 37] {
        // The first two classes differ by less than f32 can hold.
        let feature = |_| {
            let shared = random.f64() - 0.5;
            [shared, shared + 1e-10 * (random.f64() - 0.5), random.f64() - 0.5]
        };
        let weights = (0..columns).flat_map(feature).collect();
        let model = Model::new(weights, vec![0.0, 0.0, 0.1], Link::None).unwrap();
        let mut single: Vec<f32> = (0..ROWS * columns).map(|_| random.f32() - 0.5).collect();
        let double: Vec<f64> = single.iter().map(|&value| value.into()).collect();
        for values in [Values::F32(&single), Values::F64(&double)] {
            let x = Matrix::dense(values, ROWS, columns).unwrap();
            let expected: Vec<u32> =
                model.scores(x, 1).unwrap().chunks(3).map(Model::class_of).collect();
            assert!((0..3).all(|class| expected.contains(&class)));
            assert_eq!(model.predict(x, 2).unwrap(), expected);
        }

        single[1400 * columns + 5] = f32::NAN;
        let refused = model.predict(Matrix::dense(&single[..], ROWS, columns).unwrap(), 2);
        assert!(matches!(refused, Err(Error::Feature { row: 1400, column: 5, .. })));
    }
}
