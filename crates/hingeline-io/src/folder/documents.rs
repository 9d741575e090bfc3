//! Text files as a table, with the columns `text`, `file` and `label`.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{FILE, LABEL, Listing};
use crate::error::{in_file, invalid};
use crate::source::decoded;
use crate::table::{Declared, Job, Schema};
use crate::{Column, Frame, ReadOptions, Result, TableSource, limits};

const FILES_IN_A_JOB: usize = 128;

impl Listing {
    pub fn into_table(self, options: &ReadOptions) -> TableSource<'static> {
        let mut schema = Schema::new(["text", FILE, LABEL].map(String::from).to_vec());
        schema.declared = vec![Declared::Document, Declared::Index, Declared::Category];
        let mut runs = self.runs(FILES_IN_A_JOB);
        let shared = Arc::new((self, options.clone()));
        TableSource::from_pieces(schema, move |_| {
            let shared = shared.clone();
            Ok(runs.next().map(|rows| Box::new(move || shared.0.frame(rows, &shared.1)) as Job))
        })
    }

    fn frame(&self, rows: Range<usize>, options: &ReadOptions) -> Result<Frame> {
        let texts = rows.clone().map(|row| read(self.path(row), options).map(Some));
        let texts = Column::Strings(texts.collect::<Result<_>>()?);
        let places = rows.clone().map(|row| row as u64 + 1).collect();
        Ok(Frame::piece(vec![texts, self.names(rows.clone()), self.labels(rows)], places))
    }
}

fn read(path: &Path, options: &ReadOptions) -> Result<String> {
    in_file(path, || {
        let raw = super::read_at_most(path, limits::LINE_BYTES)?;
        let mut bytes = Vec::with_capacity(raw.len());
        decoded(Box::new(raw.as_slice()), options)?.read_to_end(&mut bytes)?;
        match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => Ok(text),
            Err(error) if !error.as_bytes().contains(&0) => {
                Err(invalid!("this text is not UTF-8; name its encoding, as in --encoding latin1"))
            }
            _ => Err(invalid!("this is not plain text")),
        }
    })
}
