//! One column across all the frames of a table, and a choice of its rows.

use crate::column::Cell;
use crate::table::values::number;
use crate::tally::Tally;
use crate::{Column, Error, Frame};

/// Where a cell is: its frame and its row.
pub(super) type Place = (usize, usize);

#[derive(Clone, Copy)]
pub(super) struct Whole<'a> {
    pub frames: &'a [Frame],
    pub column: usize,
}

/// Some of a table's rows: for each frame, those of its own.
pub(super) struct Chosen(Vec<Vec<u32>>);

impl Chosen {
    /// `rows` are numbered through the table, in increasing order. `None` stands for all.
    pub fn new(frames: &[Frame], mut rows: Option<&[u32]>) -> Self {
        let mut end = 0;
        let own = frames.iter().map(|frame| {
            let start = end;
            end += frame.rows() as u32;
            let Some(rest) = &mut rows else { return (0..end - start).collect() };
            let own;
            (own, *rest) = rest.split_at(rest.partition_point(|&row| row < end));
            own.iter().map(|row| row - start).collect()
        });
        Self(own.collect())
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        let frames = self.0.iter().enumerate();
        frames.flat_map(|(frame, rows)| rows.iter().map(move |&row| (frame, row as usize)))
    }

    /// At most about `count` places, evenly spread.
    pub fn sample(&self, count: usize) -> Vec<Place> {
        self.places().step_by(self.count().div_ceil(count).max(1)).collect()
    }
}

impl<'a> Whole<'a> {
    pub fn cells(self) -> impl Iterator<Item = (Place, Cell<'a>)> {
        self.frames.iter().enumerate().flat_map(move |(at, frame)| {
            let column = &frame.columns[self.column];
            (0..column.rows()).map(
                #[inline(always)]
                move |row| ((at, row), column.cell(row)),
            )
        })
    }

    /// One cell in every `stride`, without a look at the others.
    pub fn every(self, stride: usize) -> impl Iterator<Item = Cell<'a>> {
        let mut first = 0;
        self.frames.iter().flat_map(move |frame| {
            let rows = (first..frame.rows()).step_by(stride);
            first = first + rows.len() * stride - frame.rows();
            rows.map(move |row| frame.columns[self.column].cell(row))
        })
    }

    /// The cells that are not missing.
    pub fn filled(self) -> impl Iterator<Item = (Place, Cell<'a>)> {
        self.cells().filter(|(_, cell)| !cell.is_missing())
    }

    pub fn cells_in(self, chosen: &Chosen) -> impl Iterator<Item = Cell<'a>> {
        self.frames.iter().zip(&chosen.0).flat_map(move |(frame, rows)| {
            let column = &frame.columns[self.column];
            rows.iter().map(move |&row| column.cell(row as usize))
        })
    }

    /// Counts the spellings of those of this column's `cells` that are not missing.
    pub fn tally_of(self, cells: impl Iterator<Item = Cell<'a>>) -> Tally {
        let mut tally = Tally::default();
        tally.by_hand = self.frames[0].spellings[self.column].by_hand;
        cells.filter(|cell| !cell.is_missing()).for_each(|cell| _ = tally.add(cell, 0));
        tally
    }

    /// The numbers or booleans that the chosen rows have.
    pub fn numbers_in(self, chosen: &Chosen) -> Vec<f64> {
        let mut numbers = Vec::with_capacity(chosen.count());
        for (frame, rows) in self.frames.iter().zip(&chosen.0) {
            let rows = rows.iter().map(|&row| row as usize);
            match &frame.columns[self.column] {
                Column::Numbers(all) => numbers.extend(rows.map(|row| all[row])),
                Column::Booleans(all) => {
                    numbers.extend(rows.filter_map(|row| all[row].map(f64::from)))
                }
                column => numbers.extend(rows.filter_map(|row| number(column.cell(row), None))),
            }
        }
        numbers.retain(|number| !number.is_nan());
        numbers
    }

    /// For a column of sparse numbers, the listed ones, so that nothing need visit the zeros.
    pub fn listed(self) -> Option<Vec<f64>> {
        let own = self.frames.iter().map(|frame| match &frame.columns[self.column] {
            Column::Sparse(numbers) => Some(&numbers.values[..]),
            _ => None,
        });
        own.collect::<Option<Vec<_>>>().map(|parts| parts.concat())
    }

    pub fn at(self, (frame, row): Place) -> Cell<'a> {
        self.frames[frame].columns[self.column].cell(row)
    }

    pub fn name(self) -> &'a str {
        &self.frames[0].names[self.column]
    }

    pub fn blame(self, (frame, row): Place, complaint: &str) -> Error {
        self.frames[frame].blame(row, self.column, complaint)
    }
}
