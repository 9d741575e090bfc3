//! Training data of any length, dealt into pieces on disk that each fit in memory.
//!
//! Files are often sorted by class or by time, so SGD cannot take their rows as they come. One pass
//! learns the classes and features; a second deals each row to a random shard.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::batches::{Batch, Request};
use crate::encoder::Labelled;
use crate::error::{in_file, invalid};
use crate::labels::{Labels, UNKNOWN};
use crate::opened::{Opened, Text};
use crate::rows::{Assembler, Rows};
use crate::{Classes, Dataset, Inputs, ReadOptions, Result, libsvm};

/// How many cells of a table its encoding is learnt from.
const SAMPLE_CELLS: usize = 1 << 23;
/// A row's class, count of entries and weight.
const ROW_BYTES: usize = 16;
/// An entry's index and value.
const ENTRY_BYTES: usize = 12;

/// The rows of a text or Parquet file, in shards in a temporary file.
pub struct Shards {
    file: File,
    shards: Vec<Shard>,
    /// The number of features.
    pub features: usize,
    /// The label of each class.
    pub classes: Classes,
    /// For each class, its number of rows and their total weight.
    pub totals: Vec<(u64, f64)>,
    /// How the file's columns became features.
    pub inputs: Inputs,
    /// For a table, each column's name and how it was treated.
    pub treatments: Vec<(String, String)>,
    /// Whatever else the user should know about how it was read.
    pub notes: Vec<String>,
}

#[derive(Clone, Default)]
struct Shard {
    rows: usize,
    /// Where its pieces start in the file, and their lengths.
    pieces: Vec<(u64, usize)>,
    unwritten: Vec<u8>,
}

/// Where and how rows are dealt.
pub struct Dealing<'a> {
    /// The folder for the temporary file.
    pub folder: &'a Path,
    /// About how many bytes each shard takes.
    pub shard_bytes: usize,
    /// The seed of the shuffle. With none, rows stay in order.
    pub seed: Option<u64>,
}

impl Shards {
    /// Reads `path` twice, in memory that does not grow with its length.
    pub fn read(path: &Path, options: &ReadOptions, dealing: &Dealing<'_>) -> Result<Self> {
        let file = in_file(dealing.folder, || Ok(tempfile::tempfile_in(dealing.folder)?))?;
        in_file(path, || {
            if path == Path::new("-") || !(path.metadata()?.is_file() || path.is_dir()) {
                return Err(invalid!(
                    "streaming reads its data twice, so it needs a file, not a pipe"
                ));
            }
            let (mut shards, rows) = Self::survey(file, path, options, dealing.shard_bytes)?;
            shards.deal(path, options, dealing, rows)?;
            Ok(shards)
        })
    }

    fn survey(
        file: File,
        path: &Path,
        options: &ReadOptions,
        shard_bytes: usize,
    ) -> Result<(Self, usize)> {
        let (mut notes, mut entries) = (Vec::new(), 0);
        let (labels, classes, inputs, features, treatments) = match open(path, options, &mut notes)?
        {
            Text::Libsvm(blocks) => {
                let mut labels = Labels::default();
                let window =
                    libsvm::scan(blocks, options.index_base, options.threads, None, |parsed| {
                        entries += parsed.rows.values.len();
                        labels.rows.clear();
                        labels.take_from(parsed)
                    })?;
                let classes = labels.classes(false, &mut notes)?;
                (
                    labels,
                    classes,
                    Inputs::Indices { base: window.base },
                    window.features,
                    Vec::new(),
                )
            }
            Text::Table(table) => {
                let Labelled { table, labels, classes } =
                    Labelled::read(table, options, SAMPLE_CELLS, &mut notes)?;
                let encoding = table.learn(None)?;
                let (treatments, rows) = (table.treatments(&encoding), table.rows());
                entries =
                    labels.count() * table.into_features(&encoding)?.view().stored().div_ceil(rows);
                let features = encoding.features();
                (labels, classes, Inputs::Table(encoding), features, treatments)
            }
        };
        let count =
            (labels.count() * ROW_BYTES + entries * ENTRY_BYTES).div_ceil(shard_bytes.max(1));
        let (shards, totals) = (vec![Shard::default(); count], vec![(0, 0.0); classes.count()]);
        Ok((
            Self { file, shards, features, classes, totals, inputs, treatments, notes },
            labels.count(),
        ))
    }

