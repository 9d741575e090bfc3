//! The expected figures come from `sklearn.metrics`, on the same table.

use hingeline::{Evaluation, Link, Model};

use crate::samples::assert_close;

fn table() -> (Vec<f64>, Vec<u32>, Vec<f64>) {
    let labels: Vec<u32> = (0..40).map(|i| (i * i + i / 3) % 3).collect();
    let score = |i: u32, c: u32| {
        f64::from((i * 7 + c * (i + 3) * 5) % 11) / 4.0 + f64::from(labels[i as usize] == c)
    };
    let scores = (0..120).map(|at| score(at / 3, at % 3)).collect();
    let weights = (0..40).map(|i| f64::from(i % 4) * 0.5 + f64::from(i % 7 == 0)).collect();
    (scores, labels, weights)
}

fn evaluate(link: Link, scores: &[f64], labels: &[u32], weights: Option<&[f64]>) -> Evaluation {
    let model = Model::new(Vec::new(), vec![0.0; scores.len() / labels.len()], link).unwrap();
    Evaluation::of_scores(&model, scores, labels, weights).unwrap()
}

#[test]
fn three_weighted_classes_match_scikit_learn() {
    let (scores, labels, weights) = table();
    let result = evaluate(Link::Softmax, &scores, &labels, Some(&weights));
    let overall = [result.accuracy, result.balanced_accuracy, result.log_loss.unwrap()];
    assert_close(&overall, &[0.7083333333333334, 0.6825396825396824, 0.7156455609846725], 1e-14);
    let last = &result.classes[2];
    let figures = [last.precision, last.recall, last.f1, last.support];
    assert_close(&figures, &[0.5555555555555556, 0.5, 0.5263157894736842, 10.0], 1e-14);
    let confusion: Vec<f64> = (0..9).map(|at| result.confusion(at / 3, at % 3)).collect();
    assert_eq!(confusion, [7.0, 1.5, 3.5, 0.0, 13.5, 0.5, 3.5, 1.5, 5.0]);
}

#[test]
fn auc_ranks_probabilities_if_there_are_any_and_otherwise_scores() {
    let (mut scores, labels, weights) = table();
    let result = evaluate(Link::None, &scores, &labels, Some(&weights));
    assert_close(&[result.auc.unwrap()], &[0.7876355415417916], 1e-14);
    assert_eq!(result.log_loss, None);

    scores.iter_mut().enumerate().for_each(|(at, score)| *score += (at as f64).sin());
    let result = evaluate(Link::Softmax, &scores, &labels, Some(&weights));
    assert_close(&[result.auc.unwrap()], &[0.8278143153143153], 1e-14);
}

#[test]
fn two_classes_with_ties_match_scikit_learn() {
    let (scores, labels, weights) = table();
    let scores: Vec<f64> = scores.chunks(3).map(|row| row[1] - 1.5).collect();
    let labels: Vec<u32> = labels.iter().map(|&label| u32::from(label == 1)).collect();
    let result = evaluate(Link::Softmax, &scores, &labels, Some(&weights));
    let found = [result.accuracy, result.auc.unwrap(), result.log_loss.unwrap()];
    assert_close(&found, &[0.6805555555555556, 0.7832792207792207, 0.5818144625234127], 1e-14);
}

#[test]
fn one_class_has_no_auc_and_no_rows_are_an_error() {
    let result = evaluate(Link::Softmax, &[1.0, -1.0], &[1, 1], None);
    assert_eq!((result.auc, result.balanced_accuracy), (None, 0.5));
    let model = Model::new(Vec::new(), vec![0.0], Link::None).unwrap();
    assert!(Evaluation::of_scores(&model, &[], &[], None).is_err());
    assert!(Evaluation::of_scores(&model, &[0.0], &[2], None).is_err());
}
