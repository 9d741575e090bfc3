//! A backend of rows that keeps nothing for each row.
//!
//! Requests that only change a backend's state cost no round: the driver notes them, and each later
//! question carries what a block needs to rebuild that state. A hinge's multipliers follow from the
//! few points at which its rounds ended.

use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use super::protocol::{Job, damaged};
use crate::Result;
use crate::backend::{Backend, Form, Local, Request, Sums};
use crate::linalg::{Precision, vector};
use crate::problem::{Coding, Datafit, Shape};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Replay {
    /// Each point at which the multipliers were updated, with the σ that followed.
    centres: Vec<(Vec<f64>, f64)>,
    theta: Vec<f64>,
    direction: Vec<f64>,
}

impl Replay {
    /// Brings a new backend to the state that `request` needs.
    pub fn rebuild(&self, rows: &mut Local, request: &Request) -> Result<()> {
        let length = rows.shape().width * rows.datafit.coding.outputs();
        let mut optional = self.centres.iter().map(|centre| &centre.0).chain([&self.direction]);
        if self.theta.len() != length || optional.any(|theta| ![0, length].contains(&theta.len())) {
            return Err(damaged("a number of weights"));
        }
        for (theta, sigma) in &self.centres {
            if !theta.is_empty() {
                rows.ask(Request::Start(theta.into()))?;
            }
            rows.ask(Request::Recentre(*sigma))?;
        }
        rows.ask(Request::Start(self.theta.as_slice().into()))?;
        if let Request::Line(_) = request {
            rows.ask(Request::Direction(self.direction.as_slice().into(), Precision::Double))?;
        }
        Ok(())
    }
}

pub(super) struct Stateless<'a> {
    cluster: &'a Cluster<'a>,
    datafit: &'a Datafit,
    replay: Replay,
}

impl<'a> Stateless<'a> {
    pub fn new(cluster: &'a Cluster, datafit: &'a Datafit) -> Self {
        Self { cluster, datafit, replay: Replay::default() }
    }
}

impl Backend for Stateless<'_> {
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
            Request::Direction(direction, _) => {
                replay.direction = direction.into_owned();
                return Ok(Sums::default());
            }
            Request::Move(step) => {
                vector::add_scaled(&mut replay.theta, step, &std::mem::take(&mut replay.direction));
                return Ok(Sums::default());
            }
            Request::Recentre(sigma) => {
                // The first multipliers are zero, wherever the point is.
                let theta =
                    if replay.centres.is_empty() { Vec::new() } else { replay.theta.clone() };
                replay.centres.push((theta, sigma));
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
            Request::Submatrices(columns, sampling) => Request::Submatrices(columns, sampling),
            Request::Squares => Request::Squares,
            Request::Loss => Request::Loss,
            Request::Range => Request::Range,
            Request::Flows => Request::Flows,
        };
        let expected =
            expected_values(&request, self.cluster.frame.shape.width, &self.datafit.coding);
        let job = Job::Backend { datafit: self.datafit.clone(), replay: replay.clone(), request };
        if let Some(theta) = next_theta {
            replay.theta = theta;
        }
        let sums = self.cluster.round(job)?.sums;
        if sums.values.len() == expected { Ok(sums) } else { Err(damaged("a number of sums")) }
    }

    fn local(&self) -> Option<&Local<'_>> {
        None
    }
}

/// How many values the answer to a request holds.
fn expected_values(request: &Request, width: usize, coding: &Coding) -> usize {
    match request {
        Request::Line(steps) => 2 * steps.len(),
        Request::Curvature(Form::Diagonal, _) => width,
        Request::Curvature(form, _) => form.count(coding.outputs()) * width * width,
        Request::Submatrices(columns, _) => columns.iter().map(|own| (own.len() + 1).pow(2)).sum(),
        Request::Squares => 2 * width,
        Request::Flows => coding.flow_count(),
        Request::Loss | Request::Range => 0,
        _ => width * coding.outputs(),
    }
}
