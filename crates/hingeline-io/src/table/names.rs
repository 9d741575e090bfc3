//! The names of a table's columns, and finding a column by name.

use std::sync::Arc;

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use crate::Result;
use crate::error::{invalid, listed, quoted};

/// The name of a column that has none.
pub(crate) fn unnamed(column: usize) -> String {
    format!("column {}", column + 1)
}

/// Whether a name is one that [`unnamed`] gives.
pub(crate) fn is_unnamed(name: &str) -> bool {
    name.strip_prefix("column ").is_some_and(|number| number.parse::<usize>().is_ok())
}

/// Whether a column's name is that of the row index that pandas or R saved.
pub(crate) fn is_index(name: &str, column: usize) -> bool {
    name.starts_with("__index_level_")
        || (column == 0 && ([&unnamed(0), "Unnamed: 0", "rownames"].contains(&name)))
}

/// Names the columns that have none, and numbers those that share one.
pub(crate) fn distinct(names: Vec<String>) -> Arc<[String]> {
    let mut seen: HashMap<String, usize> = HashMap::default();
    let names = names.into_iter().enumerate().map(|(j, name)| {
        let name = if name.is_empty() { unnamed(j) } else { name };
        let count = seen.entry(name.clone()).or_default();
        *count += 1;
        if *count == 1 { name } else { format!("{name} ({count})") }
    });
    names.collect()
}

/// A name without its letter case, spaces and underscores.
pub(crate) fn key(name: &str) -> String {
    name.nfkc().filter(|&c| !c.is_whitespace() && c != '_').flat_map(char::to_lowercase).collect()
}

/// Finds columns by their exact name or, where that is unambiguous, by its [`key`].
pub(crate) struct Finder<'a> {
    names: &'a [String],
    exact: HashMap<&'a str, usize>,
    loose: HashMap<String, Option<usize>>,
}

impl<'a> Finder<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let mut loose = HashMap::default();
        for (j, name) in names.iter().enumerate() {
            loose.entry(key(name)).and_modify(|shared| *shared = None).or_insert(Some(j));
        }
        Self { names, exact: names.iter().map(String::as_str).zip(0..).collect(), loose }
    }

    pub fn by_name(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied().or_else(|| *self.loose.get(&key(name))?)
    }

    /// Positions count from 1.
    pub fn by_name_or_position(&self, name: &str) -> Option<usize> {
        let position = || name.parse::<usize>().ok()?.checked_sub(1);
        self.by_name(name).or_else(|| position().filter(|&j| j < self.names.len()))
    }

    /// The column that an option gives by name or by position from 1.
    pub fn for_option(&self, option: &str, name: &str) -> Result<usize> {
        self.by_name_or_position(name).ok_or_else(|| {
            let (name, names) = (quoted(name), listed(self.names));
            invalid!("{option} names the column {name}, but the columns are {names}")
        })
    }

    /// As [`Self::for_option`], if the option was given.
    pub fn if_given(&self, option: &str, name: &Option<String>) -> Result<Option<usize>> {
        name.as_ref().map(|name| self.for_option(option, name)).transpose()
    }

    /// As [`Self::for_option`], for each of several names, which commas may separate.
    pub fn for_options(&self, option: &str, names: &[String]) -> Result<Vec<usize>> {
        let parts = names.iter().flat_map(|name| match self.by_name(name) {
            Some(_) => vec![name.as_str()],
            None => name.split(',').map(str::trim).collect(),
        });
        parts.map(|name| self.for_option(option, name)).collect()
    }
}
