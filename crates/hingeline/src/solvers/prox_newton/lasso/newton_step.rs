//! A Newton step on the coordinates that are off zero, with their signs fixed.

use std::collections::btree_map::{BTreeMap, Entry};

use super::{Hessian, Lasso, Memory};
use crate::linalg::vector::dot;
use crate::linalg::{Factor, Precision, zeros};
use crate::linalg::{Operator, conjugate_gradients};
use crate::{Result, threads};

/// Above this size, factoring a block costs more than the rest of a step.
const LARGE: usize = 400;

impl Lasso<'_> {
    /// Goes as far along the step as pays: with each coordinate stopping at zero or, where columns
    /// depend on each other, straight through. A `hessian` takes the model's place.
    pub(super) fn newton_step(&mut self, hessian: Option<&mut Hessian>) -> Result<()> {
        let is_free = |&i: &usize| {
            (self.values[i] != 0.0 || self.coordinates[i].l1 == 0.0) && self.curvatures[i] > 0.0
        };
        let free: Vec<usize> = (0..self.values.len()).filter(is_free).collect();
        let earlier = std::mem::take(&mut self.memory.factors);
        let mut subspace = Subspace::new(self, &free, hessian, earlier);
        let downhill = subspace.downhill()?;
        let is_factored = subspace.is_factored;
        let (accuracy, limit) = match subspace.hessian {
            Some(_) => (0.25, 60),
            None => (if is_factored { 1e-3 } else { 0.1 }, 25),
        };
        let (direction, _) = conjugate_gradients(&mut subspace, downhill.clone(), accuracy, limit)?;
        let (step, changes) = subspace.search(&downhill, direction)?;

        let Subspace { work, factors, .. } = subspace;
        self.spent += work;
        let caution = match step {
            ..0.2 => (10.0 * self.memory.caution).clamp(1e-3, 0.3),
            1.0 => 0.4 * self.memory.caution,
            _ => (4.0 * self.memory.caution).min(0.3),
        };
        *self.memory =
            Memory { caution, factors: factors.into_iter().map(|part| part.1).collect() };
        for (i, change) in free.into_iter().zip(changes) {
            self.values[i] += change;
            self.model.shift(&mut self.state, self.coordinates[i].at, change);
        }
        Ok(())
    }

    /// The curvature of the parabola that touches a coordinate's L1 penalty from above.
    fn stiffness(&self, i: usize) -> f64 {
        let l1 = self.coordinates[i].l1;
        if l1 > 0.0 { (l1 / self.values[i].abs()).min(1e3 * self.curvatures[i]) } else { 0.0 }
    }
}

/// A factor of one of B's blocks, on some of its places.
pub(super) struct Block {
    places: Vec<usize>,
    factor: Factor,
}

/// The model on some of the coordinates.
struct Subspace<'a, 'h> {
    lasso: &'a Lasso<'a>,
    free: &'a [usize],
    hessian: Option<&'a mut Hessian<'h>>,
    /// Each factor, with where in `free` each of its places is.
    factors: Vec<(Vec<Option<usize>>, Block)>,
    /// Whether they are all new, and cover every coordinate.
    is_factored: bool,
    work: f64,
}

impl<'a, 'h> Subspace<'a, 'h> {
    /// A large factor from an `earlier` step is kept while few places have come or gone.
    fn new(
        lasso: &'a Lasso,
        free: &'a [usize],
        hessian: Option<&'a mut Hessian<'h>>,
        earlier: Vec<Block>,
    ) -> Self {
        let at = |r: usize| lasso.coordinates[free[r]].at;
        let mut blocks: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (r, block) in (0..free.len()).filter_map(|r| Some((r, lasso.model.block(at(r))?))) {
            blocks.entry(block).or_default().push(r);
        }
        let is_rough = |size: usize| {
            size > LARGE
                && !(lasso.point.problem.datafit.loss.is_kinked() || lasso.point.problem.goal.exact)
        };
        let mut factors = Vec::new();
        for old in earlier.into_iter().filter(|old| is_rough(old.places.len())) {
            let Some(Entry::Occupied(entry)) =
                lasso.model.block(old.places[0]).map(|block| blocks.entry(block))
            else {
                continue;
            };
            let members = entry.get();
            let find =
                |place| members.binary_search_by_key(place, |&r| at(r)).ok().map(|i| members[i]);
            let found: Vec<Option<usize>> = old.places.iter().map(find).collect();
            let changed = members.len() + found.len() - 2 * found.iter().flatten().count();
            if 40 * changed < members.len() {
                entry.remove();
                factors.push((found, old));
            }
        }
        let is_factored = blocks.values().map(Vec::len).sum::<usize>() == free.len();
        let sizes = blocks.values().map(|members| members.len() as f64);
        let work = sizes.map(|size| size * size * (size / 2.0 + 200.0)).sum();
        let factor = |members: Vec<usize>| {
            let places: Vec<usize> = members.iter().map(|&r| at(r)).collect();
            let mut matrix: Vec<f64> = zeros(members.len().pow(2));
            for (j, column) in matrix.chunks_mut(members.len()).enumerate() {
                lasso.model.entries(places[j], &places[j..], &mut column[j..]);
                let i = free[members[j]];
                column[j] += lasso.extra[i] + lasso.memory.caution * lasso.stiffness(i);
            }
            let is_single = is_rough(places.len()) && !lasso.point.needs_f64;
            let precision = if is_single { Precision::Single } else { Precision::Double };
            let factor = Factor::new(&matrix, precision, threads::shares(matrix.len() / 20));
            (members.into_iter().map(Some).collect(), Block { places, factor })
        };
        factors.extend(threads::map(blocks.into_values().collect(), factor));
        Self { lasso, free, hessian, factors, is_factored, work }
    }

