//! The methods that a fit is made of, and a caller's say in choosing them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

macro_rules! methods {
    ($($(#[$doc:meta])* $method:ident = $name:literal,)*) => {
        /// A reduction, which leaves a smaller problem, or a solver. `docs/solvers.md` describes each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Method {
            $($(#[$doc])* #[serde(rename = $name)] $method,)*
        }

        impl Method {
            /// Every method, in the order in which a plan would run them.
            pub const ALL: &[Self] = &[$(Self::$method),*];

            /// Its name in options and in output.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$method => $name,)*
                }
            }
        }
    };
}

methods! {
    /// Merges equal rows.
    Duplicates = "duplicates",
    /// Leaves out the columns in which no row has an entry.
    EmptyColumns = "empty-columns",
    /// Solves an L1 problem on a growing set of columns.
    WorkingSet = "working-set",
    /// Starts a large C from the optimum at a smaller one.
    Continuation = "continuation",
    /// Solves in the span of the rows, if they are far fewer than the columns.
    RowSpan = "row-span",
    /// Starts from the optimum of a sample of the rows.
    Subsample = "subsample",
    /// Leaves out the rows that are far beyond the margin.
    ActiveSet = "active-set",
    /// Dual coordinate descent.
    DualCd = "dual-cd",
    /// Preconditioned L-BFGS.
    Lbfgs = "lbfgs",
    /// Newton's method, direct or by conjugate gradients.
    NewtonCg = "newton-cg",
    /// Proximal Newton.
    ProxNewton = "prox-newton",
    /// The augmented Lagrangian method, around Newton's or proximal Newton.
    AugmentedLagrangian = "augmented-lagrangian",
    /// Restarted primal-dual hybrid gradient.
    Pdhg = "pdhg",
    /// A primal-dual interior-point method.
    InteriorPoint = "interior-point",
}

impl Method {
    /// Whether it solves a problem itself. The others reduce it for a solver.
    pub fn is_solver(self) -> bool {
        self >= Self::DualCd
    }

    fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Methods to force or to leave out, for tests and benchmarks. The default leaves all to the planner.
///
/// As text it is `auto`, or a list such as `interior-point,no-subsample`. A forced solver is the
/// only one that runs; a forced reduction runs wherever it is valid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Methods {
    forced: u32,
    skipped: u32,
}

impl Methods {
    /// These, with one more method forced.
    #[must_use]
    pub fn force(self, method: Method) -> Self {
        Self { forced: self.forced | method.bit(), skipped: self.skipped & !method.bit() }
    }

    /// These, with one more method left out.
    #[must_use]
    pub fn skip(self, method: Method) -> Self {
        Self { skipped: self.skipped | method.bit(), ..self.release(method) }
    }

    /// These, with the choice of one method left to the planner.
    #[must_use]
    pub(crate) fn release(self, method: Method) -> Self {
        Self { forced: self.forced & !method.bit(), skipped: self.skipped & !method.bit() }
    }

    pub(crate) fn forced(self) -> impl Iterator<Item = Method> {
        Method::ALL.iter().copied().filter(move |method| self.forced & method.bit() != 0)
    }

    /// Whether to run a method, given whether the planner thinks that it `pays`.
    pub(crate) fn admit(self, method: Method, pays: bool) -> bool {
        (pays || self.forced & method.bit() != 0) && self.skipped & method.bit() == 0
    }
}

impl FromStr for Methods {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let words = list.split(',').map(|word| word.trim().to_lowercase().replace('_', "-"));
        words.filter(|word| word != "auto").try_fold(Self::default(), |methods, word| {
            let name = word.strip_prefix("no-").unwrap_or(&word);
            match Method::ALL.iter().find(|method| method.name() == name) {
                Some(&method) if name == word => Ok(methods.force(method)),
                Some(&method) => Ok(methods.skip(method)),
                None => {
                    let names: Vec<_> = Method::ALL.iter().map(|method| method.name()).collect();
                    let reason =
                        format!("must be auto or among {}, not {word:?}", names.join(", "));
                    Err(Error::Setting { name: "the method", reason })
                }
            }
        })
    }
}

impl fmt::Display for Methods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let skipped = Method::ALL.iter().filter(|&&method| !self.admit(method, true));
        let words: Vec<String> = (self.forced().map(|method| method.to_string()))
            .chain(skipped.map(|method| format!("no-{method}")))
            .collect();
        if words.is_empty() { f.write_str("auto") } else { f.write_str(&words.join(",")) }
    }
}

impl TryFrom<String> for Methods {
    type Error = Error;

    fn try_from(list: String) -> Result<Self> {
        list.parse()
    }
}

impl From<Methods> for String {
    fn from(methods: Methods) -> Self {
        methods.to_string()
    }
}

/// One method's part in a fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stage {
    /// What ran.
    pub method: Method,
    /// How many times: a solver runs again for each round of a working set, or each separate score.
    pub runs: usize,
    /// Its share of the fit's counted work, from 0 to 1. A reduction's is without the solvers'.
    pub share: f64,
}
