//! Learns an encoding from some of a table's rows.

use hingeline::limits::FEATURES;
use hingeline::median;
use rayon::prelude::*;

use super::dates::{Cycle, Dates, Trend};
use super::roles::{Role, Verdict};
use super::trend::Start;
use super::whole::{Chosen, Whole};
use super::{Encoded, Encoding, Kind, Table};
use crate::column::Cell;
use crate::error::invalid;
use crate::{Result, Vocabulary};

impl Table {
    /// Learns from these rows alone, given in increasing order; or from all.
    pub fn learn(&self, rows: Option<&[u32]>) -> Result<Encoding> {
        let chosen = self.chosen(rows)?;
        let learn = |column| self.learn_column(column, &chosen, rows.is_none());
        let columns = hingeline::with_threads(self.threads, || {
            (0..self.verdicts.len()).into_par_iter().with_max_len(1).filter_map(learn).collect()
        })?;
        let (names, has_header) = (self.schema.names.to_vec(), self.schema.has_header);
        let (target, weight) = (self.target, self.weight);
        let encoding = Encoding {
            names,
            has_header,
            target,
            weight,
            columns,
            format_1: false,
            from_files: self.schema.is_of_files(),
        };
        match encoding.features() {
            0 => {
                let advice = self.notes().pop();
                let advice = advice.as_deref().unwrap_or("if cells run together, give --separator");
                Err(invalid!("no column is left to learn from; {advice}"))
            }
            1..=FEATURES => Ok(encoding),
            _ => Err(invalid!("the columns make more than the limit of {FEATURES} features")),
        }
    }

    /// Each column's name, and the words for how `encoding` treats it.
    pub fn treatments(&self, encoding: &Encoding) -> Vec<(String, String)> {
        let mut kinds = vec![None; self.verdicts.len()];
        encoding.columns.iter().for_each(|encoded| kinds[encoded.column] = Some(encoded));
        let words = self
            .verdicts
            .iter()
            .zip(kinds)
            .map(|(verdict, encoded)| treatment(verdict, encoded, &encoding.names));
        self.schema.names.iter().cloned().zip(words).collect()
    }

    pub(super) fn whole(&self, column: usize) -> Whole<'_> {
        Whole { frames: &self.frames, column }
    }

    pub(super) fn chosen(&self, rows: Option<&[u32]>) -> Result<Chosen> {
        let is_valid = |rows: &[u32]| {
            rows.is_sorted() && rows.last().is_some_and(|&last| (last as usize) < self.rows())
        };
        if !rows.is_none_or(is_valid) {
            return Err(invalid!(
                "the rows to learn from must be the table's, in increasing order"
            ));
        }
        Ok(Chosen::new(&self.frames, rows))
    }

    pub(super) fn learn_column(
        &self,
        column: usize,
        chosen: &Chosen,
        is_all: bool,
    ) -> Option<Encoded> {
        let (Verdict { role, blanks, .. }, cells) =
            (&self.verdicts[column], || self.whole(column).cells_in(chosen));
        let kind = match role {
            Role::Unused(_) | Role::Key(_) => return None,
            Role::Number => Kind::Number { median: Some(self.median(column, chosen)) },
            Role::Boolean => Kind::Boolean { median: self.median(column, chosen) },
            Role::Date { order, offset } => {
                let days: Vec<f64> = cells().filter_map(|cell| self.days(column, cell)).collect();
                let within = |after| Trend::Within { low: 0.0, high: 0.0, after };
                let trend = match self.start_of_trend(column, chosen) {
                    Start::Own => within(None),
                    Start::After(earlier) => within(Some(earlier)),
                    Start::Told => Trend::Absent,
                };
                let (order, offset, cycles) = (*order, *offset, Cycle::repeated_in(&days));
                let origin = days.into_iter().reduce(f64::min).map_or(0.0, f64::floor);
                let dates = Dates { origin, median: 0.0, order, offset, trend, cycles };
                Kind::Date(self.with_range(dates, column, chosen))
            }
            Role::Category { values, typed, .. } if is_all => {
                Kind::Category { values: values.clone(), typed: *typed }
            }
            Role::Category { typed, .. } => {
                let tally = self.whole(column).tally_of(cells());
                Kind::Category { values: tally.values().0, typed: *typed }
            }
            Role::List { width } => Kind::List { width: *width },
            Role::Text => {
                let texts: Vec<_> =
                    cells().filter(|cell| !cell.is_missing()).map(Cell::text).collect();
                Kind::Text(Vocabulary::learn(&texts.iter().map(|text| &**text).collect::<Vec<_>>()))
            }
        };
        Some(Encoded { column, kind, indicator: *blanks > 0 && cells().any(Cell::is_missing) })
    }

    fn median(&self, column: usize, chosen: &Chosen) -> f64 {
        if self.whole(column).listed().is_some_and(|listed| 2 * listed.len() < chosen.count()) {
            return 0.0;
        }
        median(self.whole(column).numbers_in(chosen)).unwrap_or(0.0)
    }

    /// `dates`, with the bounds and the median that its trend has on the chosen rows.
    pub(super) fn with_range(&self, dates: Dates, column: usize, chosen: &Chosen) -> Dates {
        let Trend::Within { after, .. } = dates.trend else { return dates };
        let days = |column, place| self.days(column, self.whole(column).at(place));
        let since = |place| after.map_or(Some(dates.origin), |earlier| days(earlier, place));
        let elapsed: Vec<f64> = chosen
            .places()
            .filter_map(|place| Some(days(column, place)? - since(place)?))
            .collect();
        let [low, high] =
            [f64::min, f64::max].map(|end| elapsed.iter().copied().reduce(end).unwrap_or(0.0));
        Dates {
            trend: Trend::Within { low, high, after },
            median: median(elapsed).unwrap_or(0.0),
            ..dates
        }
    }
}

fn treatment(verdict: &Verdict, encoded: Option<&Encoded>, names: &[String]) -> String {
    let summary = match (&verdict.role, encoded.map(|encoded| &encoded.kind)) {
        (Role::Unused(words), _) => words.clone(),
        (Role::Key(reason), _) => format!("left out: {reason}"),
        (Role::Category { remark, .. }, Some(Kind::Category { values, .. })) => {
            let noun = if values.len() == 1 { "category" } else { "categories" };
            let remark = remark.as_ref().map(|remark| format!(" ({remark})")).unwrap_or_default();
            format!("{} {noun}{remark}", values.len())
        }
        (_, Some(Kind::Date(dates))) => dates.summary(names),
        (_, Some(Kind::Text(vocabulary))) => format!("text: {vocabulary}"),
        (Role::List { width }, _) => format!("a list of {width} numbers"),
        (Role::Boolean, _) => "boolean".to_owned(),
        _ => "number".to_owned(),
    };
    match (&verdict.role, verdict.blanks) {
        _ if !encoded.is_some_and(|encoded| encoded.indicator) => summary,
        (Role::Category { .. }, blanks) => format!("{summary}, and one for {blanks} missing"),
        (Role::List { .. } | Role::Text, blanks) => {
            format!("{summary}; {blanks} missing, given an indicator")
        }
        (_, blanks) => format!("{summary}; {blanks} missing, given the median and an indicator"),
    }
}
