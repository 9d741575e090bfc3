//! Decodes PNG and JPEG.

use std::io::Cursor;
use std::path::Path;

use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::picture::{Orientation, Picture};
use crate::error::{in_file, invalid};
use crate::folder::read_at_most;
use crate::limits::{IMAGE_BYTES, IMAGE_PIXELS};
use crate::{Error, Result};

/// Reads an image, whatever its name ends with. A JPEG that is far more than `side` pixels high and
/// wide comes at a fraction of its size, which is many times quicker.
pub(super) fn read(path: &Path, side: usize) -> Result<Picture> {
    in_file(path, || match read_at_most(path, IMAGE_BYTES)?.as_slice() {
        bytes @ [0x89, b'P', b'N', b'G', ..] => png(bytes),
        bytes @ [0xff, 0xd8, ..] => jpeg(bytes, side),
        [] => Err(invalid!("this image is damaged: the file is empty")),
        _ => Err(invalid!("this is not a PNG or JPEG image")),
    })
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    invalid!("this image is damaged: {}", reason.to_string().trim().trim_matches('"'))
}

fn check_size(height: usize, width: usize) -> Result<()> {
    match height.saturating_mul(width) {
        0 => Err(damaged("it has no pixels")),
        1..=IMAGE_PIXELS => Ok(()),
        _ => {
            Err(invalid!("an image of {height}x{width} is past the limit of {IMAGE_PIXELS} pixels"))
        }
    }
}

fn png(bytes: &[u8]) -> Result<Picture> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(damaged)?;
    check_size(header.height as usize, header.width as usize)?;
    let mut reader = decoder.read_info().map_err(damaged)?;
    let mut values = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut values).map_err(damaged)?;
    values.truncate(frame.buffer_size());
    // EXIF may follow the pixels. They are whole, so a fault after them costs nothing.
    _ = reader.finish();
    let size = (frame.height as usize, frame.width as usize);
    let (values, channels) = match frame.color_type.samples() {
        2 => (flattened::<2>(&values), 1),
        4 => (flattened::<4>(&values), 3),
        channels => (values, channels),
    };
    let orientation = Orientation::in_exif(reader.info().exif_metadata.as_deref());
    Ok(Picture { values, size, full_size: size, channels, orientation })
}

/// Pixels with alpha, laid on mid-grey: black ink and white ink both show on it.
fn flattened<const CHANNELS: usize>(values: &[u8]) -> Vec<u8> {
    let blend = |pixel: &[u8; CHANNELS]| {
        let alpha = u16::from(pixel[CHANNELS - 1]);
        let blended =
            pixel.map(|value| ((u16::from(value) * alpha + 128 * (255 - alpha) + 127) / 255) as u8);
        blended.into_iter().take(CHANNELS - 1)
    };
    values.as_chunks().0.iter().flat_map(blend).collect()
}

fn jpeg(bytes: &[u8], side: usize) -> Result<Picture> {
    let any_size = u16::MAX.into();
    let options = DecoderOptions::default().set_max_height(any_size).set_max_width(any_size);
    // Cameras leave harmless oddities among the headers. In the pixels, any oddity is damage.
    let mut decoder =
        JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
    decoder.decode_headers().map_err(damaged)?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    check_size(height, width)?;
    let is_grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
    let (space, channels) = if is_grey { (ColorSpace::Luma, 1) } else { (ColorSpace::RGB, 3) };
    let leaves_enough = |scale: &JpegScale| height.min(width) / scale.denominator() >= 2 * side;
    let scale = [JpegScale::Eighth, JpegScale::Quarter].into_iter().find(leaves_enough);
    decoder.set_options(
        options.set_strict_mode(true).jpeg_set_out_colorspace(space).jpeg_set_scale(scale),
    );
    let values = decoder.decode().map_err(damaged)?;
    let size = decoder.output_dimensions().map_or((0, 0), |(width, height)| (height, width));
    if values.len() != size.0 * size.1 * channels {
        return Err(invalid!("this kind of JPEG cannot be read"));
    }
    let orientation = Orientation::in_exif(decoder.exif().map(Vec::as_slice));
    Ok(Picture { values, size, full_size: (height, width), channels, orientation })
}
