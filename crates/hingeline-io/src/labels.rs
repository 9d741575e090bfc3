//! From a file's labels to class numbers.

use foldhash::HashMap;
use hingeline::limits::CLASSES;

use crate::column::Cell;
use crate::error::{invalid, listed, quoted};
use crate::frame::placed;
use crate::libsvm::Parsed;
use crate::table::values::{boolean, number};
use crate::tally::{Distinct, Tally, key};
use crate::{Classes, Column, Decimal, Result};

/// The class number of a label that a model does not have.
pub(crate) const UNKNOWN: u32 = u32::MAX;

/// Labels as they are read.
#[derive(Default)]
pub(crate) struct Labels {
    pub tally: Tally,
    /// For each row, the number of its spelling in the tally.
    pub rows: Vec<u32>,
    pub decimal: Option<Decimal>,
    /// Whether places are lines of text, not rows.
    pub from_text: bool,
}

impl Labels {
    /// Adds a label for each row. `places` may be empty if rows are simply counted.
    pub fn extend(&mut self, column: &Column, places: &[u64]) -> Result<()> {
        crate::rows::reserve(&mut self.rows, column.rows(), 0)?;
        for row in 0..column.rows() {
            let place = places.get(row).copied().unwrap_or(self.rows.len() as u64 + 1);
            let cell = column.cell(row);
            if cell.is_missing() {
                return Err(placed(place, self.from_text, "this row has no label"));
            }
            self.rows.push(self.tally.add(cell, place));
            // A class may have a few spellings, but not this many.
            if self.tally.distinct.len() > 2 * CLASSES {
                return Err(continuous(format_args!("over {CLASSES}")));
            }
        }
        Ok(())
    }

    /// Takes the labels of a block of LIBSVM text.
    pub fn take_from(&mut self, parsed: &mut Parsed) -> Result<()> {
        self.from_text = true;
        self.extend(&Column::Text(std::mem::take(&mut parsed.labels)), &parsed.lines)
    }

    /// How many labels have been added.
    pub fn count(&self) -> usize {
        self.tally.count()
    }

    /// The sorted classes. Unless `trusted`, labels that look like measurements are refused.
    pub fn classes(&self, trusted: bool, notes: &mut Vec<String>) -> Result<Classes> {
        let distinct = &self.tally.distinct;
        let classes = self.typed(trusted, notes)?;
        let (count, rows) = (classes.count(), self.count());
        let mostly_new = count * 2 > rows;
        let looks_continuous = match classes {
            Classes::Floats(_) => count > 20 || (count > 5 && mostly_new),
            _ => count > 20 && mostly_new,
        };
        match count {
            0 => Err(invalid!("there are no rows of data")),
            1 => {
                let only = quoted(&distinct[0].text);
                Err(invalid!("every row has the label {only}; training needs at least two classes"))
            }
            _ if count > CLASSES || (looks_continuous && !trusted) => Err(continuous(count)),
            _ => Ok(classes),
        }
    }

