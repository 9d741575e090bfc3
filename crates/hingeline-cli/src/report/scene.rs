//! A flat view of one boundary, in which distances are true.

use std::ops::Range;

use hingeline::{Geometry, Matrix, RowGeometry};

use super::Subject;
use super::chart::{Axis, Point, extent, padded};

/// The most rows drawn from each side.
const ROWS_A_SIDE: usize = 600;
/// Up to this many support vectors are all drawn, even where the other rows are sampled.
const SUPPORT_VECTORS: usize = 200;
/// Beyond this, equal scales would crowd the rows into a thin strip.
const WORST_ASPECT: f64 = 3.0;

/// Rows in a plane where the boundary is `normal · p + offset = 0`.
pub struct Scene {
    pub rows: Vec<(Point, RowGeometry)>,
    /// A unit vector.
    pub normal: Point,
    pub offset: f64,
    pub x: Range<f64>,
    pub y: Range<f64>,
    pub view: View,
    pub equal_scales: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    /// The two features themselves.
    Features,
    /// Along w, and the main direction across it.
    Projected,
    /// Along w; nothing varies across it, so the rows are spread out at random.
    Line,
}

impl Scene {
    /// `aspect` is the width of the plotting area over its height. w must not be zero.
    pub fn new(x: Matrix<'_>, geometry: &Geometry, aspect: f64) -> Self {
        let rows = sample(geometry);
        let unit: Vec<f64> = geometry.normal.iter().map(|weight| weight / geometry.norm).collect();
        let (view, points, normal, offset) = if let [first, second] = unit[..] {
            let place =
                |row: &RowGeometry| (dot(x, row.row, &[1.0, 0.0]), dot(x, row.row, &[0.0, 1.0]));
            let points: Vec<Point> = rows.iter().map(place).collect();
            (View::Features, points, (first, second), geometry.bias / geometry.norm)
        } else {
            let mut random = fastrand::Rng::with_seed(0);
            let (view, heights) = match across(x, &rows, &unit) {
                Some(heights) => (View::Projected, heights),
                None => (View::Line, rows.iter().map(|_| random.f64() - 0.5).collect()),
            };
            (view, rows.iter().map(|row| row.distance).zip(heights).collect(), (1.0, 0.0), 0.0)
        };

        let mut x = bulk(points.iter().map(|point| point.0).collect());
        let mut y = bulk(points.iter().map(|point| point.1).collect());
        if view != View::Features {
            let reach = (0.6 * geometry.width.unwrap_or(0.0)).min(x.end - x.start);
            x = x.start.min(-reach)..x.end.max(reach);
            // Room at the foot for the line along w.
            y.start -= 0.14 * (y.end - y.start);
        }
        let stretch = (x.end - x.start) / (y.end - y.start) / aspect;
        let equal_scales = view != View::Line && stretch.max(1.0 / stretch) <= WORST_ASPECT;
        if equal_scales {
            (x, y) = (widened(&x, 1.0 / stretch), widened(&y, stretch));
        }
        let rows =
            points.into_iter().zip(rows).filter(|(p, _)| x.contains(&p.0) && y.contains(&p.1));
        Self { rows: rows.collect(), normal, offset, x, y, view, equal_scales }
    }

    pub fn axes(&self, subject: &Subject<'_>) -> (Axis, Axis) {
        let along = "distance from the boundary, along w";
        let (x, y) = match self.view {
            View::Features => (&subject.features[0][..], &subject.features[1][..]),
            View::Projected => (along, "main direction across w"),
            View::Line => (along, "random spread"),
        };
        (Axis::new(x, self.x.clone()), Axis::new(y, self.y.clone()))
    }

    /// The signed distance from the boundary.
    pub fn distance(&self, point: Point) -> f64 {
        self.normal.0 * point.0 + self.normal.1 * point.1 + self.offset
    }

    /// The point at `distance` from the boundary that lies along the normal from `point`.
    pub fn at_distance(&self, point: Point, distance: f64) -> Point {
        let step = distance - self.distance(point);
        (point.0 + step * self.normal.0, point.1 + step * self.normal.1)
    }

    /// The point at these shares of the view's width and height.
    pub fn at_shares(&self, across: f64, up: f64) -> Point {
        let place =
            |range: &Range<f64>, share: f64| range.start + share * (range.end - range.start);
        (place(&self.x, across), place(&self.y, up))
    }

