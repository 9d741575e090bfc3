//! Small seeded data sets.

use std::collections::BTreeSet;

use hingeline::{Data, Loss, Matrix, MatrixBuf, Multiclass, Settings, SettingsBuilder};

pub struct Sample {
    pub values: Vec<f64>,
    pub labels: Vec<u32>,
    pub classes: usize,
}

impl Sample {
    pub fn new(values: &[f64], labels: &[u32]) -> Self {
        let classes = labels.iter().max().map_or(0, |&last| last as usize + 1);
        Self { values: values.to_vec(), labels: labels.to_vec(), classes }
    }

    /// Overlapping clouds, one for each class, with `zeros` of the entries cleared.
    pub fn clouds(rows: usize, columns: usize, classes: usize, zeros: f64) -> Self {
        let mut random = fastrand::Rng::with_seed(7);
        let centres: Vec<f64> = (0..classes * columns).map(|_| 2.0 * random.f64() - 1.0).collect();
        let labels: Vec<u32> = (0..rows).map(|row| (row % classes) as u32).collect();
        let mut values = Vec::new();
        for &label in &labels {
            for centre in &centres[label as usize * columns..][..columns] {
                let noise = (0..4).map(|_| random.f64()).sum::<f64>() - 2.0;
                values.push(if random.f64() < zeros { 0.0 } else { centre + 1.5 * noise });
            }
        }
        Self { values, labels, classes }
    }

    pub fn columns(&self) -> usize {
        self.values.len() / self.labels.len()
    }

    pub fn data(&self) -> Data<'_> {
        self.on(Matrix::dense(&self.values[..], self.labels.len(), self.columns()).unwrap())
    }

    /// The same labels on another form of the matrix.
    pub fn on<'a>(&'a self, x: Matrix<'a>) -> Data<'a> {
        Data::new(x, &self.labels, self.classes).unwrap()
    }

    pub fn sparse(&self) -> MatrixBuf {
        let (mut values, mut indices, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
        for row in self.values.chunks(self.columns()) {
            for (j, &value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                values.push(value);
                indices.push(j as u32);
            }
            offsets.push(values.len());
        }
        MatrixBuf::csr(values, indices, offsets, self.columns()).unwrap()
    }
}

/// Rows of unit length, like documents: a few words are common, most are rare, and each favours a class.
pub struct Text {
    x: MatrixBuf,
    pub labels: Vec<u32>,
    classes: usize,
}

impl Text {
    pub fn new(rows: usize, columns: usize, words: usize, classes: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(9);
        let labels: Vec<u32> = (0..rows).map(|_| random.u32(..classes as u32)).collect();
        let (mut values, mut indices, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
        for &label in &labels {
            let (length, mut row) = (random.usize(words / 2..3 * words / 2), BTreeSet::new());
            while row.len() < length {
                let word = (columns as f64).powf(random.f64()) as u32 - 1;
                row.extend((word % classes as u32 == label || random.f64() < 0.7).then_some(word));
            }
            indices.extend(row);
            values.resize(indices.len(), (length as f32).sqrt().recip());
            offsets.push(indices.len());
        }
        Self { x: MatrixBuf::csr(values, indices, offsets, columns).unwrap(), labels, classes }
    }

    pub fn data(&self) -> Data<'_> {
        Data::new(self.x.view(), &self.labels, self.classes).unwrap()
    }

    /// The values, indices and offsets.
    pub fn parts(&self) -> (Vec<f64>, Vec<u32>, Vec<usize>) {
        let (mut values, mut indices, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
        for row in 0..self.labels.len() {
            self.x.view().for_each_in_row(row, |j, value| {
                values.push(value);
                indices.push(j as u32);
            });
            offsets.push(values.len());
        }
        (values, indices, offsets)
    }
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

/// Every loss with every multiclass scheme that takes it.
pub fn every_loss() -> impl Iterator<Item = SettingsBuilder> {
    let losses = [Loss::Hinge, Loss::SquaredHinge, Loss::Softmax].into_iter();
    let pairs = losses.flat_map(|loss| [(loss, Multiclass::Joint), (loss, Multiclass::OneVsRest)]);
    let pairs = pairs.chain([(Loss::Hinge, Multiclass::CrammerSinger)]);
    pairs.map(|(loss, multiclass)| Settings::builder().loss(loss).multiclass(multiclass))
}
