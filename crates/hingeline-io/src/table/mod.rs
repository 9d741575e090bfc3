//! Tables: separated text and Parquet, and how their columns become features.

mod binding;
pub(crate) mod date;
mod delimited;
mod encoding;
mod header;
mod kinds;
mod layout;
mod names;
mod parquet;
mod spelling;
mod training;
pub(crate) mod values;

use std::sync::Arc;

use bytes::Bytes;

pub(crate) use binding::Binding;
pub use encoding::Encoding;
pub(crate) use encoding::{Encoded, Kind, Surprises};
pub(crate) use training::Learnt;

use crate::frame::Spelling;
use crate::text::{Block, Blocks};
use crate::{Frame, ReadOptions, Result, pipeline};
use layout::Layout;
use parquet::Parquet;

/// A table whose names are known and whose rows are still to be read.
pub(crate) enum Table<'a> {
    Text(Blocks<'a>, Layout),
    Parquet(Parquet),
}

impl<'a> Table<'a> {
    /// `known` are the names that a model expects in the header.
    pub fn from_text(
        mut blocks: Blocks<'a>,
        options: &ReadOptions,
        known: Option<&[String]>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let layout = Layout::read(&mut blocks, options, known, notes)?;
        Ok(Self::Text(blocks, layout))
    }

    pub fn from_parquet(bytes: Bytes) -> Result<Self> {
        Parquet::open(bytes).map(Self::Parquet)
    }

    pub fn names(&self) -> Arc<[String]> {
        match self {
            Self::Text(_, layout) => layout.names.clone(),
            Self::Parquet(file) => file.names.clone(),
        }
    }

    pub fn has_header(&self) -> bool {
        !matches!(self, Self::Text(_, Layout { has_header: false, .. }))
    }

    /// Runs `work` on frames of the `wanted` columns in parallel, and `sink` on the results in order.
    pub fn for_each_frame<O: Default + Send>(
        self,
        wanted: &[bool],
        options: &ReadOptions,
        work: impl Fn(Frame, &mut O) -> Result<()> + Sync + Send,
        sink: impl FnMut(&mut O) -> Result<()> + Send,
    ) -> Result<()> {
        match self {
            Self::Text(mut blocks, layout) => pipeline::run(
                options.threads,
                |block| blocks.next(block),
                |block: &mut Block, output| work(delimited::parse(block, &layout, wanted)?, output),
                sink,
            ),
            Self::Parquet(mut file) => pipeline::run(
                options.threads,
                |frame| Ok(file.next(wanted)?.map(|next| *frame = next).is_some()),
                |frame: &mut Frame, output| {
                    let spelling =
                        Spelling { decimal: options.decimal, date_order: options.date_order };
                    frame.spellings = vec![spelling; wanted.len()].into();
                    work(std::mem::take(frame), output)
                },
                sink,
            ),
        }
    }
}
