//! The picture of a boundary: its margin, its normal and the rows around it.

use anyhow::Result;
use hingeline::{Geometry, Place, RowGeometry};
use maud::{Markup, html};
use plotters::prelude::{
    Circle, Color, EmptyElement, FontStyle, IntoFont, PathElement, Polygon, RGBColor, Text,
};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::chart::{self, BLUE, FRAME, GREY, INK, ORANGE, PIXEL, Plot, Point, key, stroke};
use super::scene::{Scene, View};
use super::{Subject, card};
use crate::describe::{self, count, figure};

const SIZE: (u32, u32) = (740, 500);
/// The most boundaries drawn.
const SHOWN: usize = 3;
/// The most rows joined to their projections by a line.
const DROPPED: usize = 24;

pub fn section(subject: &Subject<'_>) -> Result<Markup> {
    let (model, settings) = (&subject.saved.fit.model, &subject.saved.settings);
    let total = model.boundaries(settings).count();
    let mut figures = Vec::new();
    for boundary in describe::most_crossed(model.boundaries(settings), &subject.evaluation, SHOWN) {
        let geometry =
            model.geometry(settings, boundary, Some(subject.data), subject.multipliers)?;
        figures.push(picture(subject, &geometry)?);
    }
    let lead = html! {
        "The model decides by the side of the solid line that a row is on. The dashed lines, where the score is ±"
        (figure(settings.margin)) ", bound the margin."
        @if total > SHOWN { " Of its " (count(total)) " boundaries, these " (SHOWN) " have the most errors." }
    };
    let title = if total == 1 { "The boundary" } else { "The boundaries" };
    Ok(card(title, lead, &html! { @for figure in figures { (figure) } }))
}

fn colour(row: &RowGeometry) -> RGBColor {
    if row.positive { BLUE } else { ORANGE }
}

fn picture(subject: &Subject<'_>, geometry: &Geometry) -> Result<Markup> {
    let (positive, negative) = describe::sides(&subject.classes, geometry.boundary);
    let Some(width) = geometry.width else {
        return Ok(
            html! { p { "Between " (positive) " and " (negative) ", w = 0: every row has the same score, so there is no boundary." } },
        );
    };
    let aspect = f64::from(SIZE.0 - FRAME.0) / f64::from(SIZE.1 - FRAME.1);
    let scene = Scene::new(subject.data.matrix(), geometry, aspect);
    let (x, y) = scene.axes(subject);
    let svg = chart::chart(SIZE, &x, &y, |plot| {
        draw_margin(plot, &scene, 0.5 * width)?;
        draw_normal(plot, &scene)?;
        draw_rows(plot, &scene)
    })?;
    let places = [
        ("Outside the margin", Place::Outside),
        ("On the margin", Place::On),
        ("Inside the margin", Place::Inside),
        ("Misclassified", Place::Misclassified),
    ];
    Ok(html! {
        div.beside {
            figure { (svg) }
            aside {
                h3 { (positive) " against " (negative) }
                div.legend.stacked {
                    (key("dot", BLUE, positive))
                    (key("dot", ORANGE, negative))
                    @if subject.multipliers.is_some() { (key("ring", INK, "support vector")) }
                    (key("solid", INK, "boundary"))
                    (key("dashed", INK, "margin"))
                    (key("solid", GREY, "w, with the rows projected on it"))
                }
                table.facts {
                    tr { th { "Margin width" } td { (figure(width)) } }
                    tr { th { "‖w‖" } td { (figure(geometry.norm)) } }
                    @for (label, place) in places { tr { th { (label) } td { (count(geometry.count(place))) } } }
                    @if subject.multipliers.is_some() {
                        tr { th { "Support vectors" } td { (count(geometry.support_vectors().count())) } }
                    }
                }
                p.note {
                    @if scene.view == View::Projected { "A flat view of " (count(geometry.normal.len())) " dimensions, in which each row's distance from the boundary is true. " }
                    @if !scene.equal_scales && scene.view != View::Line { "The two axes have different scales. " }
                    @if scene.rows.len() < geometry.rows.len() { (count(scene.rows.len())) " of " (count(geometry.rows.len())) " rows are drawn, sampled from each side apart. " }
                    @if subject.multipliers.is_none() && subject.saved.fit.multipliers.is_some() { "Support vectors are ringed only on the training data." }
                }
            }
        }
    })
}

fn draw_margin(plot: &mut Plot<'_, '_>, scene: &Scene, half: f64) -> Result<()> {
    let bands = [
        (0.0..f64::INFINITY, BLUE.mix(0.04)),
        (f64::NEG_INFINITY..0.0, ORANGE.mix(0.045)),
        (0.0..half, BLUE.mix(0.08)),
        (-half..0.0, ORANGE.mix(0.09)),
    ];
    plot.draw_series(bands.map(|(band, tint)| Polygon::new(scene.region(band), tint)))?;
    let level = |distance: f64| {
        let through = scene.at_distance(scene.at_shares(0.5, 0.5), distance);
        scene.chord(through, (-scene.normal.1, scene.normal.0))
    };
    chart::line(plot, &level(0.0), stroke(INK, 2.0))?;
    [-half, half]
        .into_iter()
        .try_for_each(|side| chart::dashed(plot, &level(side), stroke(INK, 1.25)))
}

