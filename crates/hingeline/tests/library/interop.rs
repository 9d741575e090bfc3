//! Other crates' matrices are borrowed where they lie, or refused with the way to copy them.
#![cfg(all(feature = "faer", feature = "ndarray", feature = "sprs"))]

use hingeline::{Matrix, MatrixBuf};

const ROWS: [[f64; 3]; 2] = [[1.0, 0.0, 2.0], [0.0, 3.0, 4.0]];

fn rows(x: Matrix) -> Vec<[f64; 3]> {
    let mut rows = vec![[0.0; 3]; x.rows()];
    (0..x.rows()).for_each(|i| x.for_each_in_row(i, |j, value| rows[i][j] = value));
    rows
}

#[test]
fn dense_views_in_row_order_are_borrowed_and_others_are_copied() {
    let array = ndarray::arr2(&ROWS);
    assert_eq!(rows(Matrix::try_from(&array).unwrap()), ROWS);
    let by_column = array.t().as_standard_layout().into_owned();
    assert!(
        Matrix::try_from(by_column.t()).unwrap_err().to_string().contains("MatrixBuf::try_from")
    );
    assert_eq!(rows(MatrixBuf::try_from(by_column.t()).unwrap().view()), ROWS);

    let view = faer::MatRef::from_row_major_slice(ROWS.as_flattened(), 2, 3);
    assert_eq!(rows(Matrix::try_from(view).unwrap()), ROWS);
    assert!(Matrix::try_from(view.subcols(0, 2)).is_err());
    let owned = view.to_owned();
    assert!(Matrix::try_from(owned.as_ref()).is_err());
    assert_eq!(rows(MatrixBuf::try_from(owned.as_ref()).unwrap().view()), ROWS);
}

#[test]
fn whole_csr_matrices_are_borrowed_with_either_type_of_index() {
    let wide = sprs::CsMat::new((2, 3), vec![0, 2, 4], vec![0, 2, 1, 2], vec![1.0, 2.0, 3.0, 4.0]);
    assert_eq!(rows(Matrix::from_sprs(wide.view(), &mut Vec::new()).unwrap()), ROWS);
    let narrow: sprs::CsMatI<f64, u32, usize> = wide.to_other_types();
    assert_eq!(rows(Matrix::try_from(narrow.view()).unwrap()), ROWS);
    assert!(Matrix::try_from(narrow.to_csc().view()).is_err());
    assert!(Matrix::try_from(narrow.slice_outer(1..2)).is_err());
}
