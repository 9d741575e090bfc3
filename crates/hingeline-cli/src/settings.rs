//! The options that say what to fit, resolved into [`Settings`] in one place.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hingeline::{Bias, ClassWeight, Loss, Multiclass, Settings, Strength};
use hingeline_io::Classes;

use crate::console::printable;
use crate::descent::DescentArgs;
use crate::input::named;

const MODEL: &str = "The model";
const FIT: &str = "The fit";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct SettingsArgs {
    /// The loss [default: softmax, which is logistic for two classes]
    #[arg(long, help_heading = MODEL, value_parser = named([
        ("hinge", Loss::Hinge), ("squared-hinge", Loss::SquaredHinge),
        ("softmax", Loss::Softmax), ("logistic", Loss::Softmax),
    ]))]
    loss: Option<Loss>,
    /// How more than two classes are trained
    #[arg(long, value_name = "SCHEME", default_value = "joint", help_heading = MODEL, value_parser = named([
        ("joint", Multiclass::Joint), ("ovr", Multiclass::OneVsRest),
        ("crammer-singer", Multiclass::CrammerSinger),
    ]))]
    multiclass: Multiclass,
    /// The factor on the summed loss; a smaller one means more penalty [default: 1]
    #[arg(short = 'C', value_name = "X", group = "strength", help_heading = MODEL)]
    pub c: Option<f64>,
    /// The factor on the penalty, beside the mean loss; 0 means no penalty
    #[arg(long, value_name = "X", group = "strength", help_heading = MODEL)]
    pub lambda: Option<f64>,
    /// Allow no row inside the margin; it implies the hinge loss
    #[arg(long, group = "strength", help_heading = MODEL)]
    pub hard_margin: bool,
    /// The share of L1 in the penalty: 0 for L2, 1 for L1, or between [default: 0]
    #[arg(long, value_name = "X", help_heading = MODEL)]
    l1_ratio: Option<f64>,
    /// The elastic net as βΣW² + Σ|W|
    #[arg(long, value_name = "X", conflicts_with = "l1_ratio", help_heading = MODEL)]
    beta: Option<f64>,
    /// "balanced", or LABEL=X for each class whose weight is not 1
    #[arg(long, value_name = "WEIGHT", allow_hyphen_values = true, help_heading = MODEL)]
    class_weight: Vec<String>,
    /// Δ, the margin of the hinge losses [default: 1]
    #[arg(long, value_name = "X", help_heading = MODEL)]
    margin: Option<f64>,
    /// Leave the bias out
    #[arg(long, help_heading = MODEL)]
    no_bias: bool,
    /// Penalise the bias as the weight of a constant feature X, as LIBLINEAR does
    #[arg(long, alias = "penalized-bias", value_name = "X", conflicts_with = "no_bias", help_heading = MODEL)]
    penalised_bias: Option<f64>,
    /// Penalise as if each column had a standard deviation of 1; the model takes them unscaled
    #[arg(long, alias = "standardise", help_heading = MODEL)]
    standardize: bool,

    /// The relative gap between objective and lower bound at which to stop
    #[arg(long, value_name = "X", default_value = "1e-4", help_heading = FIT)]
    tol: f64,
    /// Methods to force or leave out, such as newton-cg or no-subsample; for tests and benchmarks
    #[arg(long, value_name = "LIST", default_value = "auto", hide_short_help = true, help_heading = FIT)]
    method: hingeline::Methods,
    /// Stop after this many seconds, with the best model so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = FIT)]
    time_limit: Option<Duration>,
    /// The number of threads [default: all]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true,
        value_parser = threads, help_heading = FIT)]
    pub threads: usize,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = FIT)]
    seed: u64,

    #[command(flatten)]
    pub descent: DescentArgs,
}

impl SettingsArgs {
    /// The checked settings for data with these classes.
    pub fn resolve(&self, classes: &Classes) -> Result<Settings> {
        Ok(self.check()?.to_builder().class_weight(self.class_weight(classes)?).build()?)
    }

    /// The settings apart from class weights, which can be checked before any data are read.
    pub fn check(&self) -> Result<Settings> {
        let implies_hinge = self.hard_margin || self.multiclass == Multiclass::CrammerSinger;
        let loss = self.loss.unwrap_or(if implies_hinge { Loss::Hinge } else { Loss::Softmax });
        if loss == Loss::Softmax {
            ensure!(
                !self.hard_margin,
                "--hard-margin needs a hinge loss; --lambda 0 means no penalty"
            );
            ensure!(self.margin.is_none(), "--margin needs --loss hinge or --loss squared-hinge");
        }
        let l1_ratio = match (self.beta, self.l1_ratio) {
            (Some(beta @ 0.0..), _) => 1.0 / (1.0 + 2.0 * beta),
            (Some(beta), _) => bail!("--beta must be at least 0, not {beta}"),
            (None, Some(ratio)) if self.lambda.is_some() && ratio != 0.0 && ratio != 1.0 => {
                bail!("with --lambda, --l1-ratio is 0 or 1; give a mix as --beta")
            }
            (None, ratio) => ratio.unwrap_or(0.0),
        };
        let bias = match self.penalised_bias {
            _ if self.no_bias => Bias::None,
            Some(constant) => Bias::Penalised(constant),
            None => Bias::Free,
        };
        let builder = Settings::builder()
            .loss(loss)
            .multiclass(self.multiclass)
            .l1_ratio(l1_ratio)
            .margin(self.margin.unwrap_or(1.0))
            .bias(bias)
            .standardize(self.standardize)
            .tol(self.tol)
            .method(self.method)
            .time_limit(self.time_limit)
            .threads(self.threads)
            .seed(self.seed);
        let builder = match self.lambda {
            Some(lambda) => builder.strength(Strength::Lambda(lambda)),
            None if self.hard_margin => builder.strength(Strength::Infinite),
            None => builder.c(self.c.unwrap_or(1.0)),
        };
        Ok(self.descent.apply(builder)?.build()?)
    }

    fn class_weight(&self, classes: &Classes) -> Result<ClassWeight> {
        match self.class_weight.as_slice() {
            [] => return Ok(ClassWeight::Uniform),
            [only] if only == "balanced" => return Ok(ClassWeight::Balanced),
            _ => {}
        }
        // A label may hold commas and equals signs of its own.
        let names_a_class =
            |given: &str| given.rsplit_once('=').and_then(|pair| classes.find(pair.0));
        let pairs = self.class_weight.iter().flat_map(|given| match names_a_class(given) {
            Some(_) => vec![given.as_str()],
            None => given.split(',').collect(),
        });
        let mut weights = vec![1.0; classes.count()];
        for pair in pairs {
            let parsed =
                pair.rsplit_once('=').and_then(|(label, x)| Some((label, x.parse().ok()?)));
            let (label, weight) = parsed.with_context(|| {
                format!("--class-weight is \"balanced\" or LABEL=X, not {pair:?}")
            })?;
            let class = classes.find(label).with_context(|| {
                let known = printable(&classes.names().join(", "));
                format!("--class-weight names {label:?}, but the classes are {known}")
            })?;
            weights[class] = weight;
        }
        Ok(ClassWeight::Given(weights))
    }
}

/// The `--threads` of a command that fits nothing.
#[derive(clap::Args)]
pub struct ThreadArgs {
    /// The number of threads [default: all]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true, value_parser = threads)]
    pub threads: usize,
}

fn threads(text: &str) -> Result<usize> {
    Ok(Settings::builder().threads(text.parse()?).build()?.threads)
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
