//! Chooses and builds a model of the Hessian, and minimises it.

use super::ProxNewton;
use super::active_columns::ActiveColumns;
use super::by_columns::ByColumns;
use super::by_gram::{ByGram, Grams};
use super::lasso::{Coordinate, Hessian, Lasso, Minimum};
use crate::Result;
use crate::backend::{Backend, Form, Request, Sampling};
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::zeros;
use crate::precond::Point;
use crate::precond::heavy_columns;
use crate::precond::{Recipe, forms};

/// The places that may move, and the work that may be spent on them.
type Problem<'a> = (&'a [Coordinate], f64);

impl ProxNewton {
    /// Chooses a model and minimises it. The model may centre columns, which moves the last `bias` too.
    pub(super) fn minimise(
        &mut self,
        rows: &mut dyn Backend,
        point: &Point,
        coordinates: &[Coordinate],
        bias: &mut f64,
    ) -> Result<Minimum> {
        let (shape, goal, k) = (&point.shape, point.problem.goal, point.problem.outputs());
        let (step, whole) = (shape.step_work(k), self.whole_hessian(point));
        // A model is worth a few times the work of a step; more, if it is a hinge's and so is exact.
        let is_exact = point.problem.datafit.loss.is_kinked() || goal.exact;
        let work = step + whole.as_ref().map_or(0.0, |recipe| recipe.work) + 1e7;
        let problem = (coordinates, work * if is_exact { 30.0 } else { 8.0 });

        let is_smaller = k == 1 && !shape.sparse && 4 * coordinates.len() < 3 * shape.width;
        let suits = !point.smoothed && !is_exact && (whole.is_none() || is_smaller);
        let diagonal = self.policy.recipe(point, Form::Diagonal);
        // A rough answer on sparse columns may not repay any Gram matrix.
        let is_rough = k == 1 && shape.sparse && goal.tol > 0.01;
        let is_dear = |few: &ActiveColumns| {
            self.policy.spent < 3.0 * (few.sample(point, self.draws).1 - step)
        };
        match (ActiveColumns::new(point, coordinates).filter(|_| suits), whole) {
            (Some(few), _) if is_rough && is_dear(&few) => {
                if self.grams.is_none() {
                    self.build_all(rows, point, &diagonal)?;
                }
                self.due = 0.0;
            }
            (Some(few), _) => self.build_few(rows, point, coordinates, few)?,
            (None, None) if rows.local().is_some() => {
                self.drop_grams();
                return self.by_columns(rows, point, problem, bias);
            }
            (None, whole) => self.build_all(rows, point, &whole.unwrap_or(diagonal))?,
        }
        self.by_gram(rows, point, problem)
    }

    /// The Hessian itself, if it is cheap enough to build at every step.
    fn whole_hessian(&self, point: &Point) -> Option<Recipe> {
        let k = point.problem.outputs();
        let form = if k == 1 { Form::Shared } else { Form::Pairs };
        let recipe = self.policy.recipe(point, form);
        let steps = if point.smoothed { 40.0 } else { 2.0 };
        let cheap = recipe.work <= steps * (point.shape.step_work(k) + 3e7)
            || recipe.work <= 0.3 * self.policy.spent;
        (cheap && forms(point).contains(&form)).then_some(recipe)
    }

    /// Makes the Gram matrices the planned ones, of all the columns.
    fn build_all(&mut self, rows: &mut dyn Backend, point: &Point, recipe: &Recipe) -> Result<()> {
        self.drop_grams();
        self.adopt(Grams::of_all(rows, point, recipe)?, recipe.work);
        Ok(())
    }

    /// Makes them those of the columns that may move, unless the last ones still serve.
    fn build_few(
        &mut self,
        rows: &mut dyn Backend,
        point: &Point,
        coordinates: &[Coordinate],
        few: ActiveColumns,
    ) -> Result<()> {
        if let Some(grams) = &self.grams {
            let mut unrest = [0.0; 2];
            coordinates.iter().for_each(|c| {
                unrest[usize::from(grams.slot(c.at).is_some())] += c.violation().powi(2)
            });
            if unrest[0] <= 0.5 * unrest[1] && self.policy.spent < self.due {
                return Ok(());
            }
            // Later matrices serve for longer, so they repay more rows.
            self.draws *= 1.15;
        }
        self.drop_grams();
        let (share, work) = few.sample(point, self.draws);
        let seed = (point.problem.seed >> 1) + self.policy.spent as u64 % (1 << 40);
        let sampling = Sampling { share, precision: point.precision(), seed };
        self.adopt(Grams::of_columns(rows, point, few.columns, sampling, &self.squares)?, work);
        Ok(())
    }

