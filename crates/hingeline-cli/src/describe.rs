//! Numbers and names as `inspect`, `tune` and the report write them.

use hingeline::{Boundary, Evaluation, Model, Optimizer, Settings};

use crate::console::significant;

/// Four significant digits, but whole numbers in full up to a million.
pub fn figure(value: f64) -> String {
    if (1e3..1e6).contains(&value.abs()) { format!("{value:.0}") } else { significant(value, 4) }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// With commas between the thousands.
pub fn count(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", count(number / 1000), number % 1000)
    }
}

/// The names of a boundary's positive and negative side.
pub fn sides(classes: &[String], boundary: Boundary) -> (&str, &str) {
    let name = |class: u32| &classes[class as usize][..];
    (name(boundary.positive), boundary.negative.map_or("the rest", name))
}

/// The `count` boundaries that the most rows cross, the worst first.
pub fn most_crossed(
    boundaries: impl Iterator<Item = Boundary>,
    evaluation: &Evaluation,
    count: usize,
) -> Vec<Boundary> {
    let support = |class: usize| evaluation.classes[class].support;
    let errors = |boundary: Boundary| match (
        boundary.positive as usize,
        boundary.negative.map(|class| class as usize),
    ) {
        (own, Some(other)) if support(own) + support(other) == 0.0 => -1.0,
        (own, Some(other)) => evaluation.confusion(own, other) + evaluation.confusion(other, own),
        (own, None) => support(own) - evaluation.confusion(own, own),
    };
    let mut worst = Vec::<(f64, Boundary)>::new();
    for boundary in boundaries {
        let errors = errors(boundary);
        worst.insert(worst.partition_point(|other| other.0 >= errors), (errors, boundary));
        worst.truncate(count);
    }
    worst.into_iter().map(|(_, boundary)| boundary).collect()
}

/// The class that a score speaks for.
pub fn score_name<'a>(classes: &'a [String], model: &Model, score: usize) -> &'a str {
    &classes[if model.score_count() == 1 { 1 } else { score }]
}

/// What a certificate's steps are.
pub fn step_name(settings: &Settings) -> &'static str {
    match settings.optimizer {
        Optimizer::Sgd => "epochs",
        Optimizer::RandomSearch => "draws",
        _ => "steps",
    }
}
