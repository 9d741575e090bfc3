//! A table's encoding, as nodes of an ONNX graph.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::onnx::{Builder, ML_DOMAIN, median};
use super::proto::{Attribute, Element};
use crate::column::{Cell, MISSING};
use crate::encoder::dates::{Cycle, DAYS_BEFORE_1970, Dates, Trend};
use crate::encoder::{Categories, Encoded, Kind};
use crate::error::{invalid, quoted};
use crate::table::date::SECONDS_IN_A_DAY;
use crate::{Encoding, Result};

impl Builder {
    /// One column's share of the scores, given the weights of its features.
    pub fn column(
        &mut self,
        encoding: &Encoding,
        encoded: &Encoded,
        weights: &[f64],
    ) -> Result<String> {
        let (name, k) = (encoding.name(encoded), self.scores);
        let (sum, is_missing) = match &encoded.kind {
            Kind::Category { values, typed } => {
                return Ok(self.category(name, values, *typed, weights));
            }
            Kind::Number { .. } | Kind::Boolean { .. } => {
                let input = self.input(name, Element::Double, None);
                let (value, is_missing) = self.filled(&input, &[median(encoded)]);
                (self.times(&value, &weights[..k]), is_missing)
            }
            Kind::Date(dates) => self.date(encoding, name, dates, weights),
            Kind::List { width } => self.list(name, *width, &weights[..width * k]),
            Kind::Text(_) => {
                return Err(invalid!(
                    "ONNX cannot hold the way that the text in column {} becomes features; use `hingeline predict`, or hingeline.load in Python",
                    quoted(name)
                ));
            }
        };
        if !encoded.indicator {
            return Ok(sum);
        }
        let indicator = self.cast(&is_missing, Element::Double);
        let part = self.times(&indicator, &weights[weights.len() - k..]);
        Ok(self.op("Add", &[&sum, &part]))
    }

    /// A runtime cannot fold spellings as the model does, so the graph lists them, and looks again
    /// in lower case for one that is not listed.
    fn category(&mut self, name: &str, values: &[String], typed: bool, weights: &[f64]) -> String {
        let categories = Categories::new(values, typed);
        let (missing, nowhere) = (values.len() as i64, (weights.len() / self.scores) as i64);
        let place = |text: &str| match categories.is_missing(Cell::Text(if typed {
            text
        } else {
            text.trim()
        })) {
            true => Some(missing),
            false => categories.find(text).map(i64::from),
        };
        let mut exact: BTreeMap<String, i64> = BTreeMap::new();
        let mut folded = BTreeMap::new();
        for value in values.iter().map(String::as_str).chain(MISSING) {
            for spelling in spellings(value) {
                let Some(found) = place(&spelling) else { continue };
                let [lower, upper] = [spelling.to_ascii_lowercase(), spelling.to_ascii_uppercase()];
                let is_caseless = [&lower, &upper].iter().all(|text| place(text) == Some(found));
                if is_caseless {
                    folded.insert(lower, found)
                } else {
                    exact.insert(spelling, found)
                };
            }
        }
        let input = self.input(name, Element::Text, None);
        // Every system has this locale, in which only ASCII changes case.
        let lowering = [("case_change_action", "LOWER"), ("locale", "C")];
        let lowering = lowering.map(|(name, value)| Attribute::string(name, value)).into();
        let lower = self.node("", "StringNormalizer", &[&input], lowering);
        let [exact, folded] = [(input, exact), (lower, folded)].map(|(input, mut places)| {
            // The list may not be empty.
            places.entry(String::new()).or_insert(nowhere);
            let (keys, places) = places.into_iter().unzip();
            let attributes = vec![
                Attribute::strings("keys_strings", keys),
                Attribute::ints("values_int64s", places),
                Attribute::int("default_int64", nowhere),
            ];
            self.node(ML_DOMAIN, "LabelEncoder", &[&input], attributes)
        });
        let place = self.op("Min", &[&exact, &folded]);
        self.look_up(weights, &place)
    }

    /// A date's share, and where it is missing.
    fn date(
        &mut self,
        encoding: &Encoding,
        name: &str,
        dates: &Dates,
        weights: &[f64],
    ) -> (String, String) {
        let k = self.scores;
        let input = self.input(name, Element::Double, None);
        let days = self.on_clock(&input, dates);
        let (known, is_missing) = self.filled(&days, &[0.0]);
        let mut sum = self.times(&known, &vec![0.0; k]);
        let mut weights = weights;
        if dates.trend != Trend::Absent {
            let earlier =
                dates.after().and_then(|column| Some((column, encoding.dates_in(column)?)));
            let since = match earlier {
                Some((column, earlier)) => self.on_clock(&encoding.names[column], earlier),
                None => self.doubles(&[], &[dates.origin]),
            };
            let elapsed = self.op("Sub", &[&days, &since]);
            let mut trend = self.filled(&elapsed, &[dates.median]).0;
            if let Trend::Within { low, high, .. } = dates.trend {
                let [low, high] = [low, high].map(|bound| self.doubles(&[], &[bound]));
                trend = self.op("Clip", &[&trend, &low, &high]);
            }
            (sum, weights) = (self.times(&trend, &weights[..k]), &weights[k..]);
        }
        for &cycle in &dates.cycles {
            let own;
            (own, weights) = weights.split_at(cycle.features() * k);
            let table: Vec<f64> = match cycle {
                Cycle::DayOfMonth => (0..31)
                    .flat_map(|day| own.iter().map(move |weight| weight * Cycle::slope_at(day)))
                    .collect(),
                _ => own.to_vec(),
            };
            let (place, nowhere) =
                (self.place_in(cycle, &known), self.integers(&[], &[(table.len() / k) as i64]));
            let place = self.op("Where", &[&is_missing, &nowhere, &place]);
            let part = self.look_up(&table, &place);
            sum = self.op("Add", &[&sum, &part]);
        }
        (sum, is_missing)
    }

