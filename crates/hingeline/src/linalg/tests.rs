//! Every kernel, at every SIMD level of this machine, against plain loops.

use fearless_simd::Level;

use super::simd::FORCED_LEVEL;
use super::*;

fn on_each_level(mut test: impl FnMut()) {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)].iter().flatten(),
    );
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    for level in levels {
        FORCED_LEVEL.set(Some(level));
        test();
    }
}

fn random(rng: &mut fastrand::Rng, len: usize) -> Vec<f64> {
    (0..len).map(|_| f64::from(rng.f32() - 0.5)).collect()
}

/// The same numbers, dense and sparse, in both precisions.
fn storages(values: &[f64], rows: usize, columns: usize) -> Vec<MatrixBuf> {
    let all: Vec<u32> = (0..rows as u32).collect();
    let wide = ValuesBuf::F64(values.to_vec());
    let dense =
        [wide.clone(), wide.narrowed()].map(|v| MatrixBuf::dense(v, rows, columns).unwrap());
    let sparse =
        dense.each_ref().map(|x| x.view().gather(&all, (columns, true), |j, x| (j as u32, x)));
    dense.into_iter().chain(sparse).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: impl IntoIterator<Item = f64>, tolerance: f64) {
    let expected: Vec<f64> = expected.into_iter().collect();
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance * (1.0 + expected.abs()),
            "at {at}: {found} is not {expected}"
        );
    }
}

#[test]
fn products_match_plain_loops_at_awkward_sizes() {
    let mut rng = fastrand::Rng::with_seed(1);
    let shapes = (0..=66).map(|d| (1 + d % 11, d, 1 + d * 7 % 13));
    for (n, d, k) in shapes.chain([
        (300, 5, 1),
        (20, 90, 1),
        (37, 130, 10),
        (270, 19, 35),
        (9, 40, 90),
        (40, 300, 2),
    ]) {
        let mut values = random(&mut rng, n * d);
        let density = if d > 100 { 0.05 } else { 0.6 };
        values.iter_mut().for_each(|x| *x = if rng.f64() < density { *x } else { 0.0 });
        let rows: Vec<u32> = (0..n as u32).filter(|row| row % 7 != 3).collect();
        let (theta, factors) = (random(&mut rng, (d + 1) * k), random(&mut rng, rows.len() * k));
        let mean = random(&mut rng, d);
        let weights: Vec<f64> = (0..rows.len()).map(|r| if r < 5 { 0.7 } else { -0.2 }).collect();
        for x in storages(&values, n, d) {
            let features = Features::new(x.view(), 2.0).centred(&mean);
            let centre = |j: usize| features.centre().get(j).copied().unwrap_or(0.0);
            let entry = |r: usize, j: usize| {
                if j == d { 2.0 } else { values[rows[r] as usize * d + j] - centre(j) }
            };
            let (m, p) = (rows.len(), d + 1);
            for (precision, tolerance) in [(Precision::Single, 2e-5), (Precision::Double, 1e-13)] {
                on_each_level(|| {
                    let mut reader = Reader::new(&features, k, precision);
                    let mut scores = vec![0.0; m * k];
                    reader.scores(
                        &rows,
                        &Weights::new(&features, &theta, k, precision),
                        &mut scores,
                    );
                    let score =
                        |at: usize| (0..p).map(|j| entry(at / k, j) * theta[j * k + at % k]).sum();
                    assert_close(&scores, (0..m * k).map(score), tolerance);

                    let mut sums = Weights::zeros(&features, k, precision);
                    reader.add(&rows, &factors, &mut sums);
                    let sum = |at: usize| {
                        (0..m).map(|r| entry(r, at / k) * factors[r * k + at % k]).sum()
                    };
                    assert_close(&sums.to_theta(), (0..p * k).map(sum), tolerance);

                    let mut gram = vec![0.0; p * p];
                    features.add_gram(
                        &rows,
                        &weights,
                        (precision, 1 + d % 2 + k % 2),
                        &mut gram,
                        &|| false,
                    );
                    let cell = |i: usize, j: usize| {
                        (0..m).map(|r| weights[r] * entry(r, i) * entry(r, j)).sum()
                    };
                    let lower =
                        |at: usize| if at % p >= at / p { cell(at % p, at / p) } else { 0.0 };
                    assert_close(&gram, (0..p * p).map(lower), tolerance);

                    let norm = |r: usize| (0..d).map(|j| entry(r, j).powi(2)).sum();
                    assert_close(&features.squared_norms(&rows).unwrap(), (0..m).map(norm), 1e-11);
                });
            }
        }
    }
}

