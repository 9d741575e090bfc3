//! Works out the character between a text table's cells.

use super::Expected;
use super::header::is_value;
use super::layout::{Row, sample, usual_width};
use super::names;

/// In rising order of preference where several fit: commas also stand inside numbers and sentences.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// Stands for none, in a table of one column.
const NO_SEPARATOR: u8 = 0x1f;
const ROWS: usize = 100;

/// How well a separator fits the first rows. Each field decides only where those before it tie.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// The rows of the usual width.
    even_rows: usize,
    /// The wrong separator cuts through quoted cells and leaves their quotes showing.
    rows_without_quotes: usize,
    /// Nobody types a tab inside a cell.
    is_tab: bool,
    /// The wrong one leaves the right one inside its cells.
    mixed_cells: std::cmp::Reverse<usize>,
    /// The wrong one leaves numbers joined to their neighbours.
    values: usize,
    /// Commas that no space follows are not a sentence's.
    is_tight_and_wide: bool,
    preference: usize,
}

fn fit(text: &str, separator: u8) -> Option<(Fit, usize)> {
    let rows = sample(text, separator, true, ROWS);
    let (width, even_rows) = usual_width(&rows).filter(|&(width, _)| width > 1)?;
    let even = || rows.iter().filter(|row| row.cells.len() == width);
    let has_quotes = |row: &&Row<'_>| row.cells.iter().any(|cell| cell.contains('"'));
    let (values, words): (Vec<_>, Vec<_>) =
        even().flat_map(|row| row.cells.iter().take(100)).partition(|cell| is_value(cell));
    let mixed = words.iter().filter(|cell| cell.bytes().any(|byte| SEPARATORS.contains(&byte)));
    let fit = Fit {
        even_rows,
        rows_without_quotes: even_rows - even().filter(has_quotes).count(),
        is_tab: separator == b'\t',
        mixed_cells: std::cmp::Reverse(mixed.count()),
        values: values.len(),
        is_tight_and_wide: separator == b',' && width > 2 && !text.contains(", "),
        preference: SEPARATORS.iter().position(|&known| known == separator).unwrap_or(0),
    };
    Some((fit, rows.len()))
}

pub(super) fn find(text: &str, expected: Option<&Expected<'_>>) -> u8 {
    let fits =
        SEPARATORS.into_iter().filter_map(|separator| Some((fit(text, separator)?, separator)));
    let best = fits.max().map(|((fit, rows), separator)| (fit.even_rows, rows, separator));
    if let Some(expected) = expected.filter(|expected| expected.width == 1) {
        let first = sample(text, NO_SEPARATOR, true, 1);
        let is_name = |name: &&str| {
            first.first().is_some_and(|row| names::key(&row.cells[0]) == names::key(name))
        };
        let has_header = |(.., separator): (usize, usize, u8)| {
            let rows = sample(text, separator, true, ROWS);
            let mut cells =
                rows.iter().filter(|row| row.cells.len() > 1).flat_map(|row| &row.cells);
            cells
                .any(|cell| expected.needed.iter().any(|name| names::key(cell) == names::key(name)))
        };
        // Sentences have commas, but not the same number in each.
        let is_uneven = |best: (usize, usize, u8)| 4 * best.0 < 3 * best.1 && !has_header(best);
        if expected.needed.iter().any(is_name) || best.is_some_and(is_uneven) {
            return NO_SEPARATOR;
        }
    }
    let numbers_in_columns = || {
        let last = sample(text, b' ', true, ROWS).pop();
        last.is_some_and(|row| row.cells.iter().any(|cell| cell.parse::<f64>().is_ok()))
    };
    match (best, fit(text, b' ')) {
        (Some((even, _, separator)), Some((spaced, _))) if 2 * even > spaced.even_rows => separator,
        (_, Some((spaced, rows))) if 4 * spaced.even_rows > 3 * rows && numbers_in_columns() => {
            b' '
        }
        (best, _) => best.map_or(b',', |(.., separator)| separator),
    }
}
