//! The report: one HTML page, with no script and nothing to fetch.

mod boundary;
mod chart;
mod confusion;
mod curves;
mod margins;
mod scene;
mod weights;
mod words;

use anyhow::Result;
use hingeline::{Data, Evaluation, Multipliers};
pub use hingeline_io::ImageShape;
use hingeline_io::SavedModel;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::console::significant;
use crate::describe::{count, figure, percent};
use crate::summary;

/// What a report shows beyond the model and the data.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The page's heading.
    pub title: Option<String>,
    /// Show each class's weights as a picture of this shape. A model of images knows its own.
    pub image_shape: Option<ImageShape>,
}

/// What every section draws on.
struct Subject<'a> {
    saved: &'a SavedModel,
    data: &'a Data<'a>,
    classes: Vec<String>,
    features: Vec<String>,
    scores: Vec<f64>,
    evaluation: Evaluation,
    /// Present only if `data` are the training rows.
    multipliers: Option<&'a Multipliers>,
}

/// Draws a model on `data`, whose labels are numbered as the model's classes.
pub fn render(saved: &SavedModel, data: &Data<'_>, options: &Options) -> Result<String> {
    let model = &saved.fit.model;
    let scores = model.scores_of(data, saved.settings.threads)?;
    let (labels, row_weights): (Vec<u32>, Vec<f64>) =
        data.rows().map(|row| (data.labels()[row], data.weight(row))).unzip();
    let subject = Subject {
        saved,
        data,
        classes: saved.classes.names(),
        features: saved.feature_names(),
        evaluation: Evaluation::of_scores(model, &scores, &labels, Some(&row_weights))?,
        scores,
        multipliers: saved.multipliers_for(data),
    };
    let templates = weights::templates(&subject, options.image_shape)?;
    let has_other_weights = templates.is_none() && !saved.reads_only_text();
    let title = options.title.as_deref().unwrap_or("Model report");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (header(&subject, title))
                main {
                    @if let Some(words) = words::section(&subject) { (words) }
                    @if let Some(templates) = templates { (templates) }
                    (boundary::section(&subject)?)
                    (margins::section(&subject)?)
                    (confusion::section(&subject))
                    @if has_other_weights { (weights::bars(&subject)?) }
                    (curves::tuning(saved)?)
                    (curves::training(saved)?)
                }
                footer { "Hingeline " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    Ok(page.into_string())
}

fn header(subject: &Subject<'_>, title: &str) -> Markup {
    let Subject { saved, data, evaluation, .. } = subject;
    let model = &saved.fit.model;
    let tile = |label: &str, value: String, note: &str| {
        html! { div { dt { (label) } dd { (value) } dd.note { (note) } } }
    };
    html! {
        header {
            h1 { (title) }
            p {
                (capitalised(&summary::describe(saved))) ". Shown on " (count(data.rows().len())) " rows with "
                (count(model.features())) " features and " (count(model.classes())) " classes."
            }
            dl.tiles {
                (tile("Accuracy", percent(evaluation.accuracy), &format!("balanced {}", percent(evaluation.balanced_accuracy))))
                @if let Some(auc) = evaluation.auc {
                    @let note = evaluation.log_loss.map(|loss| format!("log loss {}", figure(loss)));
                    (tile("AUC", format!("{auc:.4}"), &note.unwrap_or_default()))
                }
                @if let Some(width) = model.margin_width(&saved.settings) {
                    (tile("Margin width", figure(width), if model.classes() > 2 { "on average" } else { "2Δ / ‖w‖" }))
                }
                @if let Some(multipliers) = &saved.fit.multipliers {
                    (tile("Support vectors", count(multipliers.rows.len()), "rows with α > 0"))
                }
                @if let Some(certificate) = saved.certificate() {
                    (tile("Objective", figure(certificate.objective), &format!("in {} s", significant(certificate.seconds, 2))))
                    @if let Some(gap) = certificate.gap() {
                        (tile("Gap", significant(gap, 2), if certificate.converged() { "certified optimal" } else { "not certified" }))
                    }
                }
            }
        }
    }
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A titled card.
fn card(title: &str, lead: impl maud::Render, body: &Markup) -> Markup {
    html! { section { h2 { (title) } p.lead { (lead) } (body) } }
}