#[test]
fn rows_read_in_place_match_plain_loops_at_awkward_sizes() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (n, d, k) in (32..=70).map(|d| (3 + d % 11, d, 1 + d * 7 % 13)).chain([(300, 101, 10)]) {
        let (values, theta) = (random(&mut rng, n * d), random(&mut rng, d * k));
        let mut rows: Vec<u32> = (0..n as u32).collect();
        rng.shuffle(&mut rows);
        let mut factors = random(&mut rng, n * k);
        factors.iter_mut().for_each(|factor| *factor *= f64::from(u8::from(rng.f64() < 0.15)));
        let entry = |r: usize, j: usize| values[rows[r] as usize * d + j];
        let kinds = [(Precision::Double, 1e-13), (Precision::Single, 2e-5)];
        for (x, (precision, tolerance)) in storages(&values, n, d).iter().zip(kinds) {
            let features = Features::new(x.view(), 0.0);
            on_each_level(|| {
                let (mut reader, mut scores) =
                    (Reader::direct(&features, k, precision), vec![0.0; n * k]);
                reader.scores(&rows, &Weights::new(&features, &theta, k, precision), &mut scores);
                let score =
                    |at: usize| (0..d).map(|j| entry(at / k, j) * theta[j * k + at % k]).sum();
                assert_close(&scores, (0..n * k).map(score), tolerance);

                let mut sums = Weights::zeros(&features, k, precision);
                reader.add(&rows, &factors, &mut sums);
                let sum =
                    |at: usize| (0..n).map(|r| entry(r, at / k) * factors[r * k + at % k]).sum();
                assert_close(&sums.to_theta()[..d * k], (0..d * k).map(sum), tolerance);
            });
        }
    }
}

/// Sparse rows of every length up to 500, some of them all on one side.
fn uneven_rows(rng: &mut fastrand::Rng, rows: usize, columns: usize) -> Vec<f64> {
    let mut values = random(rng, rows * columns);
    for (r, row) in values.chunks_mut(columns).enumerate() {
        let held =
            [0..columns, 0..columns / 3, columns / 2..columns, 0..0, 0..columns][r % 5].clone();
        let density = rng.f64();
        for (j, x) in row.iter_mut().enumerate() {
            *x *= f64::from(u8::from(held.contains(&j) && rng.f64() < density));
        }
    }
    values
}

#[test]
fn sums_by_sides_match_plain_loops_on_any_number_of_threads() {
    let (mut rng, n, d) = (fastrand::Rng::with_seed(6), 3000, 500);
    let (values, rows) = (uneven_rows(&mut rng, n, d), (0..n as u32).collect::<Vec<_>>());
    for kept in [0.0, 0.001, 0.7] {
        let factors: Vec<f64> = rows.iter().map(|_| (rng.f64() - 1.0 + kept).max(0.0)).collect();
        let entry = |r: usize, j: usize| if j == d { 2.0 } else { values[r * d + j] };
        let sum = |j: usize| (0..n).map(|r| factors[r] * entry(r, j)).sum();
        for (x, threads) in storages(&values, n, d)[2..].iter().cycle().zip([1, 2, 5]) {
            let job = || Features::new(x.view(), 2.0).sum_by_sides(&rows, &factors);
            assert_close(&crate::with_threads(threads, job).unwrap(), (0..=d).map(sum), 1e-12);
        }
    }
}

