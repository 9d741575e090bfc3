//! The plans for problems of well-known kinds.

use super::*;
use crate::Methods;
use crate::problem::{Coding, Datafit, Goal, Penalty};

fn dense(rows: usize, columns: usize) -> Shape {
    let width = columns + 1;
    let (gram_work_per_row, mean_norm) = (crate::linalg::dense_gram_work(width), columns as f64);
    let sizes =
        Shape { rows, width, entries_per_row: width, gram_work_per_row, ..Shape::default() };
    Shape { budget: 300 << 20, mean_weight: 1.0, mean_norm, latency: 1e6, ..sizes }
}

/// Rows of length one.
fn text(rows: usize, columns: usize, entries_per_row: usize) -> Shape {
    let gram_work_per_row = 12 * entries_per_row * entries_per_row;
    Shape {
        sparse: true,
        entries_per_row,
        gram_work_per_row,
        mean_norm: 1.0,
        ..dense(rows, columns)
    }
}

fn steps(
    shape: Shape,
    (loss, classes, c, l1_ratio): (LossKind, usize, f64, f64),
    methods: &str,
    threads: usize,
) -> Vec<Step> {
    let coding = if classes == 2 { Coding::binary() } else { Coding::Joint { classes } };
    let penalty = Penalty { l1_ratio, scales: None, free_bias: true, features: shape.width - 1 };
    let (datafit, methods) =
        (&Datafit::new(loss, coding, 1.0, c), methods.parse::<Methods>().unwrap());
    plan(
        &Problem { datafit, penalty, goal: Goal::gap(1e-4), methods, seed: 0 },
        &shape,
        true,
        Machine { threads },
    )
}

fn methods(shape: Shape, problem: (LossKind, usize, f64, f64), methods: &str) -> Vec<Method> {
    steps(shape, problem, methods, 2).iter().map(|step| step.method).collect()
}

#[test]
fn each_kind_of_problem_begins_with_the_method_that_suits_it() {
    use LossKind::*;
    for (shape, problem, first) in [
        (dense(60_000, 784), (Softmax, 10, 1.0, 0.0), Lbfgs),
        (dense(60_000, 784), (Hinge, 2, 1.0, 0.0), AugmentedLagrangian),
        (dense(300_000, 40), (SquaredHinge, 2, 1.0, 0.0), Subsample),
        (dense(200, 10_000), (Hinge, 2, 1.0, 0.0), RowSpan),
        (text(45_000, 700_000, 300), (SquaredHinge, 2, 1.0, 0.0), DualCd),
        (text(10_000, 17_000, 100), (Softmax, 77, 100.0, 0.0), DualCd),
        (text(45_000, 700_000, 300), (Softmax, 2, 1.0, 1.0), WorkingSet),
        (text(1000, 1 << 24, 50), (Hinge, 2, 1.0, 0.0), EmptyColumns),
    ] {
        assert_eq!(methods(shape, problem, "auto")[0], first, "{shape:?} {problem:?}");
    }
}

#[test]
fn a_forced_solver_is_the_only_one_and_a_skipped_one_is_replaced() {
    let (shape, hinge) = (dense(1000, 50), (LossKind::Hinge, 5, 1.0, 0.0));
    assert_eq!(
        methods(shape, hinge, "auto"),
        [AugmentedLagrangian, InteriorPoint, AugmentedLagrangian]
    );
    assert_eq!(methods(shape, hinge, "interior-point"), [InteriorPoint]);
    assert_eq!(methods(shape, hinge, "no-interior-point,no-dual-cd"), [AugmentedLagrangian]);
    assert_eq!(methods(shape, (LossKind::Softmax, 5, 1.0, 0.0), "no-lbfgs"), [NewtonCg]);
}

#[test]
fn more_threads_shorten_the_budget_of_the_solver_that_cannot_use_them() {
    let limit = |threads| {
        steps(text(45_000, 700_000, 300), (LossKind::Softmax, 2, 1.0, 0.0), "auto", threads)[0]
            .budget
            .limit
    };
    assert!(limit(1) == limit(2) && limit(64) < 0.1 * limit(2));
}

#[test]
fn every_plan_ends_in_a_step_with_no_limit_and_holds_only_valid_solvers() {
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..2000 {
        let [rows, columns] = [6.0, 5.0].map(|digits| 10_f64.powf(digits * rng.f64()) as usize + 1);
        let shape =
            if rng.bool() { dense(rows, columns) } else { text(rows, columns, columns.min(30)) };
        let loss = [LossKind::Hinge, LossKind::SquaredHinge, LossKind::Softmax][rng.usize(..3)];
        let problem =
            (loss, rng.usize(2..6), 10_f64.powi(rng.i32(-4..5)), [0.0, 1.0][rng.usize(..2)]);
        let steps = steps(
            shape,
            problem,
            &format!("no-{}", Method::ALL[rng.usize(..Method::ALL.len())]),
            8,
        );
        let last = steps[steps.len() - 1];
        assert!(last.budget == Budget::UNLIMITED && last.until.is_none(), "{steps:?}");
        assert!(
            last.method.is_solver() || [WorkingSet, EmptyColumns].contains(&last.method),
            "{steps:?}"
        );
        assert!(
            problem.3 == 0.0
                || !steps.iter().any(|step| [DualCd, Lbfgs, NewtonCg].contains(&step.method))
        );
    }
}
