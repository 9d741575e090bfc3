//! What should lower one's trust in a model.

use hingeline::{Data, Evaluation, Loss, Metric};
use hingeline_io::SavedModel;

use crate::console::note;

const MOST_FEATURES_NAMED: usize = 10;

/// What a model scores that ignores the features, given the weight of each class.
pub struct Guessing {
    shares: Vec<f64>,
}

impl Guessing {
    fn new(weights: impl Iterator<Item = f64> + Clone) -> Self {
        let total: f64 = weights.clone().sum();
        Self {
            shares: weights.filter(|&weight| weight > 0.0).map(|weight| weight / total).collect(),
        }
    }

    pub fn on(data: &Data<'_>) -> Self {
        let mut weights = vec![0.0; data.classes()];
        data.rows().for_each(|row| weights[data.labels()[row] as usize] += data.weight(row));
        Self::new(weights.into_iter())
    }

    pub fn beside(evaluation: &Evaluation) -> Self {
        Self::new(evaluation.classes.iter().map(|class| class.support))
    }

    pub fn score(&self, metric: Metric) -> f64 {
        match metric {
            Metric::Accuracy => self.shares.iter().copied().fold(0.0, f64::max),
            Metric::BalancedAccuracy => 1.0 / self.shares.len() as f64,
            Metric::Auc => 0.5,
            Metric::LogLoss => -self.shares.iter().map(|share| share * share.ln()).sum::<f64>(),
            _ => f64::NAN,
        }
    }

    /// Whether `score` is no better. On rows of one class, guessing cannot be beaten.
    fn matches(&self, metric: Metric, score: f64) -> bool {
        // A mean over folds differs from the share of all the rows in its last digits.
        let (guess, slack) = (self.score(metric), 1e-4 * (1.0 - self.score(Metric::Accuracy)));
        let gain = if metric == Metric::LogLoss { guess - score } else { score - guess };
        self.shares.len() > 1 && gain <= slack
    }

    /// Warns if `score`, measured on `rows`, is no better.
    pub fn warn(&self, metric: Metric, score: f64, rows: &str) {
        let guess = self.score(metric);
        match metric {
            _ if !self.matches(metric, score) => {}
            Metric::Accuracy => note!(
                "warning: no better than guessing: {:.2}% {rows}, where always predicting the largest class gives {:.2}%",
                100.0 * score,
                100.0 * guess
            ),
            _ => note!(
                "warning: no better than guessing: {metric} is {score:.4} {rows}, where ignoring the features gives {guess:.4}"
            ),
        }
    }
}

/// Names the features that leave a fit with no penalty without an optimum, if single ones do.
pub fn name_separating_features(saved: &SavedModel, training: &Data<'_>) {
    // A few rare rows move the loss so little that the fit may also end as if it had settled.
    if saved.settings.loss != Loss::Softmax || saved.fit.certificate.c.is_some() {
        return;
    }
    let (features, classes) = (saved.feature_names(), saved.classes.names());
    let found = separating_features(training);
    let described = found.iter().take(MOST_FEATURES_NAMED).map(|(feature, seen)| {
        let how = match seen[..] {
            [only] => format!("only with {:?}", classes[only]),
            _ => {
                let mut labels = training.rows().map(|row| training.labels()[row] as usize);
                format!("never with {:?}", classes[labels.find(|c| !seen.contains(c)).unwrap_or(0)])
            }
        };
        format!("\n  {:?}, {how}", features[*feature])
    });
    let mut list: String = described.collect();
    if found.len() > MOST_FEATURES_NAMED {
        list += &format!("\n  and {} more", found.len() - MOST_FEATURES_NAMED);
    }
    if !found.is_empty() {
        note!(
            "note: the weights of these features grow without end, since a class never has them; merge or leave out such rare categories, or give a penalty:{list}"
        );
    }
}

/// The features of one sign that some class never has, each with the classes that do have it.
fn separating_features(data: &Data<'_>) -> Vec<(usize, Vec<usize>)> {
    let (x, k) = (data.matrix(), data.classes());
    let (mut seen, mut signs) = (vec![false; x.columns() * k], vec![[false; 2]; x.columns()]);
    let mut present = vec![false; k];
    for row in data.rows().filter(|&row| data.weight(row) > 0.0) {
        let class = data.labels()[row] as usize;
        present[class] = true;
        x.for_each_in_row(row, |feature, value| {
            if value != 0.0 {
                (seen[feature * k + class], signs[feature][usize::from(value > 0.0)]) =
                    (true, true);
            }
        });
    }
    let is_one_sided = |&(feature, seen): &(usize, &[bool])| {
        signs[feature][0] != signs[feature][1] && seen != present
    };
    let classes = |seen: &[bool]| (0..k).filter(|&class| seen[class]).collect();
    seen.chunks(k).enumerate().filter(is_one_sided).map(|(j, seen)| (j, classes(seen))).collect()
}