#[test]
fn rows_taken_in_turn_see_each_earlier_step_through_the_threshold() {
    let (mut rng, n, d) = (fastrand::Rng::with_seed(7), 40, 500);
    let (values, start) = (uneven_rows(&mut rng, n, d), random(&mut rng, d));
    let rows: Vec<u32> = (0..n as u32).rev().collect();
    let factor = |r: usize, score: f64| (r % 3) as f64 * 0.01 * (1.0 - score);
    for threshold in [0.0, 0.2] {
        let mut expected = start.clone();
        for (r, row) in values.chunks(d).rev().enumerate() {
            let shrunk = expected.iter().map(|w| w.signum() * (w.abs() - threshold).max(0.0));
            let step = factor(r, shrunk.zip(row).map(|(w, x)| w * x).sum());
            expected.iter_mut().zip(row).for_each(|(w, x)| *w += step * x);
        }
        let kinds = [(Precision::Double, 1e-13), (Precision::Single, 1e-5)];
        for (x, (precision, tolerance)) in storages(&values, n, d)[2..].iter().zip(kinds) {
            let features = Features::new(x.view(), 0.0);
            on_each_level(|| {
                let mut weights = Weights::new(&features, &start, 1, precision);
                let reader = Reader::new(&features, 1, precision);
                reader.score_and_add(&rows, (&mut weights, threshold), &mut factor.clone());
                assert_close(&weights.to_theta()[..d], expected.clone(), tolerance);
            });
        }
    }
}

#[test]
fn one_untidy_index_is_found_wherever_it_is() {
    let mut rng = fastrand::Rng::with_seed(8);
    let (mut indices, mut offsets) = (Vec::new(), vec![0]);
    for _ in 0..150 {
        let density = [0.0, 0.1, 0.9][rng.usize(..3)];
        indices.extend((0..9_u32).filter(|_| rng.f64() < density));
        offsets.push(indices.len());
    }
    let values = vec![1.0; indices.len()];
    for (at, index) in (0..indices.len()).flat_map(|at| [(at, 0), (at, 4), (at, 8), (at, 9)]) {
        let mut changed = indices.clone();
        changed[at] = index;
        let untidy = |span: &[usize]| {
            let row = &changed[span[0]..span[1]];
            !row.is_sorted_by(|a, b| a < b) || row.contains(&9)
        };
        let found = match Matrix::csr(&values[..], &changed, &offsets, 9) {
            Err(crate::Error::SparseRow { row, .. }) => Some(row),
            result => result.map(|_| None).unwrap(),
        };
        assert_eq!(found, offsets.windows(2).position(untidy));
    }
}

#[test]
fn wide_weights_are_stored_in_f32_only_where_their_scores_stay_exact() {
    let (mut rng, columns) = (fastrand::Rng::with_seed(4), 200_000);
    let indices: Vec<u32> = (0..100).map(|at| 1999 * at).collect();
    let values = random(&mut rng, 100);
    let x = Matrix::csr(&values[..], &indices, &[0, 100], columns).unwrap();
    let (features, mut theta) = (Features::new(x, 1.0), random(&mut rng, columns + 1));
    for (nudge, precision) in [(0.0, Precision::Single), (1e-12, Precision::Double)] {
        theta[1999] += nudge;
        let (weights, mut score) = (Weights::exact(&features, &theta, 1), [0.0]);
        assert_eq!(weights.precision(), precision);
        Reader::new(&features, 1, precision).scores(&[0], &weights, &mut score);
        let terms = indices.iter().zip(&values).map(|(&j, x)| x * theta[j as usize]);
        assert_close(&score, [terms.sum::<f64>() + theta[columns]], 1e-14);
    }
}

#[test]
fn copies_of_columns_and_transposes_hold_the_same_entries() {
    let mut rng = fastrand::Rng::with_seed(3);
    // The last is large enough for the threads to share.
    for (n, d) in [(1, 1), (5, 64), (9, 200), (1500, 333)] {
        let mut values = random(&mut rng, n * d);
        values.iter_mut().for_each(|x| *x = if rng.f64() < 0.6 { *x } else { 0.0 });
        let rows: Vec<u32> = (0..n as u32).filter(|row| row % 7 != 3).collect();
        let columns: Vec<u32> = (0..d as u32).filter(|_| rng.bool()).collect();
        let entry = |row: u32, j: usize| values[row as usize * d + j];
        for x in storages(&values, n, d) {
            let copies = || {
                (
                    x.view().gather_columns(&rows, &columns),
                    Features::new(x.view(), 2.0).transposed(&rows),
                )
            };
            let (part, transposed) = crate::with_threads(3, copies).unwrap();
            for (r, &row) in rows.iter().enumerate() {
                for (place, &j) in columns.iter().enumerate() {
                    assert_eq!(part.view().get(r, place), entry(row, j as usize));
                }
                (0..d).for_each(|j| assert_eq!(transposed.view().get(j, r), entry(row, j)));
                assert_eq!(transposed.view().get(d, r), 2.0);
            }
        }
    }
}

