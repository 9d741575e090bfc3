"""Every benchmark by name, with its goal."""

from dataclasses import replace
from functools import partial

import costs
import duels
from cluster import SparkDuel
from duels import Duel
from problems import Generated, Problem
from racing import Race, against_defaults
from session import Benchmark

_CRAMMER_SINGER = Problem("fashion", "hinge", scheme="crammer_singer")

RACES = {
    "shirts-hinge": Race(Problem("shirts", "hinge"), 50, {"linear-svc": 0.1}),
    "flights-hinge": Race(Problem("flights", "hinge"), 50, {"linear-svc": 3.0}, cap=60),
    "fashion-softmax": Race(Problem("fashion", "softmax"), 20, {"cyanure": 3e-2}),
    "cifar10-softmax": Race(Problem("cifar10", "softmax", 0.01), 20, {"cyanure": 1e-2}),
    "fashion-ovr": Race(Problem("fashion", "squared_hinge", scheme="ovr"), 20, {"multicore": 1e-3}),
    "flights-logistic": Race(Problem("flights", "softmax"), 5, {"multicore": 1e-5}),
    "letter-softmax": Race(Problem("letter", "softmax"), 5, {"newton-cg": 3e-4}),
    "a9a-hinge": Race(Problem("a9a", "hinge"), 3, {"liblinear": 0.1, "linear-svc": 0.1}),
    "arcene-hinge": Race(Problem("arcene", "hinge"), 5, {"svc": 3e-5}),
    "imdb-hinge": Race(Problem("imdb", "hinge"), 4, {"liblinear": 0.1, "multicore-dual": 0.1}),
    "imdb-squared": Race(Problem("imdb", "squared_hinge"), 3, {"multicore-dual": 0.1}),
    "imdb-logistic": Race(Problem("imdb", "softmax"), 3, {"snapml": 0.03}),
    "news20-ovr": Race(
        Problem("news20", "squared_hinge", scheme="ovr"), 6, {"multicore-dual": 0.1}
    ),
    "news20-softmax": Race(Problem("news20", "softmax", 10), 15, {"newton-cg": 1e-5}),
    "imdb-l1": Race(Problem("imdb", "softmax", l1=True), 3, {"skglm": 3e-6}),
    "shirts-l1": Race(Problem("shirts", "softmax", 0.1, l1=True), 4, {"cyanure": 1e-2}),
    "fashion-weston-watkins": Race(
        Problem("fashion", "hinge"), 10, {"liblinear": 3.0}, _CRAMMER_SINGER
    ),
    "fashion-crammer-singer": Race(_CRAMMER_SINGER, 5, {"liblinear": 3.0}),
}

DUELS = {
    "file-train": Duel(
        "imdb as LIBSVM text, to a model", "liblinear-train", 5, duels.file_to_model
    ),
    "file-predict": Duel(
        "the same file, to predictions", "liblinear-predict", 6, duels.file_to_predictions
    ),
    "file-load": Duel("the same file, into Python", "load_svmlight_file", 20, duels.file_to_python),
    "table": Duel(
        "flights.csv, to a model", "pandas and scikit-learn", 5, duels.table_to_model, "{megabytes}"
    ),
    "isolet-tuning": Duel(
        "isolet, 10 values of C × 5 folds",
        "LogisticRegressionCV",
        10,
        duels.cross_validation,
        "accuracy {accuracy:.4f}",
    ),
    **{
        f"{name}-sgd-{suffix}": Duel(
            f"{name}, {title}",
            "SGDClassifier",
            goal,
            partial(duels.sgd, name, options),
            "objective {objective:.5g} in {epochs} epochs",
        )
        for name, suffix, title, goal, options in (
            ("fashion", "2", "2 epochs of SGD", 10, {"max_iter": 2, "tol": None}),
            ("imdb", "2", "2 epochs of SGD", 2, {"max_iter": 2, "tol": None}),
            ("imdb", "20", "20 epochs of SGD", 2, {"max_iter": 20, "tol": None}),
            ("imdb", "defaults", "SGD with the defaults", 2, {}),
            ("imdb", "l1", "SGD with L1 and the other defaults", 2, {"penalty": "l1"}),
        )
    },
    "predict-all": Duel(
        "predicting fashion's 60,000 rows", "scikit-learn", 4, partial(duels.prediction, 60_000)
    ),
    "predict-one": Duel("predicting one row", "scikit-learn", 10, partial(duels.prediction, 1)),
    **{
        f"iris-{name}": Duel(f"iris, {kind}", "scikit-learn", goal, partial(duels.iris, kind))
        for name, kind, goal in (("svc", "LinearSVC", 1), ("logistic", "LogisticRegression", 5))
    },
    "spark-shirts": SparkDuel(RACES["shirts-hinge"].problem, 3),
    "spark-fashion": SparkDuel(RACES["fashion-softmax"].problem, 5),
}

