//! The look that all charts share.

use std::ops::Range;

use anyhow::Result;
use maud::{Markup, PreEscaped, html};
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::describe::figure;

/// Plotters rounds to whole units, so a pixel is made of several.
pub const PIXEL: u32 = 4;
/// The pixels around the plotting area, across and down.
pub const FRAME: (u32, u32) = (LEFT + 2 * PADDING, BOTTOM + 2 * PADDING);
const LEFT: u32 = 62;
const BOTTOM: u32 = 40;
const PADDING: u32 = 10;

pub const INK: RGBColor = RGBColor(0x1c, 0x24, 0x30);
pub const GREY: RGBColor = RGBColor(0x66, 0x70, 0x7e);
pub const BLUE: RGBColor = RGBColor(0x25, 0x6f, 0xd0);
pub const ORANGE: RGBColor = RGBColor(0xe8, 0x75, 0x1a);
pub const ROSE: RGBColor = RGBColor(0xd1, 0x3c, 0x55);
pub const AMBER: RGBColor = RGBColor(0xee, 0xb4, 0x3c);
pub const TEAL: RGBColor = RGBColor(0x3a, 0xa0, 0x8f);
const GRID: RGBColor = RGBColor(0xec, 0xef, 0xf3);

pub type Point = (f64, f64);
pub type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;

/// A linear or logarithmic axis.
#[derive(Clone)]
pub struct Axis {
    title: String,
    range: Range<f64>,
    logarithmic: bool,
}

impl Axis {
    pub fn new(title: impl Into<String>, range: Range<f64>) -> Self {
        Self { title: title.into(), range, logarithmic: false }
    }

    /// An axis with room around `values`.
    pub fn around(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        Self::new(title, padded(extent(values)))
    }

    /// A logarithmic axis with room around `values`, which are above zero.
    pub fn logarithmic(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let logs = padded(extent(values.into_iter().map(f64::ln)));
        Self { title: title.into(), range: logs.start.exp()..logs.end.exp(), logarithmic: true }
    }
}

/// From the least finite value to the greatest.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let spans = values.into_iter().filter(|value| value.is_finite()).map(|value| value..value);
    spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0.0..1.0)
}

/// A little wider, and never so narrow that its ends cannot be told apart.
pub fn padded(range: Range<f64>) -> Range<f64> {
    let size = range.start.abs().max(range.end.abs());
    let span = range.end - range.start;
    let pad = if span > 1e-12 * size.max(1e-100) { 0.05 * span } else { (0.05 * size).max(0.05) };
    range.start - pad..range.end + pad
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let place = |value: f64| if self.logarithmic { value.ln() } else { value };
        let (start, end) = (place(self.range.start), place(self.range.end));
        let share = ((place(*value) - start) / (end - start)).clamp(-1.0, 2.0);
        first + (share * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let (low, high) = (self.range.start.log10().ceil(), self.range.end.log10().floor());
        if self.logarithmic && high > low {
            let stride = ((high - low + 1.0) / hint.max_num_points().max(1) as f64).ceil();
            let decades = (low as i32..=high as i32).step_by(stride as usize);
            return decades.map(|power| 10f64.powi(power)).collect();
        }
        RangedCoordf64::from(self.range.clone()).key_points(hint)
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

/// Enough digits to tell an axis's ticks apart.
fn tick_label(axis: &Axis, value: f64) -> String {
    let span = axis.range.end - axis.range.start;
    match value.abs() / span {
        ratio if ratio < 1e-9 && !axis.logarithmic => "0".to_owned(),
        ratio if ratio > 30.0 => format!("{value:.*}", (1.5 - span.log10()).max(0.0) as usize),
        _ => figure(value),
    }
}

/// An SVG of `size` pixels with axes and a grid, and whatever `draw` adds.
pub fn chart(
    size: (u32, u32),
    x: &Axis,
    y: &Axis,
    draw: impl FnOnce(&mut Plot<'_, '_>) -> Result<()>,
) -> Result<Markup> {
    let mut svg = String::new();
    {
        let pixels = (size.0 * PIXEL, size.1 * PIXEL);
        let area = SVGBackend::with_string(&mut svg, pixels).into_drawing_area();
        let mut plot = ChartBuilder::on(&area)
            .margin(PADDING * PIXEL)
            .x_label_area_size(BOTTOM * PIXEL)
            .y_label_area_size(LEFT * PIXEL)
            .build_cartesian_2d(x.clone(), y.clone())?;
        plot.configure_mesh()
            .x_labels((size.0 / 60) as usize)
            .y_labels((size.1 / 42) as usize)
            .max_light_lines(0)
            .light_line_style(TRANSPARENT)
            .bold_line_style(stroke(GRID, 1.0))
            .axis_style(TRANSPARENT)
            .set_all_tick_mark_size(3 * PIXEL)
            .x_label_formatter(&|value| tick_label(x, *value))
            .y_label_formatter(&|value| tick_label(y, *value))
            .label_style(lettering(14, GREY))
            .axis_desc_style(lettering(15, INK))
            .x_desc(&x.title)
            .y_desc(&y.title)
            .draw()?;
        draw(&mut plot)?;
        area.present()?;
    }
    // Plotters escapes the text that it draws.
    Ok(PreEscaped(svg))
}

pub fn lettering(size: u32, colour: RGBColor) -> TextStyle<'static> {
    ("sans-serif", size * PIXEL).into_font().color(&colour)
}

pub fn stroke(colour: impl Color, width: f64) -> ShapeStyle {
    colour.stroke_width((width * f64::from(PIXEL)) as u32)
}

pub fn line(plot: &mut Plot<'_, '_>, points: &[Point], style: ShapeStyle) -> Result<()> {
    plot.draw_series([PathElement::new(points, style)])?;
    Ok(())
}

pub fn dashed(plot: &mut Plot<'_, '_>, points: &[Point], style: ShapeStyle) -> Result<()> {
    plot.draw_series(DashedLineSeries::new(points.to_vec(), 6 * PIXEL, 5 * PIXEL, style))?;
    Ok(())
}

pub fn circles(
    plot: &mut Plot<'_, '_>,
    centres: impl IntoIterator<Item = Point>,
    radius: f64,
    style: ShapeStyle,
) -> Result<()> {
    let radius = (radius * f64::from(PIXEL)) as u32;
    plot.draw_series(centres.into_iter().map(|centre| Circle::new(centre, radius, style)))?;
    Ok(())
}

/// One entry of a legend; `shape` is a class in the style sheet.
pub fn key(shape: &str, RGBColor(red, green, blue): RGBColor, label: &str) -> Markup {
    html! { span.key { i class=(shape) style={ "color:rgb(" (red) "," (green) "," (blue) ")" } {} (label) } }
}