    fn drop_grams(&mut self) {
        self.grams = None;
        self.memory.forget_factors();
    }

    fn adopt(&mut self, mut grams: Grams, work: f64) {
        if !grams.exact {
            self.secants.pairs.iter().for_each(|pair| grams.learn(pair));
        }
        self.grams = Some(grams);
        self.policy.spent += work;
        self.due = self.policy.spent + 6.0 * work;
    }

    /// Places that the Gram matrices do not cover stay where they are.
    fn by_gram(
        &mut self,
        rows: &mut dyn Backend,
        point: &Point,
        (coordinates, budget): Problem,
    ) -> Result<Minimum> {
        let grams = self.grams.as_ref().expect("they are built first");
        let in_slot = |c: &Coordinate| Some((c.at, Coordinate { at: grams.slot(c.at)?, ..*c }));
        let (places, covered): (Vec<usize>, Vec<Coordinate>) =
            coordinates.iter().filter_map(in_slot).unzip();
        let closely =
            grams.exact && (point.problem.datafit.loss.is_kinked() || point.problem.goal.exact);
        let accuracy = if closely {
            1e-4
        } else if grams.exact {
            0.02
        } else {
            0.2
        };
        let times = &mut |change: &[f64]| times_hessian(rows, point, (&places, &[]), change);
        let minimum = Lasso::new(&ByGram::new(grams), &covered, point, &mut self.memory).minimise(
            accuracy,
            budget,
            Hessian { times, work: product_work(point) },
        )?;
        let mut ends = minimum.ends.into_iter();
        let end = |c: &Coordinate| grams.slot(c.at).and_then(|_| ends.next()).unwrap_or(c.start);
        Ok(Minimum { ends: coordinates.iter().map(end).collect(), ..minimum })
    }

    /// The Hessian itself, through the columns.
    fn by_columns(
        &mut self,
        rows: &mut dyn Backend,
        point: &Point,
        (coordinates, budget): Problem,
        bias: &mut f64,
    ) -> Result<Minimum> {
        let mut heavy = None;
        if point.problem.outputs() == 1 && point.shape.sparse && point.shape.mean_norm > 10.0 {
            let sampling = self.policy.recipe(point, Form::Diagonal).sampling;
            let diagonal = rows.ask(Request::Curvature(Form::Diagonal, sampling))?.values;
            heavy = heavy_columns(rows, point, &diagonal, sampling)?;
        }
        let local = rows.local().expect("this model is chosen only for local rows");
        let model = ByColumns::new(local, point, coordinates, heavy, &mut self.columns);
        let bias_gradient = point.gradient[point.theta.len() - 1];
        let centred: Vec<Coordinate> = coordinates
            .iter()
            .map(|c| Coordinate { gradient: c.gradient - model.mean(c.at) * bias_gradient, ..*c })
            .collect();
        let (places, means): (Vec<usize>, Vec<f64>) =
            coordinates.iter().map(|c| (c.at, model.mean(c.at))).unzip();
        let times = &mut |change: &[f64]| times_hessian(rows, point, (&places, &means), change);
        let minimum = Lasso::new(&model, &centred, point, &mut self.memory).minimise(
            0.1,
            budget,
            Hessian { times, work: product_work(point) },
        )?;
        *bias = -(0..means.len())
            .map(|i| means[i] * (minimum.ends[i] - coordinates[i].start))
            .sum::<f64>();
        Ok(minimum)
    }
}

fn product_work(point: &Point) -> f64 {
    1.5 * point.shape.pass_work(point.curved.min(point.shape.rows), point.problem.outputs())
}

/// The Hessian times a change at some places, whose columns have had any `means` subtracted.
fn times_hessian(
    rows: &mut dyn Backend,
    point: &Point,
    (places, means): (&[usize], &[f64]),
    change: &[f64],
) -> Result<Vec<f64>> {
    let (mut vector, bias) = (zeros(point.theta.len()), point.theta.len() - 1);
    places.iter().zip(change).for_each(|(&at, &change)| vector[at] = change);
    vector[bias] -= dot(means, change);
    let product = rows.ask(Request::Product(vector.into(), point.precision()))?.values;
    let mut own: Vec<f64> = places.iter().map(|&at| product[at]).collect();
    add_scaled(&mut own, -product[bias], means);
    Ok(own)
}