    fn deal(
        &mut self,
        path: &Path,
        options: &ReadOptions,
        dealing: &Dealing<'_>,
        rows: usize,
    ) -> Result<()> {
        let Self { file, shards, classes, totals, .. } = self;
        let request = Request {
            inputs: &self.inputs,
            features: self.features,
            classes: Some(classes),
            keep: &[],
        };
        let mut random = dealing.seed.map(fastrand::Rng::with_seed);
        let (count, mut dealt, mut unwritten) = (shards.len(), 0, 0);
        let number = |batch: &mut Batch, numbered: &mut Vec<u32>| {
            let mut labels =
                Labels { decimal: batch.decimal, from_text: batch.from_text, ..Labels::default() };
            labels.extend(&batch.labels, &batch.places)?;
            *numbered = labels.numbered(classes);
            Ok(())
        };
        let text = open(path, options, &mut Vec::new())?;
        let notes = request.for_each_batch(text, options, number, |batch, numbered| {
            for (row, (&class, span)) in
                numbered.iter().zip(batch.rows.offsets.windows(2)).enumerate()
            {
                if class == UNKNOWN || dealt == rows {
                    return Err(invalid!("the file changed while it was being read"));
                }
                let in_order = dealt / rows.div_ceil(count);
                let shard =
                    &mut shards[random.as_mut().map_or(in_order, |random| random.usize(..count))];
                let weight = batch.weights.get(row).copied().unwrap_or(1.0);
                unwritten += shard.push(class, weight, &batch.rows, span[0]..span[1]);
                let (rows, total) = &mut totals[class as usize];
                (*rows, *total, dealt) = (*rows + 1, *total + weight, dealt + 1);
            }
            if unwritten > dealing.shard_bytes {
                unwritten = 0;
                in_file(dealing.folder, || write_out(file, shards))?;
            }
            Ok(())
        })?;
        in_file(dealing.folder, || write_out(file, shards))?;
        shards.retain(|shard| shard.rows > 0);
        let repeated = self.notes.clone();
        self.notes.extend(notes.into_iter().filter(|note| !repeated.contains(note)));
        Ok(())
    }

    /// The number of rows in each shard.
    pub fn sizes(&self) -> Vec<usize> {
        self.shards.iter().map(|shard| shard.rows).collect()
    }

    /// Reads one shard into memory.
    ///
    /// # Panics
    ///
    /// If there is no such shard.
    pub fn load(&mut self, shard: usize) -> Result<Dataset> {
        let (mut bytes, mut rows, mut assembler) =
            (Vec::new(), Rows::default(), Assembler::new(true));
        let (mut labels, mut weights) = (Vec::new(), Vec::new());
        let pieces = &self.shards[shard].pieces;
        assembler.expect(pieces.len() as f64);
        for &(start, length) in pieces {
            bytes.resize(length, 0);
            self.file.seek(SeekFrom::Start(start))?;
            self.file.read_exact(&mut bytes)?;
            rows.clear();
            let mut rest = bytes.as_slice();
            while let Some((head, entries)) = rest.split_first_chunk::<ROW_BYTES>() {
                let [class, count] = bytemuck::pod_read_unaligned::<[u32; 2]>(&head[..8]);
                let (indices, values);
                (indices, rest) = entries.split_at(count as usize * size_of::<u32>());
                (values, rest) = rest.split_at(count as usize * size_of::<f64>());
                rows.indices.extend(indices.as_chunks().0.iter().copied().map(u32::from_ne_bytes));
                rows.values.extend(values.as_chunks().0.iter().copied().map(f64::from_ne_bytes));
                rows.end_row();
                labels.push(class);
                weights.push(bytemuck::pod_read_unaligned(&head[8..]));
            }
            assembler.append(&rows)?;
        }
        let matrix = assembler.into_smaller(self.features)?;
        Ok(Dataset::of_parts(matrix, labels, weights, self.classes.clone()))
    }
}

impl Shard {
    /// Adds a row, and returns its size.
    fn push(
        &mut self,
        class: u32,
        weight: f64,
        rows: &Rows,
        span: std::ops::Range<usize>,
    ) -> usize {
        self.unwritten.extend(bytemuck::bytes_of(&[class, span.len() as u32]));
        self.unwritten.extend(weight.to_ne_bytes());
        self.unwritten.extend(bytemuck::cast_slice::<_, u8>(&rows.indices[span.clone()]));
        self.unwritten.extend(bytemuck::cast_slice::<_, u8>(&rows.values[span.clone()]));
        self.rows += 1;
        ROW_BYTES + span.len() * ENTRY_BYTES
    }
}

fn write_out(file: &mut File, shards: &mut [Shard]) -> Result<()> {
    for shard in shards.iter_mut().filter(|shard| !shard.unwritten.is_empty()) {
        shard.pieces.push((file.stream_position()?, shard.unwritten.len()));
        file.write_all(&std::mem::take(&mut shard.unwritten))?;
    }
    Ok(())
}

fn open<'a>(path: &Path, options: &ReadOptions, notes: &mut Vec<String>) -> Result<Text<'a>> {
    match Opened::new(path, options, None, notes)? {
        Opened::Text(text) => Ok(text),
        Opened::Images(_) => {
            Err(invalid!("images are not streamed; a smaller --image-shape needs less memory"))
        }
        Opened::Array(_) => {
            Err(invalid!("an array is not streamed; a .npy of floats is mapped instead"))
        }
    }
}
