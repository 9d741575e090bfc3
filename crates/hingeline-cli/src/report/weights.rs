//! The weights: the most influential by name, or a picture for each class.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hingeline::Model;
use hingeline_io::{ImageShape, Inputs};
use maud::{Markup, html};

use super::chart::{BLUE, ORANGE};
use super::{Subject, card};
use crate::describe::{self, count, figure};

const BARS: usize = 20;
/// The most pictures, and the most bytes in all of them, to keep the page small.
const PICTURES: usize = 100;
const PICTURE_BYTES: usize = 600_000;

pub(super) fn bars(subject: &Subject<'_>) -> Result<Markup> {
    let model = &subject.saved.fit.model;
    let influences = model.influences(Some(subject.data), BARS)?;
    let Some(largest) = influences.first().map(|first| first.influence.max(f64::MIN_POSITIVE))
    else {
        return Ok(card("Weights", "Every weight is zero.", &html! {}));
    };
    let several = model.score_count() > 1;
    let table = html! {
        div.scroll {
            table.weights {
                tr {
                    th.name { "feature" }
                    @if several { th.name { "class" } }
                    th.left { "← " @if several { "against the class" } @else { (subject.classes[0]) } }
                    th.right { @if several { "for the class" } @else { (subject.classes[1]) } " →" }
                    th { "influence" } th { "weight" } th { "spread" }
                }
                @for entry in &influences {
                    @let bar = html! { i style={ "width:" (format!("{:.1}", 100.0 * entry.influence / largest)) "%" } {} };
                    tr {
                        td.name { (subject.features[entry.feature]) }
                        @if several { td.name { (subject.classes[entry.score]) } }
                        td.left { @if entry.weight < 0.0 { (bar) } }
                        td.right { @if entry.weight > 0.0 { (bar) } }
                        td { (figure(entry.influence)) }
                        td { (figure(entry.weight)) }
                        td { (figure(entry.spread.unwrap_or_default())) }
                    }
                }
            }
        }
    };
    let nonzero = model.weights().iter().filter(|&&weight| weight != 0.0).count();
    let lead = format!(
        "Influence is a weight's size times its column's standard deviation, so it does not depend on units. \
         {} of {} weights are not zero.",
        count(nonzero),
        count(model.weights().len())
    );
    Ok(card("The most influential weights", lead, &table))
}

/// `None` if the features are not known to be an image's.
pub(super) fn templates(
    subject: &Subject<'_>,
    given: Option<ImageShape>,
) -> Result<Option<Markup>> {
    let model = &subject.saved.fit.model;
    let shape = match (&subject.saved.inputs, given) {
        (Inputs::Images(pixels), _) => pixels.shape,
        (_, Some(shape)) => shape,
        (_, None) => return Ok(None),
    };
    let (size, channels) = (shape.features(), shape.channels());
    ensure!(
        size == model.features(),
        "an image of {shape} has {size} values, but the model has {} features",
        model.features()
    );
    let shown = (PICTURE_BYTES / (3 * size / channels)).clamp(1, PICTURES).min(model.score_count());
    let images =
        (0..shown).map(|score| picture(model, score, shape)).collect::<Result<Vec<_>>>()?;
    let lead = html! {
        "Each class's weights, laid out as the image that scores highest for it."
        @if channels == 1 { " Blue counts for the class, and orange against it." }
        @if shown < model.score_count() { " These are the first " (shown) " classes." }
    };
    let gallery = html! {
        div.gallery {
            @for (score, image) in images.iter().enumerate() {
                @let name = describe::score_name(&subject.classes, model, score);
                figure { img src={ "data:image/png;base64," (image) } alt={ "The weights of " (name) }; figcaption { (name) } }
            }
        }
    };
    Ok(Some(card("The weights as pictures", lead, &gallery)))
}

/// One score's weights as a PNG, in base 64.
fn picture(model: &Model, score: usize, shape: ImageShape) -> Result<String> {
    let weights = || model.weights()[score..].iter().step_by(model.score_count());
    // A few extreme weights would wash out the rest, so the scale ends at three times the usual size.
    let usual =
        (weights().map(|weight| weight * weight).sum::<f64>() / model.features() as f64).sqrt();
    let levels =
        weights().map(|weight| (weight / (3.0 * usual).max(f64::MIN_POSITIVE)).clamp(-1.0, 1.0));
    let tint = |level: f64| {
        let colour = if level > 0.0 { BLUE } else { ORANGE };
        [colour.0, colour.1, colour.2]
            .map(|full| (255.0 - level.abs() * f64::from(255 - full)) as u8)
    };
    let pixels: Vec<u8> = match shape.channels() {
        1 => levels.flat_map(tint).collect(),
        _ => levels.map(|level| (127.5 * (1.0 + level)) as u8).collect(),
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, shape.width() as u32, shape.height() as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(BASE64_STANDARD.encode(file))
}
