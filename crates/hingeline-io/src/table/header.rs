//! Tells a table's titles and header from its data.

use foldhash::HashSet;

use super::layout::Row;
use super::values::{boolean, is_blank, number};
use super::{date, names};
use crate::error::invalid;
use crate::frame::Cell;
use crate::{Decimal, Result};

const MOST_TITLES: usize = 100;

/// What stands above the data.
pub(super) struct Start {
    /// How many rows come before the header or, with none, before the data.
    pub titles: usize,
    pub header: Option<Vec<String>>,
}

/// `known` are the names that a model expects: none at all, if its own table had no header.
pub(super) fn find(
    rows: &[Row<'_>],
    width: usize,
    given: Option<bool>,
    known: Option<&[String]>,
) -> Result<Start> {
    let typed = typed_columns(rows, width);
    let titles = count_titles(rows, width, &typed);
    let (first, below) = (&rows[titles], &rows[titles + 1..]);
    let below: Vec<&Row<'_>> = below.iter().filter(|row| row.cells.len() == width).collect();
    let mut cells: Vec<String> = first.cells.iter().map(|cell| cell.to_string()).collect();

    if cells.len() != width {
        if given == Some(false) || cells.iter().any(|cell| is_value(cell)) {
            // A row of data with the wrong length, which the parser will report.
            return Ok(Start { titles, header: None });
        }
        let column = |j: usize| below.iter().map(move |row| &*row.cells[j]);
        if first.filled() == width && cells[width..].iter().all(String::is_empty) {
            cells.truncate(width);
        } else if cells.len() + 1 == width && column(width - 1).all(str::is_empty) {
            cells.push(String::new());
        } else if cells.len() + 1 == width && are_row_names(column(0).collect()) {
            // R writes no name above its row names.
            cells.insert(0, String::new());
        }
        return Ok(Start { titles, header: Some(cells) });
    }
    // NumPy writes its header as a comment.
    if let Some(name) = cells[0].strip_prefix("# ") {
        cells[0] = name.to_owned();
    }
    let is_header =
        given.or_else(|| is_header(&cells, &below, &typed, known)).ok_or_else(|| {
            invalid!("this row could be column names or data; give --header or --no-header")
                .at(first.line)
        })?;
    Ok(Start { titles, header: is_header.then_some(cells) })
}

fn are_row_names(cells: Vec<&str>) -> bool {
    let distinct = cells.iter().collect::<HashSet<_>>().len() == cells.len();
    distinct && cells.iter().all(|cell| cell.parse::<u64>().is_ok() || !is_value(cell))
}

fn is_value(cell: &str) -> bool {
    let is_number = |mark| number(Cell::Text(cell), Some(mark)).is_some();
    is_number(Decimal::Point)
        || is_number(Decimal::Comma)
        || boolean(cell).is_some()
        || date::read(cell).is_some()
}

/// Which columns hold mostly numbers, dates or booleans, going by the last rows.
fn typed_columns(rows: &[Row<'_>], width: usize) -> Vec<bool> {
    let full: Vec<_> = rows.iter().filter(|row| row.cells.len() == width).collect();
    let last = &full[(full.len() / 2).max(full.len().saturating_sub(100))..];
    let is_typed = |j: usize| {
        let cells = last.iter().map(|row| &*row.cells[j]).filter(|c| !is_blank(Cell::Text(c)));
        let (values, others): (Vec<&str>, Vec<_>) = cells.partition(|cell| is_value(cell));
        values.len() > 4 * others.len()
    };
    (0..width).map(is_typed).collect()
}

/// How many cells of a row, in typed columns, are words, and how many are values.
fn words_and_values<T: AsRef<str>>(cells: &[T], typed: &[bool]) -> (usize, usize) {
    let cells = cells.iter().map(T::as_ref).zip(typed);
    let cells = cells.filter(|&(cell, &typed)| typed && !is_blank(Cell::Text(cell)));
    let (values, words): (Vec<_>, Vec<_>) = cells.partition(|(cell, _)| is_value(cell));
    (words.len(), values.len())
}

fn count_titles(rows: &[Row<'_>], width: usize, typed: &[bool]) -> usize {
    let is_full = |row: &Row<'_>| row.cells.len() == width && 2 * row.filled() > width;
    // Whatever stands above a clear header is a title.
    let candidates = rows.iter().take(MOST_TITLES).enumerate().filter(|(_, row)| is_full(row));
    if let Some((at, row)) = candidates.into_iter().next()
        && (matches!(words_and_values(&row.cells, typed), (1.., 0)) || !typed.contains(&true))
        && rows[..at].iter().all(|above| 2 * above.filled() <= width || !is_data(above))
    {
        return at;
    }
    // Otherwise only a short row of words is.
    let is_title = |row: &&Row<'_>| {
        let is_short = row.cells.len() != width && (row.filled() == 1 || 2 * row.filled() < width);
        let is_comment = row.cells[0].starts_with('#') && row.cells.len() != width;
        row.filled() == 0 || is_comment || (is_short && !is_data(row))
    };
    rows.iter().take_while(is_title).count().min(rows.len() - 1)
}

fn is_data(row: &Row<'_>) -> bool {
    row.cells.iter().any(|cell| is_value(cell))
}

/// Whether the first row is a header, if the rows below it show that.
fn is_header(
    cells: &[String],
    below: &[&Row<'_>],
    typed: &[bool],
    known: Option<&[String]>,
) -> Option<bool> {
    let known_words = known.unwrap_or_default().iter().filter(|name| !is_value(name));
    let keys: HashSet<String> = cells.iter().map(|cell| names::key(cell)).collect();
    let (found, absent): (Vec<_>, Vec<_>) =
        known_words.partition(|name| keys.contains(&names::key(name)));
    if found.len() > absent.len() {
        return Some(true);
    }
    // Of the text columns that repeat their values, how many repeat the first row's?
    let (mut repeated, mut novel) = (0, 0);
    for j in (0..cells.len()).filter(|&j| !typed[j] && !is_blank(Cell::Text(&cells[j]))) {
        let values: HashSet<&str> = below.iter().map(|row| &*row.cells[j]).collect();
        if values.contains(cells[j].as_str()) {
            repeated += 1;
        } else if 5 * values.len() <= below.len() && !below.is_empty() {
            novel += 1;
        }
    }
    let numbers: Vec<&String> = cells.iter().filter(|cell| is_value(cell)).collect();
    let counts_from = |first: usize| {
        numbers.len() > 1 && numbers.iter().zip(first..).all(|(cell, n)| **cell == n.to_string())
    };
    let (words, values) = words_and_values(cells, typed);
    // pandas names columns 0, 1, 2 and so on when nobody else has.
    if counts_from(0) && repeated == 0 {
        let is_whole = |cell: &str| cell.parse::<i64>().is_ok();
        let all_whole = below.iter().all(|row| row.cells.iter().all(|cell| is_whole(cell)));
        let could_be_data = numbers.len() < 4 && numbers.len() == cells.len() && all_whole;
        let has_other_words =
            numbers.len() < cells.len() && words + novel == 0 && numbers.len() < 3;
        return (!could_be_data && !has_other_words).then_some(true);
    }
    match (words, values) {
        (1.., 0) => Some(true),
        (0, 1..) if novel == 0 || repeated > 0 => Some(false),
        (_, 1..) if repeated == 0 && (counts_from(1) || words > values) => Some(true),
        (_, 1..) if repeated > novel => Some(false),
        (_, 1..) => None,
        _ if repeated > novel => Some(false),
        _ if repeated > 0 => None,
        _ => Some(novel > 0 || known.is_none()),
    }
}
