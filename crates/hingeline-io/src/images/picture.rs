//! Brings a decoded image to a model's shape.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};

use super::ImageShape;
use crate::{Error, Result};

/// Height and width.
pub(super) type Size = (usize, usize);

/// How stored pixels must be moved to stand upright: mirrored in place, and then transposed.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Orientation {
    flips_rows: bool,
    flips_columns: bool,
    transposes: bool,
}

impl Orientation {
    pub fn in_exif(exif: Option<&[u8]>) -> Self {
        let tag = exif.and_then(|exif| {
            // Makers' own fields are often malformed, and do not matter here.
            let read = exif::Reader::new().continue_on_error(true).read_raw(exif.to_vec());
            let fields = read.or_else(|error| error.distill_partial_result(drop)).ok()?;
            fields.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?.value.get_uint(0)
        });
        Self {
            flips_rows: matches!(tag, Some(3 | 4 | 6 | 7)),
            flips_columns: matches!(tag, Some(2 | 3 | 7 | 8)),
            transposes: matches!(tag, Some(5..=8)),
        }
    }

    fn turn(self, (height, width): Size) -> Size {
        if self.transposes { (width, height) } else { (height, width) }
    }
}

/// An image as it is stored.
pub(super) struct Picture {
    pub values: Vec<u8>,
    pub size: Size,
    /// The size in the file, which the decoder may have reduced.
    pub full_size: Size,
    /// 1 or 3.
    pub channels: usize,
    pub orientation: Orientation,
}

impl Picture {
    /// Its size as a viewer shows it.
    pub fn shown_size(&self) -> Size {
        self.orientation.turn(self.full_size)
    }

    /// Many grey images are saved in three equal channels.
    pub fn has_colour(&self) -> bool {
        let is_tinted = |[red, green, blue]: &[u8; 3]| red != green || green != blue;
        self.channels == 3 && self.values.as_chunks().0.iter().any(is_tinted)
    }

    /// Its values, upright and in this shape.
    pub fn into_shape(self, shape: ImageShape) -> Result<Vec<u8>> {
        let size = self.orientation.turn((shape.height(), shape.width()));
        let mut values = match self.channels {
            _ if size == self.size => self.values,
            1 => resized::<U8>(&self.values, self.size, size)?,
            _ => resized::<U8x3>(&self.values, self.size, size)?,
        };
        if self.orientation != Orientation::default() {
            values = upright(&values, size, self.channels, self.orientation);
        }
        Ok(match (self.channels, shape.channels()) {
            (1, 3) => values.into_iter().flat_map(|value| [value; 3]).collect(),
            (3, 1) => values.as_chunks().0.iter().map(luma).collect(),
            _ => values,
        })
    }
}

/// By the weights of ITU-R BT.601.
fn luma(&[red, green, blue]: &[u8; 3]) -> u8 {
    ((299 * u32::from(red) + 587 * u32::from(green) + 114 * u32::from(blue) + 500) / 1000) as u8
}

fn resized<P: PixelTrait>(values: &[u8], from: Size, to: Size) -> Result<Vec<u8>> {
    let mut resized = vec![0; to.0 * to.1 * size_of::<P>()];
    let source = TypedImageRef::<P>::from_buffer(from.1 as u32, from.0 as u32, values)
        .map_err(Error::invalid)?;
    let mut target =
        TypedImage::from_buffer(to.1 as u32, to.0 as u32, &mut resized).map_err(Error::invalid)?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    Resizer::new().resize_typed(&source, &mut target, &options).map_err(Error::invalid)?;
    Ok(resized)
}

fn upright(
    values: &[u8],
    (height, width): Size,
    channels: usize,
    orientation: Orientation,
) -> Vec<u8> {
    let shown_width = orientation.turn((height, width)).1;
    let pixel = |place: usize| {
        let (row, column) = orientation.turn((place / shown_width, place % shown_width));
        let row = if orientation.flips_rows { height - 1 - row } else { row };
        let column = if orientation.flips_columns { width - 1 - column } else { column };
        &values[(row * width + column) * channels..][..channels]
    };
    (0..height * width).flat_map(pixel).copied().collect()
}
