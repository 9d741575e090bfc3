//! `hingeline train`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use hingeline::{Data, Fit, Metric, Settings, Split};
use hingeline_io::{Dataset, Dealing, Folds, OutputFile, RawData, SavedModel, Shards};
use serde_json::json;

use crate::console::{self, note, out};
use crate::input::DataArgs;
use crate::settings::SettingsArgs;
use crate::summary::{self, Score};
use crate::warnings::{Guessing, name_separating_features};
use crate::watch::{interrupted, reading, watched};
use crate::{Status, stream};

/// Fit a model, and print its certificate and what was read
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hingeline train penguins.csv --target species --holdout 0.2 -o model
  hingeline train a9a.xz --loss hinge -C 10 -o model
  hingeline train x.npy --labels y.npy --l1-ratio 1 -C 0.1 -o model")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    /// With SGD, keep the rows in a temporary file beside the model, not in memory
    #[arg(long, conflicts_with_all = ["holdout", "probabilities"])]
    stream: bool,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

/// What becomes of a fit, in `train` and in `tune`.
#[derive(clap::Args)]
pub struct OutputArgs {
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Keep this share of the rows out of the fit, and report the score on them
    #[arg(long, value_name = "SHARE", value_parser = share)]
    holdout: Option<f64>,
    /// Calibrate probabilities on held-out folds; a hinge model has none otherwise
    #[arg(long)]
    probabilities: bool,
    /// Print the results as JSON
    #[arg(long)]
    pub json: bool,
}

fn share(text: &str) -> Result<f64> {
    let share = text.parse()?;
    ensure!(share > 0.0 && share < 1.0, "it must be between 0 and 1");
    Ok(share)
}

pub fn run(args: Args) -> Result<Status> {
    args.settings.check()?;
    let file = args.output.create(&args.data.paths())?;
    if args.stream {
        return run_streamed(&args, file);
    }
    let raw = args.data.raw(args.settings.threads)?;
    let settings = args.settings.resolve(raw.classes())?;
    let folds = if args.output.probabilities { Folds::Expected } else { Folds::Never };
    let (dataset, split) = args.output.encode(raw, &settings, folds)?;
    let (training, holdout) = parts(&dataset, split.as_ref())?;
    let fit = watched("training", |control| settings.fit_with(&training, control));
    let fit = fit.map_err(|error| hingeline_io::Error::from(error).in_file(&args.data.path))?;
    let saved = args.output.complete(fit, settings, &dataset, &training)?;
    args.output.save(file, &saved)?;
    args.output.report(&saved, &dataset, &training, holdout.as_ref())
}

fn run_streamed(args: &Args, file: OutputFile) -> Result<Status> {
    let settings = args.settings.check()?;
    stream::check(&settings)?;
    let folder =
        args.output.output.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new("."));
    let seed = settings.descent.shuffle.then_some(settings.seed);
    let (path, dealing) =
        (&args.data.path, Dealing { folder, shard_bytes: stream::SHARD_BYTES, seed });
    let options = args.data.read.options(settings.threads);
    let mut shards = reading(path, options, |options| Shards::read(path, options, &dealing))?;
    console::print_notes(&shards.notes);
    let settings = args.settings.resolve(&shards.classes)?;
    let (fit, score) = watched("training", |control| stream::fit(&settings, &mut shards, control))?;
    let saved = SavedModel::new(fit, settings, shards.classes, shards.inputs);
    args.output.save(file, &saved)?;
    if args.output.json {
        out!("{}", summary::fit_json(&saved, &score))?;
    } else {
        out!("streamed {} rows with {} features", score.rows, shards.features)?;
        let counts: Vec<u64> = shards.totals.iter().map(|total| total.0).collect();
        summary::print_classes(&saved.classes, &counts)?;
        summary::print_treatments(&shards.treatments)?;
        summary::print_fit(&saved, &score)?;
    }
    Ok(summary::conclude(&saved, &score))
}

/// The rows to fit, and any that are held out.
pub fn parts<'a>(
    dataset: &'a Dataset,
    split: Option<&'a Split>,
) -> Result<(Data<'a>, Option<Data<'a>>)> {
    let data = dataset.data()?;
    let both = split.map(|split| split.apply(&data)).transpose()?;
    Ok(both.map_or((data, None), |(training, holdout)| (training, Some(holdout))))
}

