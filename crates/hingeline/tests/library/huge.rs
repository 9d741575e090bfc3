//! Offsets past 2³¹.

use hingeline::{Data, Loss, Matrix, Settings};

use crate::samples::Sample;

/// Each row stores this many entries, of which all but the first few are zeros.
const STORED: usize = 1 << 16;

#[test]
#[ignore = "needs 9 GB of memory"]
fn a_matrix_with_over_two_billion_entries_fits_as_its_small_twin_does() {
    let rows = (1 << 31) / STORED + 2000;
    let small = Sample::clouds(rows, 3, 2, 0.0);
    // Pages of zeros that are never written take no memory.
    let (mut values, mut indices) = (vec![0.0; rows * STORED], Vec::with_capacity(rows * STORED));
    for (stored, row) in values.chunks_mut(STORED).zip(small.values.chunks(3)) {
        stored[..3].copy_from_slice(row);
        indices.extend(0..STORED as u32);
    }
    let offsets: Vec<usize> = (0..=rows).map(|row| row * STORED).collect();
    let x = Matrix::csr(&values[..], &indices, &offsets, 4 * STORED).unwrap();

    let settings = Settings::builder().loss(Loss::SquaredHinge).c(1e-3).build().unwrap();
    let expected = settings.fit(&small.data()).unwrap().certificate;
    let fit = settings.fit(&Data::new(x, &small.labels, 2).unwrap()).unwrap();
    assert!(fit.certificate.converged());
    assert!(expected.lower_bound.unwrap() <= fit.certificate.objective * (1.0 + 1e-12));
    assert!(fit.certificate.lower_bound.unwrap() <= expected.objective * (1.0 + 1e-12));

    let (w, b) = (fit.model.weights(), fit.model.bias()[0]);
    for (score, row) in fit.model.scores(x, 0).unwrap().iter().zip(small.values.chunks(3)) {
        let expected = b + row.iter().zip(w).map(|(x, w)| x * w).sum::<f64>();
        assert!((score - expected).abs() < 1e-9);
    }
}
