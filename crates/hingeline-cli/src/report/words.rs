//! The words that decide each class.

use hingeline_io::Clue;
use maud::{Markup, html};

use super::{Subject, card};
use crate::describe::{count, figure};

/// Up to this many classes get a chart each. More get a line each.
const CHARTED: usize = 12;
const LISTED: usize = 100;

/// `None` if the model reads no text.
pub(super) fn section(subject: &Subject<'_>) -> Option<Markup> {
    let classes = &subject.classes;
    let length = match classes.len() {
        2 => 20,
        ..=CHARTED => 10,
        _ => 8,
    };
    let clues = subject.saved.clues(length)?;
    let largest = clues.iter().flatten().map(|clue| clue.weight).fold(f64::MIN_POSITIVE, f64::max);
    let share = |clue: &Clue| clue.weight / largest;
    let body = html! {
        @if classes.len() <= CHARTED {
            div.words {
                @for (class, clues) in classes.iter().zip(&clues) {
                    div {
                        h3 title=(class) { (class) }
                        @for clue in clues {
                            p style={ "--share:" (format!("{:.0}", 100.0 * share(clue))) "%" } {
                                bdi title=(clue.term) { (clue.term) } span { (format!("{:.2}", clue.weight)) }
                            }
                        }
                    }
                }
            }
        } @else {
            table.phrases {
                @for (class, clues) in classes.iter().zip(&clues).take(LISTED) {
                    tr {
                        th title=(class) { (class) }
                        td {
                            @for clue in clues {
                                bdi title={ "weight " (figure(clue.weight)) } style={ "--depth:" (format!("{:.2}", 0.4 * share(clue))) } { (clue.term) } " "
                            }
                        }
                    }
                }
            }
        }
    };
    let lead = html! {
        "The words and pairs with the most weight for each class. A word's weight includes that of its character n-grams."
        @if classes.len() > LISTED { " Of " (count(classes.len())) " classes, these are the first " (LISTED) "." }
    };
    Some(card("The words that decide each class", lead, &body))
}
