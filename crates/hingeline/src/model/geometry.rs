//! Where each row stands relative to a boundary and its margin.

use serde::{Deserialize, Serialize};

use crate::error::{check_len, check_setting};
use crate::{Data, Link, Model, Multiclass, Multipliers, Result, Settings};

/// The two sides of one boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Boundary {
    /// The class on the side that w points to.
    pub positive: u32,
    /// The class on the other side, or `None` for all the rest.
    pub negative: Option<u32>,
}

/// Where a row lies, by its score times its side, y·f.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Place {
    /// Beyond the margin, on its own side.
    Outside,
    /// On the margin, within [`Geometry::TOLERANCE`].
    On,
    /// Between the margin and the boundary.
    Inside,
    /// On the wrong side of the boundary.
    Misclassified,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Outside => "outside",
            Self::On => "on",
            Self::Inside => "inside",
            Self::Misclassified => "misclassified",
        })
    }
}

/// One row, seen from one boundary. Where w = 0, its distance and projection are 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowGeometry {
    /// Its number in the matrix.
    pub row: usize,
    /// Whether it belongs to the boundary's positive class.
    pub positive: bool,
    /// y·f: its score, signed so that more is better.
    pub margin: f64,
    /// (w·x + b) / ‖w‖.
    pub distance: f64,
    /// p, with w·x = p‖w‖.
    pub projection: f64,
    /// max(0, Δ − y·f).
    pub slack: f64,
    /// α, if multipliers were given. Support vectors have α > 0.
    pub multiplier: Option<f64>,
    /// Its place.
    pub place: Place,
}

impl RowGeometry {
    /// Whether α is known and above zero.
    pub fn is_support_vector(&self) -> bool {
        self.multiplier.is_some_and(|alpha| alpha > 0.0)
    }
}

/// One boundary, w·x + b = 0, and the rows of its classes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    /// The classes that it parts.
    pub boundary: Boundary,
    /// w.
    pub normal: Vec<f64>,
    /// b.
    pub bias: f64,
    /// ‖w‖.
    pub norm: f64,
    /// The margin's width, 2Δ/‖w‖, unless w = 0.
    pub width: Option<f64>,
    /// The rows of those classes, in order.
    pub rows: Vec<RowGeometry>,
}

impl Geometry {
    /// A row is on the margin when y·f is within this share of Δ from Δ.
    pub const TOLERANCE: f64 = 0.01;

    /// How many rows have this place.
    pub fn count(&self, place: Place) -> usize {
        self.rows.iter().filter(|row| row.place == place).count()
    }

    /// The rows with α > 0.
    pub fn support_vectors(&self) -> impl Iterator<Item = &RowGeometry> {
        self.rows.iter().filter(|row| row.is_support_vector())
    }
}

fn width(settings: &Settings, norm: f64) -> Option<f64> {
    Some(2.0 * settings.margin / norm).filter(|width| width.is_finite())
}

impl Model {
    /// Whether each score was trained as its own class against the rest.
    fn is_one_vs_rest(&self, settings: &Settings) -> bool {
        self.score_count() > 1 && settings.multiclass == Multiclass::OneVsRest
    }

    /// Each pair of classes, or each class against the rest if `settings` trained it so.
    pub fn boundaries(&self, settings: &Settings) -> impl Iterator<Item = Boundary> + use<> {
        let present = (0..self.classes()).filter(|&class| !self.is_absent(class));
        let classes: Vec<u32> = present.map(|class| class as u32).collect();
        let against_rest = self.is_one_vs_rest(settings);
        (0..classes.len()).flat_map(move |first| -> Vec<Boundary> {
            let class = classes[first];
            if against_rest {
                return vec![Boundary { positive: class, negative: None }];
            }
            let pair = |&positive| Boundary { positive, negative: Some(class) };
            classes[first + 1..].iter().map(pair).collect()
        })
    }

    /// The margin's width 2Δ/‖w‖, unless w = 0. With several boundaries, ‖w‖² is their mean.
    pub fn margin_width(&self, settings: &Settings) -> Option<f64> {
        let k = self.score_count();
        let squares: f64 = self.weights.iter().map(|weight| weight * weight).sum();
        let count = (0..k).filter(|&score| !self.is_absent(score)).count().max(1) as f64;
        if k == 1 || self.is_one_vs_rest(settings) {
            return width(settings, (squares / count).sqrt());
        }
        // Σ over pairs of ‖w_a − w_b‖² = k Σ‖w_c‖² − ‖Σ w_c‖².
        let sums: f64 = self.weights.chunks(k).map(|row| row.iter().sum::<f64>().powi(2)).sum();
        width(settings, ((count * squares - sums) / (0.5 * count * (count - 1.0))).sqrt())
    }