    fn typed(&self, trusted: bool, notes: &mut Vec<String>) -> Result<Classes> {
        let distinct = &self.tally.distinct;
        if self.tally.is_typed() {
            return Ok(self.as_text(notes));
        }
        let (numeric, other): (Vec<&Distinct>, Vec<_>) =
            distinct.iter().partition(|one| label_number(&one.text, self.decimal).is_some());
        let rows = |part: &[&Distinct]| part.iter().map(|one| one.count).sum::<u64>();
        if let Some(stray) = other.first()
            && rows(&other) <= 2.max(rows(&numeric) / 1000)
            && rows(&numeric) >= 10 * rows(&other)
            && !trusted
        {
            let reason =
                format!("the label {} is not a number, as the others are", quoted(&stray.text));
            return Err(placed(stray.place, self.from_text, &reason));
        }
        let texts = || distinct.iter().map(|one| one.text.as_str());
        let zero_padded = texts().any(|text| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]));
        let integers = texts().map(|text| label_integer(text, self.decimal));
        if let Some(integers) = integers.collect::<Option<_>>().filter(|_| !zero_padded) {
            Ok(Classes::Integers(sorted(integers)))
        } else if other.is_empty() && !zero_padded {
            Ok(Classes::Floats(sorted(
                texts().flat_map(|t| label_number(t, self.decimal)).collect(),
            )))
        } else if let Some(booleans) = texts().map(true_or_false).collect() {
            Ok(Classes::Booleans(sorted(booleans)))
        } else {
            Ok(self.as_text(notes))
        }
    }

    fn as_text(&self, notes: &mut Vec<String>) -> Classes {
        let (values, remark) = self.tally.values();
        notes.extend(remark.map(|remark| format!("labels: {remark}")));
        Classes::Text(values)
    }

    /// The class of each row among `classes`, or [`UNKNOWN`].
    pub fn numbered(&self, classes: &Classes) -> Vec<u32> {
        let class_of = self.class_of_each_spelling(classes);
        self.rows.iter().map(|&spelling| class_of[spelling as usize]).collect()
    }

    fn class_of_each_spelling(&self, classes: &Classes) -> Vec<u32> {
        let finder = ClassFinder::new(classes);
        let find = |one: &Distinct| finder.find(&one.text, self.decimal).unwrap_or(UNKNOWN);
        self.tally.distinct.iter().map(find).collect()
    }

    /// Refuses labels that are mostly not a model's; remarks on a few that are not, and on text that
    /// is spelt another way.
    pub fn compare(&self, classes: &Classes) -> Result<Vec<String>> {
        let spellings = self.tally.distinct.iter().zip(self.class_of_each_spelling(classes));
        let (unknown, mut respelt): (Vec<_>, Vec<_>) =
            spellings.partition(|(_, class)| *class == UNKNOWN);
        let rows: u64 = unknown.iter().map(|(one, _)| one.count).sum();
        let names = listed(unknown.iter().map(|(one, _)| &one.text));
        if rows * 2 > self.rows.len() as u64 {
            let theirs = listed(classes.names());
            return Err(invalid!(
                "its labels ({names}) do not match the model's classes ({theirs})"
            ));
        }
        let mut notes = Vec::new();
        if rows > 0 {
            notes.push(format!("{rows} row(s) have labels that the model lacks: {names}"));
        }
        if let Classes::Text(known) = classes {
            respelt.retain(|(one, class)| one.text != known[*class as usize]);
            let found = listed(respelt.iter().map(|(one, _)| &one.text));
            let taken = listed(respelt.iter().map(|(_, class)| &known[*class as usize]));
            notes.extend((!respelt.is_empty()).then(|| {
                format!("the labels {found} do not match the model's spelling; taken as {taken}")
            }));
        }
        Ok(notes)
    }
}

/// Finds a class by any spelling of its label.
pub(crate) struct ClassFinder {
    exact: HashMap<String, u32>,
    loose: HashMap<String, u32>,
}

impl ClassFinder {
    pub fn new(classes: &Classes) -> Self {
        let names = classes.names();
        let loose = names.iter().map(|name| loose_key(name, None)).zip(0..).collect();
        Self { loose, exact: names.into_iter().zip(0..).collect() }
    }

    pub fn find(&self, text: &str, decimal: Option<Decimal>) -> Option<u32> {
        self.exact.get(text).or_else(|| self.loose.get(&loose_key(text, decimal))).copied()
    }
}

impl Classes {
    /// The number of the class that `label` spells: `+1` and `1.0` both find 1.
    pub fn find(&self, label: &str) -> Option<usize> {
        ClassFinder::new(self).find(label.trim(), None).map(|class| class as usize)
    }
}

fn loose_key(text: &str, decimal: Option<Decimal>) -> String {
    let text = text.trim();
    let integer = label_integer(text, decimal).or(true_or_false(text).map(i64::from));
    let float = || label_number(text, decimal).map(|number| number.to_string());
    integer.map(|integer| integer.to_string()).or_else(float).unwrap_or_else(|| key(text))
}

fn label_number(text: &str, decimal: Option<Decimal>) -> Option<f64> {
    // "5%", "$5" and "5-" are labels in their own right.
    let plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.,eE".contains(&byte))
        && !text.ends_with('-');
    number(Cell::Text(text), decimal).filter(|number| plain && number.is_finite()).map(|n| n + 0.0)
}

fn label_integer(text: &str, decimal: Option<Decimal>) -> Option<i64> {
    let whole = |number: &f64| number.fract() == 0.0 && number.abs() < 2_f64.powi(63);
    text.parse().ok().or_else(|| label_number(text, decimal).filter(whole).map(|n| n as i64))
}

/// Labels `yes` and `no` stay text, so that predictions are spelt as the user spelt them.
fn true_or_false(text: &str) -> Option<bool> {
    boolean(text).filter(|_| text.len() > "yes".len())
}

fn sorted<T: PartialOrd>(mut values: Vec<T>) -> Vec<T> {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    values.dedup();
    values
}

pub(crate) fn continuous(count: impl std::fmt::Display) -> crate::Error {
    invalid!("the label has {count} different values, so it looks continuous, not like classes")
}
