//! Works out each column's decimal mark and order of dates, from its own cells or else the file's.

use std::sync::Arc;

use super::date;
use super::layout::Row;
use super::values::{MarkClue, mark_clue};
use crate::error::{invalid, quoted};
use crate::frame::Spelling;
use crate::{DateOrder, Decimal, ReadOptions, Result};

/// What the first cells of one column show.
#[derive(Clone, Default)]
struct Clues<'a> {
    points: usize,
    commas: usize,
    /// The first number that either mark would read, and its line.
    doubtful: Option<(&'a str, u64)>,
    date_order: Option<DateOrder>,
}

impl Clues<'_> {
    fn decimal(&self) -> Option<Decimal> {
        let mark = if self.commas > self.points { Decimal::Comma } else { Decimal::Point };
        (self.points + self.commas > 0).then_some(mark)
    }
}

pub(super) fn of_columns(
    rows: &[Row<'_>],
    width: usize,
    separator: u8,
    options: &ReadOptions,
) -> Result<Arc<[Spelling]>> {
    let mut columns = vec![Clues::default(); width];
    for row in rows {
        for (clues, cell) in columns.iter_mut().zip(&row.cells) {
            match mark_clue(cell) {
                Some(MarkClue::Shows(Decimal::Point)) => clues.points += 1,
                Some(MarkClue::Shows(Decimal::Comma)) => clues.commas += 1,
                // Semicolons are the separator where the decimal mark is a comma.
                Some(MarkClue::Ambiguous) if separator == b';' || cell.contains(',') => {
                    clues.doubtful.get_or_insert((cell, row.line));
                }
                Some(MarkClue::Ambiguous) => {}
                None => clues.date_order = clues.date_order.or_else(|| date::read(cell)?.order()),
            }
        }
    }
    let files_mark = unanimous(columns.iter().filter_map(Clues::decimal));
    let files_order = unanimous(columns.iter().filter_map(|clues| clues.date_order));
    let spelling = |clues: &Clues<'_>| {
        let decimal = clues.decimal().or(options.decimal).or(files_mark);
        if let (None, Some((cell, line))) = (decimal, clues.doubtful) {
            let reason =
                "could be a fraction or thousands; give --decimal point or --decimal comma";
            return Err(invalid!("{} {reason}", quoted(cell)).at(line));
        }
        Ok(Spelling {
            by_hand: true,
            decimal,
            date_order: options.date_order.or(clues.date_order).or(files_order),
        })
    };
    columns.iter().map(spelling).collect()
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}