#[test]
fn factors_solve_their_systems() {
    let mut rng = fastrand::Rng::with_seed(2);
    for size in 1..=40 {
        let a = random(&mut rng, size * size);
        let entry = |i: usize, j: usize| {
            vector::dot(&a[i * size..][..size], &a[j * size..][..size])
                + f64::from(u8::from(i == j))
        };
        let matrix: Vec<f64> = (0..size * size).map(|at| entry(at % size, at / size)).collect();
        for (precision, columns) in
            [(Precision::Single, 1), (Precision::Double, 1), (Precision::Double, 3)]
        {
            let solution = random(&mut rng, size * columns);
            let product = |at: usize| {
                (0..size)
                    .map(|j| entry(at / columns, j) * solution[j * columns + at % columns])
                    .sum()
            };
            on_each_level(|| {
                let mut values: Vec<f64> = (0..size * columns).map(product).collect();
                Factor::new(&matrix, precision, 1).solve(&mut values, 1);
                assert_close(
                    &values,
                    solution.clone(),
                    if precision == Precision::Single { 1e-4 } else { 1e-12 },
                );
            });
        }
    }
}

#[test]
fn exp_and_ln_are_accurate_to_rounding() {
    let check = |fast: fn(&mut [f64]), exact: fn(f64) -> f64, inputs: Vec<f64>| {
        on_each_level(|| {
            let mut results = inputs.clone();
            fast(&mut results);
            for (&x, found) in inputs.iter().zip(results) {
                assert!((found - exact(x)).abs() <= 1e-15 * exact(x).abs(), "at {x}: {found}");
            }
        });
    };
    let grid = || (-2999..=7000).map(|i| f64::from(i) * 0.099_991);
    check(vector::exp, f64::exp, grid().collect());
    check(vector::ln, f64::ln, grid().map(f64::exp).collect());
    check(vector::ln_1p, f64::ln_1p, grid().map(f64::exp).chain([0.0, -0.5, -1e-20]).collect());
}

#[test]
fn moments_count_absent_entries_as_zeros() {
    for x in storages(&[1.0, 5.0, 0.0, 5.0, 4.0, 5.0], 3, 2) {
        let moments = x.view().moments(&[0, 1], &[1.0, 2.0]).merge(x.view().moments(&[2], &[1.0]));
        assert_close(&moments.mean, [1.25, 5.0], 1e-15);
        assert_close(&moments.scales(), [(10.75_f64 / 2.5).sqrt(), 1.0], 1e-15);
    }
}

#[test]
fn threads_name_the_first_faulty_row_of_csr() {
    let (mut indices, values) = ([0, 1].repeat(300_000), vec![1.0_f32; 600_000]);
    let offsets: Vec<usize> = (0..=300_000).map(|row| 2 * row).collect();
    (indices[2 * 140_000], indices[2 * 160_000 + 1]) = (1, 2);
    let check = || Matrix::csr(&values[..], &indices, &offsets, 2);
    let fault = crate::with_threads(2, check).unwrap().unwrap_err();
    assert!(matches!(fault, crate::Error::SparseRow { row: 140_000, .. }));
}

#[test]
fn untidy_csr_is_sorted_and_summed() {
    let untidy = MatrixBuf::csr(vec![1.0, 2.0, 3.0, 4.0], vec![2, 0, 2, 1], vec![0, 3, 3, 4], 3);
    let tidy = MatrixBuf::csr(vec![2.0, 4.0, 4.0], vec![0, 2, 1], vec![0, 2, 2, 3], 3);
    assert_eq!(untidy.unwrap(), tidy.unwrap());
    assert!(MatrixBuf::csr(vec![1.0], vec![3], vec![0, 1], 3).is_err());
    assert!(MatrixBuf::csr(vec![1.0], vec![0], vec![0, 2, 1], 3).is_err());
}