    fn downhill(&mut self) -> Result<Vec<f64>> {
        let Lasso { values, coordinates, model, .. } = self.lasso;
        let mut moved = None;
        if let Some(hessian) = self.hessian.as_mut().filter(|_| !model.is_exact()) {
            let changes: Vec<f64> =
                values.iter().zip(*coordinates).map(|(value, c)| value - c.start).collect();
            moved = Some((hessian.times)(&changes)?);
        }
        let slope = |i: usize| match &moved {
            Some(moved) => self.lasso.slope_beyond_model(i) + moved[i],
            None => self.lasso.slope(i),
        };
        Ok(self.free.iter().map(|&i| -slope(i) - coordinates[i].l1.copysign(values[i])).collect())
    }

    fn product(&mut self, vector: &[f64], caution: f64) -> Result<Vec<f64>> {
        let (Lasso { model, coordinates, extra, .. }, free) = (self.lasso, self.free);
        let entries = || free.iter().copied().zip(vector.iter().copied());
        let own = |i: usize, value: f64| (extra[i] + caution * self.lasso.stiffness(i)) * value;
        if let Some(hessian) = &mut self.hessian {
            let mut whole = vec![0.0; coordinates.len()];
            entries().for_each(|(i, value)| whole[i] = value);
            let product = (hessian.times)(&whole)?;
            self.work += hessian.work;
            return Ok(entries().map(|(i, value)| product[i] + own(i, value)).collect());
        }
        let mut state = model.state();
        entries().for_each(|(i, value)| model.shift(&mut state, coordinates[i].at, value));
        self.work += free.len() as f64 * model.work();
        Ok(entries()
            .map(|(i, value)| model.slope(&state, coordinates[i].at) + own(i, value))
            .collect())
    }

    /// The best step along a direction, and the change that it makes in each coordinate.
    fn search(&mut self, downhill: &[f64], direction: Vec<f64>) -> Result<(f64, Vec<f64>)> {
        let (Lasso { values, coordinates, .. }, free) = (self.lasso, self.free);
        // Where each coordinate crosses zero, and the jump in the slope there.
        let kink = |(&i, &change): (&usize, &f64)| match (-values[i] / change, coordinates[i].l1) {
            (reach, l1) if reach > 0.0 && l1 > 0.0 => (reach, 2.0 * l1 * change.abs()),
            _ => (f64::INFINITY, 0.0),
        };
        let kinks: Vec<(f64, f64)> = free.iter().zip(&direction).map(kink).collect();
        if kinks.iter().all(|kink| kink.0 > 1.0) {
            return Ok((1.0, direction));
        }
        let changes = |step: f64, stops: bool| {
            let at_zero = |r: usize| kinks[r].0 == step || (stops && kinks[r].0 < step);
            let change = |r: usize| if at_zero(r) { -values[free[r]] } else { step * direction[r] };
            (0..free.len()).map(change).collect::<Vec<_>>()
        };
        let curvature = dot(&direction, &self.product(&direction, 0.0)?);
        let (step, mut gain) = along_ray(dot(downhill, &direction), curvature, kinks.clone());
        let mut best = (step, changes(step, false));
        for trial in [1.0, 0.25] {
            if trial >= best.0 {
                let stopped = changes(trial, true);
                let found =
                    dot(&stopped, downhill) - 0.5 * dot(&stopped, &self.product(&stopped, 0.0)?);
                if found > gain {
                    (gain, best) = (found, (trial, stopped));
                }
            }
        }
        Ok(best)
    }
}

impl Operator for Subspace<'_, '_> {
    fn times(&mut self, vector: &[f64]) -> Result<Vec<f64>> {
        self.product(vector, self.lasso.memory.caution)
    }

    fn precondition(&self, vector: &[f64]) -> Vec<f64> {
        let lasso = self.lasso;
        let diagonal = |i: usize| lasso.curvatures[i] + lasso.memory.caution * lasso.stiffness(i);
        let mut result: Vec<f64> =
            self.free.iter().zip(vector).map(|(&i, value)| value / diagonal(i)).collect();
        let solve = |(members, block): &(Vec<Option<usize>>, Block)| {
            let mut part: Vec<f64> = members.iter().map(|r| r.map_or(0.0, |r| vector[r])).collect();
            block.factor.solve(&mut part, 1);
            part
        };
        let parts = threads::map(self.factors.iter().collect(), solve);
        for ((members, _), part) in self.factors.iter().zip(parts) {
            let present = members.iter().zip(part).filter_map(|(r, value)| Some(((*r)?, value)));
            present.for_each(|(r, value)| result[r] = value);
        }
        result
    }
}

/// The best step up to one, and its gain, on a parabola whose slope jumps at each of the `kinks`.
fn along_ray(mut fall: f64, curvature: f64, mut kinks: Vec<(f64, f64)>) -> (f64, f64) {
    kinks.retain(|kink| kink.0 < 1.0);
    kinks.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut step, mut gain) = (0.0, 0.0);
    for (place, jump) in kinks.into_iter().chain([(1.0, 0.0)]) {
        if fall <= 0.0 {
            break;
        }
        let passes = fall >= curvature * (place - step);
        let length = if passes { place - step } else { fall / curvature };
        gain += length * (fall - 0.5 * curvature * length);
        (step, fall) =
            if passes { (place, fall - curvature * length - jump) } else { (step + length, 0.0) };
    }
    (step, gain)
}
