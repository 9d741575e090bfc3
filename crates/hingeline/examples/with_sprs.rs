//! Picks out the one useful word of a `sprs` matrix, with an L1 penalty.
//!
//! `cargo run --release -p hingeline --features sprs --example with_sprs`

use hingeline::{Data, Matrix, Settings};
use sprs::{CsMatI, TriMatI};

fn main() -> hingeline::Result<()> {
    // Word 7 marks class 1. Every other word is in just one document of each class.
    let labels: Vec<u32> = (0..200).map(|document| document % 2).collect();
    let mut counts = TriMatI::<f64, u32>::new((labels.len(), 1000));
    for (document, &label) in labels.iter().enumerate() {
        counts.add_triplet(document, 100 + document / 2, 1.0);
        if label == 1 {
            counts.add_triplet(document, 7, 1.0);
        }
    }
    let counts: CsMatI<f64, u32, usize> = counts.to_csr();

    let data = Data::new(Matrix::try_from(counts.view())?, &labels, 2)?;
    let fit = Settings::builder().l1_ratio(1.0).build()?.fit(&data)?;
    let used: Vec<usize> = (0..1000).filter(|&word| fit.model.weights()[word] != 0.0).collect();
    println!("words in use: {used:?}");
    assert_eq!(used, [7]);
    Ok(())
}