    /// Days in UTC, moved to the clock that the model reads them on.
    fn on_clock(&mut self, days: &str, dates: &Dates) -> String {
        let Some(offset) = dates.offset else { return days.to_owned() };
        let shift = self.doubles(&[], &[f64::from(offset) / SECONDS_IN_A_DAY]);
        self.op("Add", &[days, &shift])
    }

    /// Where `days` since 1970 stand in a cycle, by the arithmetic of [`Cycle`].
    fn place_in(&mut self, cycle: Cycle, days: &str) -> String {
        let shift = self.doubles(&[], &[DAYS_BEFORE_1970 as f64]);
        let days = self.op("Add", &[days, &shift]);
        let day_of_century = [("Mul", 4), ("Add", 3), ("Mod", 146_097), ("Div", 4)];
        let day_of_year = [("Mul", 4), ("Add", 3), ("Mod", 1461), ("Div", 4)];
        let fifths = [&day_of_century[..], &day_of_year, &[("Mul", 5), ("Add", 308)]].concat();
        let steps = match cycle {
            Cycle::Month => [&fifths[..], &[("Div", 153), ("Mod", 12)]].concat(),
            Cycle::DayOfMonth => [&fifths[..], &[("Mod", 153), ("Div", 5)]].concat(),
            Cycle::Weekday => vec![("Add", 2), ("Mod", 7)],
        };
        steps.into_iter().fold(self.cast(&days, Element::Int64), |value, (op, operand)| {
            let operand = self.integers(&[], &[operand]);
            self.op(op, &[&value, &operand])
        })
    }

    /// A list's share, and where it is missing: in the rows that start with NaN.
    fn list(&mut self, name: &str, width: usize, weights: &[f64]) -> (String, String) {
        let input = self.input(name, Element::Double, Some(width));
        let (known, is_missing) = self.filled(&input, &[0.0]);
        let (weights, first) =
            (self.doubles(&[width, self.scores], weights), self.integers(&[], &[0]));
        let sum = self.op("MatMul", &[&known, &weights]);
        (sum, self.node("", "Gather", &[&is_missing, &first], vec![Attribute::int("axis", 1)]))
    }

    /// For each of `values`, its product with the weight of each score.
    fn times(&mut self, values: &str, weights: &[f64]) -> String {
        let (axis, weights) = (self.integers(&[1], &[1]), self.doubles(&[weights.len()], weights));
        let column = self.op("Unsqueeze", &[values, &axis]);
        self.op("Mul", &[&column, &weights])
    }

    /// The row of `weights` at each of `places`; one past the last gives zeros.
    fn look_up(&mut self, weights: &[f64], places: &str) -> String {
        let table = [weights, &vec![0.0; self.scores]].concat();
        let table = self.doubles(&[table.len() / self.scores, self.scores], &table);
        self.op("Gather", &[&table, places])
    }

    fn cast(&mut self, values: &str, to: Element) -> String {
        self.node("", "Cast", &[values], vec![Attribute::int("to", to as i64)])
    }
}

/// The ways in which a category may well be spelt, apart from the case of its ASCII letters.
fn spellings(value: &str) -> Vec<String> {
    let mut forms =
        vec![value.to_owned(), value.trim().to_owned(), crate::tally::key(value.trim())];
    if !value.is_ascii() {
        let lower = value.to_lowercase();
        let capital = |word: &str| {
            let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
            first.to_uppercase() + rest
        };
        let title = lower.split_inclusive([' ', '-']).map(capital).collect();
        forms.extend([value.to_uppercase(), capital(&lower), title, lower]);
        forms.extend(
            forms.clone().iter().flat_map(|form| [form.nfd().collect(), form.nfc().collect()]),
        );
    }
    forms.sort_unstable();
    forms.dedup();
    let around = [("", ""), ("", "."), ("", ".0"), (" ", ""), ("", " "), (" ", ".")];
    forms
        .iter()
        .flat_map(|form| around.map(|(before, after)| format!("{before}{form}{after}")))
        .collect()
}