_SHAPES = {
    "tiny": Problem(Generated(100, 2), "hinge"),
    "narrow": Problem(Generated(2_000_000, 2), "softmax"),
    "tall": Problem(Generated(10_000_000, 10), "softmax"),
    "dense-hinge": Problem(Generated(20_000, 100), "hinge"),
    "float64": Problem(Generated(20_000, 100, dtype="float64"), "squared_hinge"),
    "small-c": Problem(Generated(50_000, 100), "hinge", 1e-4),
    "large-c": Problem(Generated(20_000, 100), "squared_hinge", 1e4),
    "separable": Problem(Generated(20_000, 100, noise=0), "softmax", 100),
    "imbalanced": Problem(Generated(200_000, 50, positives=0.001), "softmax"),
    "low-rank": Problem(Generated(20_000, 500, rank=20), "softmax"),
    "wide": Problem(Generated(500, 20_000), "squared_hinge"),
    "many-classes": Problem(Generated(20_000, 128, 100), "softmax"),
    "short-rows": Problem(Generated(500_000, 100_000, nonzeros=5), "softmax"),
    "very-wide": Problem(Generated(50_000, 10_000_000, nonzeros=50), "hinge"),
    "sparse-classes": Problem(Generated(20_000, 50_000, 30, 50), "squared_hinge", scheme="ovr"),
    "sparse-l1": Problem(Generated(50_000, 100_000, nonzeros=50), "squared_hinge", l1=True),
}
_SHAPES |= {
    f"{name}-one-thread": replace(_SHAPES[name], one_thread=True)
    for name in ("dense-hinge", "low-rank", "many-classes", "short-rows", "sparse-classes")
}
#: Further real problems, each with its floor.
_REAL = {
    "w8a-squared": (Problem("w8a", "squared_hinge"), 3),
    "w8a-logistic": (Problem("w8a", "softmax"), 3),
    "w8a-l1": (Problem("w8a", "softmax", l1=True), 3),
    "letter-ovr-hinge": (Problem("letter", "hinge", scheme="ovr"), 20),
    "flights-squared": (Problem("flights", "squared_hinge"), 5),
    "planes-hinge": (Problem("planes", "hinge"), 3),
    "planes-squared": (Problem("planes", "squared_hinge"), 3),
    "planes-logistic": (Problem("planes", "softmax"), 3),
    "diamonds-hinge": (Problem("diamonds", "hinge"), 20),
    "diamonds-small-c": (Problem("diamonds", "hinge", 0.01), 20),
    "diamonds-squared": (Problem("diamonds", "squared_hinge"), 5),
    "lectures-hinge": (Problem("lectures", "hinge"), 3),
    "lectures-squared": (Problem("lectures", "squared_hinge"), 3),
    "lectures-l1": (Problem("lectures", "softmax", l1=True), 3),
    "military-logistic": (Problem("military", "softmax"), 3),
    "minilm-softmax": (Problem("minilm", "softmax", 10), 8),
    "minilm-ovr": (Problem("minilm", "squared_hinge", scheme="ovr"), 5),
    "minilm-hinge": (Problem("artifacts", "hinge"), 20),
    "minilm-one-thread": (Problem("minilm", "softmax", 10, one_thread=True), 8),
}
_SWEEP = {name: (one, 2) for name, one in _SHAPES.items()} | _REAL
_SWEEP_PEERS = dict.fromkeys(["multicore", "multicore-dual", "lbfgs"])

_MEMORY = {
    **{
        name: RACES[name].problem
        for name in (
            "shirts-hinge",
            "flights-hinge",
            "fashion-softmax",
            "cifar10-softmax",
            "imdb-logistic",
            "fashion-weston-watkins",
        )
    },
    "letter-weston-watkins": Problem("letter", "hinge"),
    "1000-classes": Problem(Generated(100_000, 768, 1000), "softmax"),
}
_LARGE = ("shirts-hinge", "fashion-softmax", "imdb-logistic")
_SCALED = {
    "hinge": Problem(Generated(50_000, 100), "hinge"),
    "softmax": Problem(Generated(50_000, 100, 10), "softmax"),
    "sparse": replace(_SHAPES["sparse-l1"], l1=False),
}
_COSTS = {
    **{
        f"pass-{name}": partial(costs.pass_against_read, name)
        for name in ("shirts", "fashion", "imdb", "news20")
    },
    **{
        f"python-{name}": partial(costs.python_against_rust, RACES[name].problem) for name in _LARGE
    },
    **{
        f"float64-{name}": partial(costs.double_against_single, RACES[name].problem)
        for name in _LARGE
    },
    **{f"rows-{name}": partial(costs.ten_times_the_rows, one) for name, one in _SCALED.items()},
    "tuning-memory": partial(costs.tuning_memory, "shirts"),
    "report": costs.report,
    "mapped-file": costs.mapped_file,
}

_TABLES = {
    "races": RACES,
    "work": DUELS,
    "memory": {
        f"memory-{name}": partial(costs.memory_against_budget, one) for name, one in _MEMORY.items()
    },
    "costs": _COSTS,
    "defaults": {
        f"defaults-{name}": partial(against_defaults, race.problem)
        for name, race in RACES.items()
        if not (race.stand_in or race.problem == _CRAMMER_SINGER)
    },
    "sweep": {
        f"sweep-{name}": Race(one, goal, _SWEEP_PEERS, cap=30 if name == "tall" else 5)
        for name, (one, goal) in _SWEEP.items()
    },
}

BENCHMARKS = [
    Benchmark(name, table, run) for table, runs in _TABLES.items() for name, run in runs.items()
]

TITLES = {
    "races": "Time to within 1e-4 of the optimum",
    "work": "Other work",
    "memory": "Memory",
    "costs": "Interfaces, precision and scale",
    "defaults": "Default against default",
    "sweep": "Other shapes and sets",
}

#: The races that the README shows, with the size of their data.
HEADLINES = {
    "shirts-hinge": "60,000 × 784",
    "fashion-softmax": "60,000 × 784, 10 classes",
    "cifar10-softmax": "50,000 × 3,072, 10 classes",
    "news20-softmax": "11,314 × 130,107, sparse, 20 classes",
    "imdb-squared": "45,000 × 744,008, sparse",
    "imdb-l1": "45,000 × 744,008, sparse",
}