    /// The part of the view whose distance is within `band`, as a polygon.
    pub fn region(&self, band: Range<f64>) -> Vec<Point> {
        let corners =
            [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)].map(|(x, y)| self.at_shares(x, y));
        let above = clip(&corners, |point| self.distance(point) - band.start);
        clip(&above, |point| band.end - self.distance(point))
    }

    /// The visible part of the line through `point` along `direction`; empty if there is none.
    pub fn chord(&self, point: Point, direction: Point) -> Vec<Point> {
        let steps = |range: &Range<f64>, from: f64, pace: f64| {
            let (first, last) = ((range.start - from) / pace, (range.end - from) / pace);
            (first.min(last), first.max(last))
        };
        let (x, y) = (steps(&self.x, point.0, direction.0), steps(&self.y, point.1, direction.1));
        let (enter, leave) = (x.0.max(y.0), x.1.min(y.1));
        let at = |step: f64| (point.0 + step * direction.0, point.1 + step * direction.1);
        if enter < leave { vec![at(enter), at(leave)] } else { Vec::new() }
    }
}

/// The part of a convex polygon where `inside` is at least zero.
fn clip(polygon: &[Point], inside: impl Fn(Point) -> f64) -> Vec<Point> {
    let mut kept = Vec::new();
    for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let (here, there) = (inside(from), inside(to));
        kept.extend((here >= 0.0).then_some(from));
        if (here >= 0.0) != (there >= 0.0) {
            let share = here / (here - there);
            kept.push((from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1)));
        }
    }
    kept
}

fn widened(range: &Range<f64>, factor: f64) -> Range<f64> {
    let extra = 0.5 * (range.end - range.start) * (factor - 1.0).max(0.0);
    range.start - extra..range.end + extra
}

/// The range of the values, less far outliers, with room around it.
pub fn bulk(mut values: Vec<f64>) -> Range<f64> {
    values.sort_unstable_by(f64::total_cmp);
    // Among a few hundred rows, every one is worth seeing.
    let tail = if values.len() < 500 { 0 } else { values.len() / 50 };
    let core = extent(values[tail..values.len() - tail].iter().copied());
    let near = widened(&padded(core), 1.6);
    padded(extent(values.into_iter().filter(|value| near.contains(value))))
}

/// A seeded sample of each side, shuffled so that neither is drawn over the other.
fn sample(geometry: &Geometry) -> Vec<RowGeometry> {
    let mut rows: Vec<&RowGeometry> = geometry.rows.iter().collect();
    let mut random = fastrand::Rng::with_seed(0);
    random.shuffle(&mut rows);
    let few_support = geometry.support_vectors().count() <= SUPPORT_VECTORS;
    let mut taken = [0, 0];
    rows.retain(|row| {
        taken[usize::from(row.positive)] += 1;
        taken[usize::from(row.positive)] <= ROWS_A_SIDE || few_support && row.is_support_vector()
    });
    random.shuffle(&mut rows);
    rows.into_iter().copied().collect()
}

fn dot(x: Matrix<'_>, row: usize, direction: &[f64]) -> f64 {
    let mut sum = 0.0;
    x.for_each_in_row(row, |j, value| sum += value * direction[j]);
    sum
}

/// The rows' coordinates along their direction of greatest variance at right angles to `unit`, by
/// power iteration. `None` if they have none.
fn across(x: Matrix<'_>, rows: &[RowGeometry], unit: &[f64]) -> Option<Vec<f64>> {
    let length = |vector: &[f64]| vector.iter().map(|value| value * value).sum::<f64>().sqrt();
    let mut random = fastrand::Rng::with_seed(0);
    let mut direction: Vec<f64> = unit.iter().map(|_| random.f64() - 0.5).collect();
    let mut heights = Vec::new();
    for _ in 0..12 {
        let before = length(&direction);
        let along: f64 = direction.iter().zip(unit).map(|(a, b)| a * b).sum();
        direction.iter_mut().zip(unit).for_each(|(value, unit)| *value -= along * unit);
        let after = length(&direction);
        if after <= 1e-12 * before {
            return None;
        }
        heights = rows.iter().map(|row| dot(x, row.row, &direction) / after).collect();
        let mean = heights.iter().sum::<f64>() / heights.len() as f64;
        direction.fill(0.0);
        for (row, height) in rows.iter().zip(&mut heights) {
            *height -= mean;
            x.for_each_in_row(row.row, |j, value| direction[j] += *height * value);
        }
    }
    Some(heights)
}