    /// The geometry of one boundary, with the rows of `data` if given.
    ///
    /// Pass `multipliers` only with the rows that they were fitted on; see [`Data::fingerprint`].
    pub fn geometry(
        &self,
        settings: &Settings,
        boundary: Boundary,
        data: Option<&Data<'_>>,
        multipliers: Option<&Multipliers>,
    ) -> Result<Geometry> {
        let plane = self.plane(boundary)?;
        let norm = plane.weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
        let (bias, k) = (plane.bias[0], self.score_count());
        if let Some(given) = multipliers {
            check_len("dual coefficients", given.rows.len() * k, given.coefficients.len())?;
        }
        let mut rows = Vec::new();
        if let Some(data) = data {
            let takes_part = |&row: &usize| {
                let label = data.labels[row];
                label == boundary.positive || boundary.negative.is_none_or(|class| class == label)
            };
            let subset: Vec<u32> = data.rows().filter(takes_part).map(|row| row as u32).collect();
            let scores = plane.scores_of(&data.with_subset(&subset)?, settings.threads)?;
            let length = |value: f64| if norm > 0.0 { value / norm } else { 0.0 };
            rows.extend(subset.into_iter().zip(scores).map(|(row, score)| {
                let positive = data.labels[row as usize] == boundary.positive;
                let margin = if positive { score } else { -score };
                // In a joint loss, a pair's multiplier stands in the column of the wrong class.
                let column = match boundary.negative {
                    _ if k == 1 => 0,
                    Some(negative) if positive => negative,
                    _ => boundary.positive,
                };
                let multiplier = multipliers.map(|given| {
                    let place = given.rows.binary_search(&row);
                    place.map_or(0.0, |at| given.coefficients[at * k + column as usize].abs())
                });
                RowGeometry {
                    row: row as usize,
                    positive,
                    margin,
                    distance: length(score),
                    projection: length(score - bias),
                    slack: (settings.margin - margin).max(0.0),
                    multiplier,
                    place: match margin / settings.margin - 1.0 {
                        _ if (score > 0.0) != positive => Place::Misclassified,
                        excess if excess > Geometry::TOLERANCE => Place::Outside,
                        excess if excess < -Geometry::TOLERANCE => Place::Inside,
                        _ => Place::On,
                    },
                }
            }));
        }
        Ok(Geometry {
            boundary,
            normal: plane.weights,
            bias,
            norm,
            width: width(settings, norm),
            rows,
        })
    }

    /// The model with one score that is zero on the boundary.
    fn plane(&self, Boundary { positive, negative }: Boundary) -> Result<Model> {
        let known = |class: u32| (class as usize) < self.classes();
        let valid =
            known(positive) && negative.is_none_or(|class| known(class) && class != positive);
        check_setting(valid, "a boundary", "must lie between two of the model's classes")?;
        let difference = |row: &[f64]| match row {
            [only] if positive == 1 => *only,
            [only] => -only,
            _ => row[positive as usize] - negative.map_or(0.0, |class| row[class as usize]),
        };
        let weights = self.weights.chunks(self.score_count()).map(difference).collect();
        Model::new(weights, vec![difference(&self.bias)], Link::None)
    }
}

impl Data<'_> {
    /// A hash of the labels and of up to 1,024 evenly spaced rows, so that it costs a fit no pass.
    /// It is the same for dense and sparse, f32 and f64.
    ///
    /// Saved beside a fit's multipliers, it tells whether later data are the rows that they number.
    /// It guards against mistakes, not against forgery.
    pub fn fingerprint(&self) -> u64 {
        const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
        let mix = |bits: u64| (bits ^ (bits >> 32)).wrapping_mul(ODD);
        let stride = self.labels.len().div_ceil(1024);
        self.labels.iter().enumerate().fold(0, |hash, (row, &label)| {
            let mut sum = u64::from(label) + 1;
            if row % stride != 0 {
                return mix(hash ^ mix(sum));
            }
            // A zero adds nothing, stored or not; adding 0.0 clears the sign of −0.0.
            self.x.for_each_in_row(row, |j, value| {
                sum = sum.wrapping_add(mix((value + 0.0).to_bits()).wrapping_mul(2 * j as u64 + 1));
            });
            mix(hash ^ mix(sum))
        })
    }
}
