//! Learns an encoding again in each fold, at no more cost than its columns call for.
//!
//! A category that a fold's training rows lack is a column of zeros there, and gets no weight. So
//! categories and indicators keep their places, and only medians, ranges and vocabularies are learnt again.

use hingeline::{FoldEncoder, MatrixBuf};
use rayon::prelude::*;

use super::whole::Chosen;
use super::{Encoded, Encoding, Kind, Table};
use crate::{Cause, Result};

impl Table {
    /// For [`hingeline::Data::with_encoder`], on data whose features are by `encoding`.
    pub fn for_folds<'a>(&'a self, encoding: &'a Encoding) -> impl FoldEncoder {
        Folds { table: self, encoding }
    }

    /// The encoding whose features a fold's model has, if `encoding` is that of all the folds.
    pub fn learn_fold(&self, encoding: &Encoding, training: &[u32]) -> Result<Encoding> {
        let chosen = self.chosen(Some(training))?;
        let again = |encoded: &Encoded| match encoded.varies_by_fold() {
            true => Encoded { kind: self.learn_again(encoded, &chosen), ..*encoded },
            false => encoded.clone(),
        };
        let columns: Vec<Encoded> = hingeline::with_threads(self.threads, || {
            encoding.columns.par_iter().with_max_len(1).map(again).collect()
        })?;
        Ok(Encoding { columns, names: encoding.names.clone(), ..*encoding })
    }

    /// `None` if the rows teach the same encoding.
    fn encode_fold(&self, encoding: &Encoding, training: &[u32]) -> Result<Option<MatrixBuf>> {
        let own = encoding.varies_by_fold().then(|| self.learn_fold(encoding, training));
        own.transpose()?.filter(|own| own != encoding).map(|own| self.encode(&own)).transpose()
    }

    fn learn_again(&self, encoded: &Encoded, chosen: &Chosen) -> Kind {
        let column = encoded.column;
        match &encoded.kind {
            Kind::Date(dates) => Kind::Date(self.with_range(dates.clone(), column, chosen)),
            kind => self
                .learn_column(column, chosen, false)
                .map_or_else(|| kind.clone(), |own| own.kind),
        }
    }
}

impl Encoding {
    /// Whether other rows could give other features, so that folds need the table.
    pub fn varies_by_fold(&self) -> bool {
        self.columns.iter().any(Encoded::varies_by_fold)
    }
}

impl Encoded {
    fn varies_by_fold(&self) -> bool {
        match self.kind {
            Kind::Number { .. } | Kind::Boolean { .. } => self.indicator,
            Kind::Category { .. } | Kind::List { .. } => false,
            Kind::Date(_) | Kind::Text(_) => true,
        }
    }
}

struct Folds<'a> {
    table: &'a Table,
    encoding: &'a Encoding,
}

impl FoldEncoder for Folds<'_> {
    fn encode_fold(&self, training: &[u32]) -> hingeline::Result<Option<MatrixBuf>> {
        self.table.encode_fold(self.encoding, training).map_err(|error| match error.cause {
            Cause::Library(error) => error,
            _ => hingeline::Error::Setting {
                name: "a fold",
                reason: format!("could not be encoded: {error}"),
            },
        })
    }
}
