//! Sizes past which a file is refused. [`hingeline::limits`] has those on features and classes.

/// The most bytes in one line of text, or in one row of a table.
pub const LINE_BYTES: usize = 1 << 28;
/// Compressed data may always expand to this many bytes.
pub const DECOMPRESSED_BYTES: u64 = 1 << 28;
/// Past [`DECOMPRESSED_BYTES`], compressed data may expand to this many times their own size.
pub const EXPANSION: u64 = 1000;
/// The most columns in a table.
pub const COLUMNS: usize = 1 << 20;
/// The most bytes in an image file, and the most pixels in it.
pub const IMAGE_BYTES: usize = 1 << 28;
pub const IMAGE_PIXELS: usize = 1 << 28;
/// The most different keys in JSON Lines.
pub const JSON_KEYS: usize = 1 << 14;
/// Past [`DECOMPRESSED_BYTES`], a workbook may unpack to this many times its own size.
pub const WORKBOOK_EXPANSION: u64 = 100;
/// The most bytes in a model file.
pub const MODEL_BYTES: u64 = 1 << 34;

/// Refuses `compressed` bytes that expand to `expanded`, if that is past the limits.
pub(crate) fn check_expansion(compressed: u64, expanded: u64) -> std::io::Result<()> {
    if expanded <= DECOMPRESSED_BYTES.max(compressed.saturating_mul(EXPANSION)) {
        return Ok(());
    }
    let reason = format!("it expands to over {EXPANSION} times its size; decompress it first");
    Err(std::io::Error::new(std::io::ErrorKind::InvalidData, reason))
}
