//! What to fit: the loss, the penalty and when to stop.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::check_setting;
use crate::{Descent, Methods, Optimizer, Result};

/// The loss on one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Loss {
    /// max(0, Δ − y f): the SVM.
    Hinge,
    /// The square of the hinge.
    SquaredHinge,
    /// Cross-entropy; with two classes, logistic regression.
    Softmax,
}

/// How more than two classes are trained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Multiclass {
    /// All scores at once: Weston-Watkins for the hinges, multinomial for softmax.
    Joint,
    /// Each class against the rest. A class's weight counts only where it is the positive class.
    #[serde(rename = "ovr")]
    OneVsRest,
    /// The largest hinge term of each row. It keeps two scores even for two classes.
    CrammerSinger,
}

/// The balance between loss and penalty. N is the sum of the rows' weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Strength {
    /// The factor C on the summed loss.
    C(f64),
    /// λ in `mean loss + λ R(W)`. R is ΣW² at an L1 ratio of 0, and otherwise βΣW² + Σ|W| with
    /// ratio 1 / (1 + 2β). Zero means no penalty.
    Lambda(f64),
    /// C = 1 / (αN): scikit-learn's SGD `alpha` and Spark's `regParam`. Zero means no penalty.
    Alpha(f64),
    /// C = ∞. For the hinges it is the hard margin; for softmax, no penalty.
    Infinite,
}

/// How the bias is treated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Bias {
    /// Fitted and not penalised.
    Free,
    /// Left out.
    None,
    /// The penalised weight of a constant feature with this value, as in LIBLINEAR.
    Penalised(f64),
}

/// Factors on the rows of each class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ClassWeight {
    /// Every class counts as it comes.
    Uniform,
    /// Every class gets the same total weight.
    Balanced,
    /// One factor for each class.
    Given(Vec<f64>),
}

/// Settings before they are checked. Each field has a method of the same name that sets it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SettingsBuilder {
    /// The loss; softmax by default.
    pub loss: Loss,
    /// The scheme for more than two classes; joint by default.
    pub multiclass: Multiclass,
    /// The balance between loss and penalty; C = 1 by default.
    pub strength: Strength,
    /// ρ: 0 for L2 (the default), 1 for L1, and between them the elastic net.
    pub l1_ratio: f64,
    /// Δ, the margin of the hinges; 1 by default.
    pub margin: f64,
    /// The bias; free by default.
    pub bias: Bias,
    /// Fit as if each column were divided by its weighted sample standard deviation. The model
    /// still takes the columns as they are.
    pub standardize: bool,
    /// Factors on the rows of each class.
    pub class_weight: ClassWeight,
    /// How to minimise; exactly, by default.
    pub optimizer: Optimizer,
    /// Methods of the exact optimizer to force or to leave out; none by default.
    pub method: Methods,
    /// The settings of the other optimizers.
    pub descent: Descent,
    /// The relative gap to reach; 1e-4 by default.
    pub tol: f64,
    /// A cap on outer steps; none by default.
    pub max_steps: Option<usize>,
    /// A cap on time; none by default.
    pub time_limit: Option<Duration>,
    /// The number of threads; 0, the default, means all that the process may use.
    pub threads: usize,
    /// The seed of every random choice.
    pub seed: u64,
}

impl Default for SettingsBuilder {
    fn default() -> Self {
        Self {
            loss: Loss::Softmax,
            multiclass: Multiclass::Joint,
            strength: Strength::C(1.0),
            l1_ratio: 0.0,
            margin: 1.0,
            bias: Bias::Free,
            standardize: false,
            class_weight: ClassWeight::Uniform,
            optimizer: Optimizer::Exact,
            method: Methods::default(),
            descent: Descent::default(),
            tol: 1e-4,
            max_steps: None,
            time_limit: None,
            threads: 0,
            seed: 0,
        }
    }
}

