//! Trains softmax on an `ndarray` array, without copying it, and predicts new rows.
//!
//! `cargo run --release -p hingeline --features ndarray --example with_ndarray`

use hingeline::{Data, Matrix, Settings};
use ndarray::array;

fn main() -> hingeline::Result<()> {
    let x = array![[0.0_f32, 0.1], [0.2, 0.0], [3.0, 0.2], [3.1, -0.1], [0.1, 3.0], [-0.2, 2.9]];
    let data = Data::new(Matrix::try_from(&x)?, &[0, 0, 1, 1, 2, 2], 3)?;
    let fit = Settings::builder().c(10.0).build()?.fit(&data)?;

    let new = array![[0.0_f32, 2.5], [2.5, 0.0]];
    let predicted = fit.model.predict(Matrix::try_from(&new)?, 0)?;
    println!("classes {predicted:?}, gap {:?}", fit.certificate.gap());
    assert_eq!(predicted, [2, 1]);
    Ok(())
}
