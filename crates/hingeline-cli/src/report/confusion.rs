//! The confusion matrix, with each class's figures beside its row.

use maud::{Markup, html};

use super::{Subject, card};
use crate::describe::{count, figure, percent};

/// The most classes in the matrix.
const SHOWN: usize = 26;

pub fn section(subject: &Subject<'_>) -> Markup {
    let evaluation = &subject.evaluation;
    let errors =
        |class: usize| evaluation.classes[class].support - evaluation.confusion(class, class);
    let mut classes: Vec<usize> = (0..subject.classes.len()).collect();
    classes.sort_by(|&a, &b| errors(b).total_cmp(&errors(a)));
    classes.truncate(SHOWN);
    classes.sort_unstable();

    let cell = |truth: usize, predicted: usize| {
        let rows = evaluation.confusion(truth, predicted);
        let share = if rows > 0.0 { rows / evaluation.classes[truth].support } else { 0.0 };
        // The root keeps rare errors visible.
        let (hue, depth) =
            if truth == predicted { ("37,111,208", share) } else { ("209,60,85", share.sqrt()) };
        html! {
            td.cell.dark[depth > 0.62].empty[rows == 0.0] style={ "background:rgba(" (hue) "," (format!("{:.2}", 0.9 * depth)) ")" } {
                @if rows.fract() == 0.0 { (count(rows as usize)) } @else { (figure(rows)) }
            }
        }
    };
    let longest =
        classes.iter().map(|&class| subject.classes[class].chars().count()).max().unwrap_or(0);
    let table = html! {
        div.scroll {
            table.confusion.tight[classes.len() > 12].upright[longest * classes.len() > 80] {
                tr {
                    th.corner { "true ↓ predicted →" }
                    @for &class in &classes { th.column { span { (subject.classes[class]) } } }
                    th.figure { "recall" } th.figure { "precision" }
                }
                @for &truth in &classes {
                    tr {
                        th { (subject.classes[truth]) }
                        @for &predicted in &classes { (cell(truth, predicted)) }
                        td.figure { (percent(evaluation.classes[truth].recall)) }
                        td.figure { (percent(evaluation.classes[truth].precision)) }
                    }
                }
            }
        }
    };
    let lead = html! {
        "Each line shows where the rows of one class went."
        @if classes.len() < subject.classes.len() {
            " Of " (count(subject.classes.len())) " classes, these " (SHOWN) " have the most errors."
        }
    };
    card("Confusion matrix", lead, &table)
}
