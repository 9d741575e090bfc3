//! Sizes past which a file is refused. [`hingeline::limits`] has those on features and classes.

/// The most bytes in one line of text, or in one row of a table.
pub const LINE_BYTES: usize = 1 << 28;
/// The most bytes that a compressed file may expand to, when it is read into memory.
pub const DECOMPRESSED_BYTES: u64 = 1 << 38;
/// A compressed file that has grown past 1 GiB may be at most this many times its own size.
pub const EXPANSION: u64 = 500;
/// The most columns in a table.
pub const COLUMNS: usize = 1 << 20;
/// The most bytes in a model file.
pub const MODEL_BYTES: u64 = 1 << 34;
