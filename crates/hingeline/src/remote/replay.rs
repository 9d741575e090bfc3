//! A holder of rows that keeps nothing for each row.
//!
//! Requests that only change a holder's state cost no round: the driver notes them, and each later
//! question carries what a block needs to rebuild that state. A hinge's multipliers follow from the
//! few points at which its rounds ended.

use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use super::protocol::Job;
use crate::Result;
use crate::matrix::{Precision, vector};
use crate::objective::Rule;
use crate::sweep::{Local, Request, Shape, Sums, Sweep};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Replay {
    /// Each point at which the multipliers were updated, with the σ that followed.
    anchors: Vec<(Vec<f64>, f64)>,
    theta: Vec<f64>,
    direction: Vec<f64>,
}

impl Replay {
    /// Brings a new holder to the state that `request` needs.
    pub fn rebuild(&self, rows: &mut Local, request: &Request) -> Result<()> {
        for (theta, sigma) in &self.anchors {
            if !theta.is_empty() {
                rows.ask(Request::Start(theta.into()))?;
            }
            rows.ask(Request::Anchor(*sigma))?;
        }
        rows.ask(Request::Start(self.theta.as_slice().into()))?;
        if let Request::Line(_) = request {
            rows.ask(Request::Aim(self.direction.as_slice().into(), Precision::Double))?;
        }
        Ok(())
    }
}

pub(super) struct Stateless<'a> {
    cluster: &'a Cluster<'a>,
    rule: &'a Rule,
    replay: Replay,
}

impl<'a> Stateless<'a> {
    pub fn new(cluster: &'a Cluster, rule: &'a Rule, theta: &[f64]) -> Self {
        Self { cluster, rule, replay: Replay { theta: theta.to_vec(), ..Replay::default() } }
    }
}

impl Sweep for Stateless<'_> {
    fn shape(&self) -> Shape {
        self.cluster.frame.shape
    }

    fn ask(&mut self, request: Request<'_>) -> Result<Sums> {
        let replay = &mut self.replay;
        let mut next_theta = None;
        let request = match request {
            Request::Start(theta) => {
                replay.theta = theta.into_owned();
                return Ok(Sums::default());
            }
            Request::Aim(direction, _) => {
                replay.direction = direction.into_owned();
                return Ok(Sums::default());
            }
            Request::Move(step) => {
                vector::add_scaled(&mut replay.theta, step, &std::mem::take(&mut replay.direction));
                return Ok(Sums::default());
            }
            Request::Anchor(sigma) => {
                // The first multipliers are zero, wherever the point is.
                let theta =
                    if replay.anchors.is_empty() { Vec::new() } else { replay.theta.clone() };
                replay.anchors.push((theta, sigma));
                return Ok(Sums::default());
            }
            Request::Certify { theta, factors, cut } => {
                let theta = next_theta.insert(theta.into_owned()).clone().into();
                Request::Certify { theta, factors, cut }
            }
            Request::Probe(direction, precision) => {
                replay.direction = direction.to_vec();
                Request::Probe(direction.into_owned().into(), precision)
            }
            Request::Product(vector, precision) => {
                Request::Product(vector.into_owned().into(), precision)
            }
            Request::Gradient(precision) => Request::Gradient(precision),
            Request::Line(steps) => Request::Line(steps),
            Request::Curvature(form, sampling) => Request::Curvature(form, sampling),
            Request::Corners(columns, sampling) => Request::Corners(columns, sampling),
            Request::Squares => Request::Squares,
            Request::Range => Request::Range,
            Request::Flows => Request::Flows,
        };
        let job = Job::Sweep { rule: self.rule.clone(), replay: replay.clone(), request };
        if let Some(theta) = next_theta {
            replay.theta = theta;
        }
        Ok(self.cluster.round(job)?.sums)
    }

    fn local(&self) -> Option<&Local<'_>> {
        None
    }
}