/// An arrow along w, with a tick where each row projects on it.
fn draw_normal(plot: &mut Plot<'_, '_>, scene: &Scene) -> Result<()> {
    let through = match scene.view {
        View::Features => clearest_path(scene),
        _ => scene.at_shares(0.5, 0.06),
    };
    let [tail, end] = scene.chord(through, scene.normal)[..] else { return Ok(()) };
    let tip = (end.0 + 0.03 * (tail.0 - end.0), end.1 + 0.03 * (tail.1 - end.1));
    let reach = scene.distance(tail)..scene.distance(tip);
    let foot = |row: &RowGeometry| scene.at_distance(through, row.distance);
    let projected = || scene.rows.iter().filter(|(_, row)| reach.contains(&row.distance));

    let few = scene.rows.len() <= DROPPED;
    let dropped: Vec<_> = projected().filter(|(_, row)| few || row.is_support_vector()).collect();
    if dropped.len() <= DROPPED {
        for (point, row) in dropped {
            chart::line(plot, &[*point, foot(row)], stroke(colour(row).mix(0.3), 0.75))?;
        }
    }
    chart::line(plot, &[tail, tip], stroke(GREY, 1.5))?;

    // The head and the ticks are measured on the page, whatever the scales of the axes.
    let (from, to) = (plot.backend_coord(&tail), plot.backend_coord(&tip));
    let (sin, cos) = f64::from(to.1 - from.1).atan2(f64::from(to.0 - from.0)).sin_cos();
    let offset = |along: f64, aside: f64| {
        let units = |pixels: f64| (pixels * f64::from(PIXEL)) as i32;
        (units(along * cos - aside * sin), units(along * sin + aside * cos))
    };
    plot.draw_series(projected().map(|(_, row)| {
        let tick = [offset(0.0, 0.0), offset(0.0, if row.positive { -7.0 } else { 7.0 })];
        EmptyElement::at(foot(row)) + PathElement::new(tick, stroke(colour(row).mix(0.55), 1.0))
    }))?;
    let font = ("sans-serif", 19 * PIXEL, FontStyle::Bold).into_font().color(&INK);
    let head = [offset(4.0, 0.0), offset(-9.0, 5.0), offset(-9.0, -5.0)];
    let label =
        Text::new("w", offset(-12.0, -16.0), font.pos(Pos::new(HPos::Center, VPos::Center)));
    plot.draw_series([EmptyElement::at(tip) + Polygon::new(head, GREY) + label])?;
    Ok(())
}

/// A point whose line along w reaches the most rows' projections, and runs over the fewest rows.
fn clearest_path(scene: &Scene) -> Point {
    let merit = |through: Point| {
        let [tail, end] = scene.chord(through, scene.normal)[..] else { return 0.0 };
        let reach = scene.distance(tail)..scene.distance(end);
        let gain = |(point, row): &(Point, RowGeometry)| {
            let foot = scene.at_distance(through, row.distance);
            let apart = ((foot.0 - point.0) / (scene.x.end - scene.x.start))
                .hypot((foot.1 - point.1) / (scene.y.end - scene.y.start));
            if reach.contains(&row.distance) { 0.06 + apart.min(0.06) } else { 0.0 }
        };
        scene.rows.iter().map(gain).sum::<f64>()
    };
    let shares = || (1..10).map(|step| f64::from(step) / 10.0);
    let candidates =
        shares().flat_map(|across| shares().map(move |up| scene.at_shares(across, up)));
    let best = candidates.map(|point| (merit(point), point)).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or(scene.at_shares(0.5, 0.5), |(_, point)| point)
}

fn draw_rows(plot: &mut Plot<'_, '_>, scene: &Scene) -> Result<()> {
    let (radius, opacity) = if scene.rows.len() > 400 { (2.25, 0.6) } else { (3.5, 0.8) };
    let units = (radius * f64::from(PIXEL)) as u32;
    let dot = |(point, row): &(Point, RowGeometry)| {
        Circle::new(*point, units, colour(row).mix(opacity).filled())
    };
    plot.draw_series(scene.rows.iter().map(dot))?;
    let support = scene.rows.iter().filter(|(_, row)| row.is_support_vector());
    let centres: Vec<Point> = support.map(|(point, _)| *point).collect();
    let (gap, ring) = match centres.len() {
        ..=60 => (3.0, stroke(INK, 1.25)),
        _ => (1.75, stroke(INK.mix(0.6), 0.75)),
    };
    chart::circles(plot, centres, radius + gap, ring)
}