impl OutputArgs {
    /// Starts the model file, so that a bad path fails before the work.
    pub fn create(&self, inputs: &[&Path]) -> Result<OutputFile> {
        console::create(&self.output, inputs)
    }

    /// The features, learnt without the rows that `--holdout` keeps out, and that split.
    pub fn encode(
        &self,
        raw: RawData,
        settings: &Settings,
        folds: Folds,
    ) -> Result<(Dataset, Option<Split>)> {
        let labels = raw.labels()?;
        let split =
            self.holdout.map(|share| Split::holdout(&labels, share, settings.seed)).transpose()?;
        let training = split.as_ref().map(|split| &split.training[..]);
        Ok((raw.encode(training, folds)?, split))
    }

    /// Calibrates the fit if that was asked for, and joins it with what the data said.
    pub fn complete(
        &self,
        mut fit: Fit,
        settings: Settings,
        dataset: &Dataset,
        training: &Data<'_>,
    ) -> Result<SavedModel> {
        if self.probabilities && !interrupted() {
            fit.model =
                watched("calibrating", |control| settings.calibrate(training, &fit, control))?;
        }
        let fingerprint = fit.multipliers.is_some().then(|| training.fingerprint());
        let saved = SavedModel::new(fit, settings, dataset.classes.clone(), dataset.inputs.clone());
        Ok(SavedModel { fingerprint, ..saved })
    }

    /// Writes the model. One that Ctrl-C cut short never takes the place of another.
    pub fn save(&self, file: OutputFile, saved: &SavedModel) -> Result<()> {
        if !(interrupted() && self.output.is_file()) {
            return Ok(file.finish(&saved.to_bytes()?)?);
        }
        let beside = self.output.with_added_extension("interrupted");
        if beside.exists() && SavedModel::load(&beside).is_err() {
            bail!("interrupted; {} is in the way of the unfinished model", beside.display());
        }
        saved.save(&beside)?;
        note!(
            "note: {} is unchanged; the unfinished model is {}",
            self.output.display(),
            beside.display()
        );
        Ok(())
    }

    /// Prints the results, and gives the exit status.
    pub fn report(
        &self,
        saved: &SavedModel,
        dataset: &Dataset,
        training: &Data<'_>,
        holdout: Option<&Data<'_>>,
    ) -> Result<Status> {
        let (model, threads) = (&saved.fit.model, saved.settings.threads);
        let score = Score::of(model, training, threads)?;
        let holdout = holdout
            .map(|data| model.evaluate(data, threads).map(|e| (e, data.rows().len())))
            .transpose()?;
        if self.json {
            let mut facts = summary::fit_json(saved, &score);
            if !dataset.treatments.is_empty() {
                let column = |(name, treatment)| json!({ "name": name, "treatment": treatment });
                facts["columns"] = dataset.treatments.iter().cloned().map(column).collect();
            }
            if let Some((evaluation, rows)) = &holdout {
                facts["holdout"] = super::evaluate::headline_json(evaluation, *rows);
            }
            if let Some(path) = &saved.tuning {
                facts["tuning"] = json!(path);
            }
            out!("{facts}")?;
        } else {
            summary::print_read(dataset)?;
            saved.tuning.iter().try_for_each(super::tune::print_path)?;
            summary::print_fit(saved, &score)?;
            if let Some((evaluation, rows)) = &holdout {
                let auc = evaluation.auc.map(|auc| format!(", AUC {auc:.4}")).unwrap_or_default();
                out!("holdout      {:.2}% on {rows} rows{auc}", 100.0 * evaluation.accuracy)?;
            }
        }
        saved.tuning.iter().for_each(super::tune::warn_of);
        if let Some((evaluation, _)) = &holdout {
            Guessing::beside(evaluation).warn(
                Metric::Accuracy,
                evaluation.accuracy,
                "on the holdout",
            );
        } else if let Some(path) = &saved.tuning {
            Guessing::on(training).warn(path.metric, path.best().validation, "over the folds");
        }
        let status = summary::conclude(saved, &score);
        name_separating_features(saved, training);
        Ok(status)
    }
}
