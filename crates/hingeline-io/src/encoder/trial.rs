//! Tries a column as one type, and tells a few slips from a column of another.

use super::whole::{Place, Whole};
use crate::column::Cell;
use crate::table::values::is_blank;
use crate::tally::Tally;
use crate::{Error, Result};

/// A column with no more different values than this may well be categories.
pub(super) const FEW_VALUES: usize = 12;

/// A column read as one type.
pub(super) struct Trial<T> {
    /// For each row, its value if it has one of this type.
    pub values: Vec<Option<T>>,
    pub blanks: usize,
    pub strays: usize,
    pub first_stray: Option<Place>,
}

impl<T> Trial<T> {
    fn fitting(&self) -> usize {
        self.values.len() - self.blanks - self.strays
    }
}

impl Whole<'_> {
    /// Reads every cell, unless most plainly are not of this type.
    pub fn attempt<T>(self, read: impl Fn(Cell<'_>) -> Option<T>) -> Option<Trial<T>> {
        let mut trial = Trial { values: Vec::new(), blanks: 0, strays: 0, first_stray: None };
        self.cells().try_for_each(|(place, cell)| {
            let value = read(cell);
            match value {
                Some(_) => {}
                None if is_blank(cell) => trial.blanks += 1,
                None if trial.strays > 1000 + trial.fitting() => return None,
                None => {
                    trial.strays += 1;
                    trial.first_stray.get_or_insert(place);
                }
            }
            trial.values.push(value);
            Some(())
        })?;
        (trial.fitting() > trial.strays).then_some(trial)
    }

    /// The column's values if it is of this type, and an error if all but a few slips are.
    pub fn read_as<T>(
        self,
        what: &str,
        read: impl Fn(Cell<'_>) -> Option<T>,
        may_be_code: impl Fn(&T) -> bool,
    ) -> Result<Option<Trial<T>>> {
        let Some(trial) = self.attempt(read) else { return Ok(None) };
        let Some(first_stray) = trial.first_stray else { return Ok(Some(trial)) };
        let (mut typed, mut strays) = (Tally::default(), Tally::default());
        for ((_, cell), value) in self.cells().zip(&trial.values).filter(|c| !is_blank(c.0.1)) {
            if value.is_some() { &mut typed } else { &mut strays }.add(cell, 0);
        }
        // As in 0, 1, 2, 3+.
        let is_scale =
            typed.distinct.len() <= FEW_VALUES && strays.distinct.iter().all(|one| one.count >= 5);
        // As in ticket numbers, some with letters.
        let is_mixture = strays.distinct.len() > 3 && 10 * trial.strays > trial.fitting();
        let codes = trial.values.iter().flatten().filter(|value| may_be_code(value)).count();
        let are_codes = 2 * codes > trial.fitting() || 4 * typed.distinct.len() < trial.fitting();
        if is_scale || (is_mixture && are_codes) {
            Ok(None)
        } else {
            Err(self.stray(first_stray, what))
        }
    }

    pub fn stray(self, place: Place, what: &str) -> Error {
        let advice = "mend the cell, or name the column with --categorical or --ignore";
        self.blame(place, &format!("which is not {what} as most others are; {advice}"))
    }
}
