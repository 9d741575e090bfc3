//! The size and colour of an image.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::{Error, Result};

/// How a row's features make an image: row after row, with a pixel's channels side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageShape {
    height: u16,
    width: u16,
    /// `None` leaves it to the images, if there are any; otherwise it is grey.
    colour: Option<bool>,
}

impl ImageShape {
    pub(super) fn new((height, width): (u16, u16), colour: bool) -> Self {
        Self { height, width, colour: Some(colour) }
    }

    /// This shape, in colour or grey as said here unless it says so itself.
    #[must_use]
    pub fn or_colour(self, colour: bool) -> Self {
        Self { colour: self.colour.or(Some(colour)), ..self }
    }

    /// The rows of pixels.
    pub fn height(self) -> usize {
        self.height.into()
    }

    /// The pixels in a row.
    pub fn width(self) -> usize {
        self.width.into()
    }

    /// 3 for colour, and 1 for grey.
    pub fn channels(self) -> usize {
        if self.colour == Some(true) { 3 } else { 1 }
    }

    /// The number of values in an image.
    pub fn features(self) -> usize {
        self.height() * self.width() * self.channels()
    }
}

impl FromStr for ImageShape {
    type Err = Error;

    /// Reads `HEIGHTxWIDTH`, with `x3` after it for colour or `x1` for grey.
    fn from_str(text: &str) -> Result<Self> {
        let sizes: Option<Vec<u16>> =
            text.split(['x', 'X', '×']).map(|size| size.trim().parse().ok()).collect();
        match sizes.unwrap_or_default()[..] {
            [height @ (1..), width @ (1..)] => Ok(Self { height, width, colour: None }),
            [height @ (1..), width @ (1..), channels @ (1 | 3)] => {
                Ok(Self::new((height, width), channels == 3))
            }
            _ => Err(invalid!("an image shape is HEIGHTxWIDTH, or HEIGHTxWIDTHx3 for colour")),
        }
    }
}

impl fmt::Display for ImageShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.height, self.width, self.channels())
    }
}