macro_rules! setters {
    ($($field:ident: $type:ty),* $(,)?) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
        #[must_use]
        pub fn $field(mut self, $field: $type) -> Self {
            self.$field = $field;
            self
        }
    )*};
}

impl SettingsBuilder {
    setters! {
        loss: Loss,
        multiclass: Multiclass,
        strength: Strength,
        l1_ratio: f64,
        margin: f64,
        bias: Bias,
        standardize: bool,
        class_weight: ClassWeight,
        optimizer: Optimizer,
        method: Methods,
        descent: Descent,
        tol: f64,
        max_steps: Option<usize>,
        time_limit: Option<Duration>,
        threads: usize,
        seed: u64,
    }

    /// Sets the strength as C, which may be infinite.
    #[must_use]
    pub fn c(self, c: f64) -> Self {
        self.strength(if c == f64::INFINITY { Strength::Infinite } else { Strength::C(c) })
    }

    /// Checks the settings.
    pub fn build(self) -> Result<Settings> {
        let within = |name, value: f64, low: f64, high: f64| {
            let reason = format_args!("must be from {low:?} to {high:?}, not {value:?}");
            check_setting((low..=high).contains(&value), name, reason)
        };
        let moderate = |name, value| within(name, value, 1e-30, 1e30);
        match self.strength {
            Strength::Lambda(0.0) | Strength::Alpha(0.0) | Strength::Infinite => {}
            Strength::C(c) => moderate("C", c)?,
            Strength::Lambda(lambda) => moderate("lambda", lambda)?,
            Strength::Alpha(alpha) => moderate("alpha", alpha)?,
        }
        within("the L1 ratio", self.l1_ratio, 0.0, 1.0)?;
        moderate("the margin", self.margin)?;
        within("tol", self.tol, 0.0, 1.0)?;
        if let Bias::Penalised(constant) = self.bias {
            moderate("the bias feature", constant)?;
        }
        if let ClassWeight::Given(weights) = &self.class_weight {
            weights.iter().try_for_each(|&weight| within("a class weight", weight, 0.0, 1e30))?;
        }
        check_setting(self.threads <= 4096, "threads", "must be at most 4096")?;
        let fits = self.multiclass != Multiclass::CrammerSinger || self.loss == Loss::Hinge;
        check_setting(fits, "Crammer-Singer", "is a form of the hinge loss; choose that loss")?;
        self.descent.check()?;
        Ok(Settings(self))
    }
}

/// Checked settings. Their values are read through [`SettingsBuilder`]'s fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "SettingsBuilder")]
pub struct Settings(SettingsBuilder);

impl Settings {
    /// The default settings, ready to be changed.
    pub fn builder() -> SettingsBuilder {
        SettingsBuilder::default()
    }

    /// These settings, ready to be changed.
    pub fn to_builder(&self) -> SettingsBuilder {
        self.0.clone()
    }

    /// The C that the strength stands for when the rows' weights sum to `total_weight`.
    pub fn c_for(&self, total_weight: f64) -> f64 {
        match self.strength {
            Strength::C(c) => c,
            Strength::Lambda(lambda) if self.l1_ratio == 0.0 => 0.5 / (lambda * total_weight),
            Strength::Lambda(lambda) => self.l1_ratio / (lambda * total_weight),
            Strength::Alpha(alpha) => 1.0 / (alpha * total_weight),
            Strength::Infinite => f64::INFINITY,
        }
    }

    /// How many scores a model of this many classes has.
    pub fn scores_for(&self, classes: usize) -> usize {
        if classes == 2 && self.multiclass != Multiclass::CrammerSinger { 1 } else { classes }
    }
}

impl std::ops::Deref for Settings {
    type Target = SettingsBuilder;

    fn deref(&self) -> &SettingsBuilder {
        &self.0
    }
}

impl TryFrom<SettingsBuilder> for Settings {
    type Error = crate::Error;

    fn try_from(builder: SettingsBuilder) -> Result<Self> {
        builder.build()
    }
}
