//! Fits an SVM to plain slices, and shows its certificate and the plan that ran.
//!
//! `cargo run --release -p hingeline --example certify`

use hingeline::{Data, Loss, Matrix, Settings};

fn main() -> hingeline::Result<()> {
    // Two noisy clouds. One column is a thousand times the size of the other, and needs no scaling.
    let mut random = fastrand::Rng::with_seed(0);
    let labels: Vec<u32> = (0..20_000).map(|row| row % 2).collect();
    let mut draw = |label: u32| f64::from(label) + 2.0 * random.f64();
    let values: Vec<f64> =
        labels.iter().flat_map(|&label| [draw(label), 1e3 * draw(label)]).collect();

    let data = Data::new(Matrix::dense(&values[..], labels.len(), 2)?, &labels, 2)?;
    let fit = Settings::builder().loss(Loss::Hinge).c(1.0).build()?.fit(&data)?;

    let certificate = &fit.certificate;
    println!("weights {:?}, bias {:?}", fit.model.weights(), fit.model.bias());
    println!("objective {}, lower bound {:?}", certificate.objective, certificate.lower_bound);
    for stage in &certificate.plan {
        println!("{:>3.0}% {}", 100.0 * stage.share, stage.method);
    }
    assert!(certificate.converged());
    Ok(())
}
