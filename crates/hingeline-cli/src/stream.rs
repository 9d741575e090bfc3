//! SGD on a file of any length, one shard in memory at a time.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, ensure};
use hingeline::{
    Certificate, ClassWeight, Control, Descent, Fit, Length, Model, Optimizer, Progress, Schedule,
    Settings, Stop, Trainer,
};
use hingeline_io::Shards;

use crate::summary::Score;

pub const SHARD_BYTES: usize = 1 << 26;
const BATCH_SIZE: usize = 16;
const EPOCHS: usize = 10;
const FEWEST_STEPS: usize = 1000;

/// Refuses what needs all the rows at once, before any are read.
pub fn check(settings: &Settings) -> Result<()> {
    let descent = &settings.descent;
    ensure!(settings.optimizer == Optimizer::Sgd, "--stream needs --optimizer sgd");
    ensure!(!settings.standardize, "--stream cannot be used with --standardize");
    let watches_epochs =
        descent.early_stopping.is_some() || descent.schedule == Some(Schedule::Adaptive);
    ensure!(
        !watches_epochs,
        "--stream cannot be used with --early-stopping or --schedule adaptive"
    );
    Ok(())
}

/// The fit, and its score on the training rows.
pub fn fit(settings: &Settings, shards: &mut Shards, control: Control<'_>) -> Result<(Fit, Score)> {
    let began = Instant::now();
    let sizes = shards.sizes();
    let batch_size = settings.descent.batch_size.unwrap_or(BATCH_SIZE);
    let steps_in_epoch: usize = sizes.iter().map(|rows| rows.div_ceil(batch_size)).sum();
    let steps = match settings.descent.length {
        Some(Length::Steps(steps)) => steps,
        Some(Length::Epochs(epochs)) => steps_in_epoch.saturating_mul(epochs),
        _ => FEWEST_STEPS.max(steps_in_epoch * EPOCHS),
    };
    let class_weights = class_weights(settings, shards);
    let total_weight =
        class_weights.iter().zip(&shards.totals).map(|(weight, total)| weight * total.1).sum();
    let descent = Descent {
        batch_size: Some(batch_size),
        length: Some(Length::Steps(steps)),
        ..settings.descent.clone()
    };
    let settings = settings
        .to_builder()
        .class_weight(ClassWeight::Given(class_weights))
        .descent(descent)
        .build()?;
    let mut trainer =
        Trainer::new(&settings, shards.features, shards.classes.count(), Some(total_weight))?;

    let c = settings.c_for(total_weight);
    let (mut order, mut random) =
        ((0..sizes.len()).collect::<Vec<_>>(), fastrand::Rng::with_seed(settings.seed));
    let (mut taken, mut stop) = (0, Stop::StepLimit);
    for turn in 0.. {
        if turn % order.len() == 0 && settings.descent.shuffle {
            random.shuffle(&mut order);
        }
        let shard = shards.load(order[turn % order.len()])?;
        let mut rows: Vec<u32> = (0..shard.labels.len() as u32).collect();
        let wanted = (steps - taken).saturating_mul(batch_size);
        if wanted < rows.len() && settings.descent.shuffle {
            random.shuffle(&mut rows);
        }
        rows.truncate(wanted);
        rows.sort_unstable();
        let mean_loss = trainer.learn(&shard.data()?.with_subset(&rows)?)?;
        taken += rows.len().div_ceil(batch_size);

        let objective = mean_loss * total_weight * if c.is_finite() { c } else { 1.0 };
        let progress =
            Progress { step: taken, seconds: began.elapsed().as_secs_f64(), objective, gap: 1.0 };
        control.observer.inspect(|observer| observer(&progress));
        if control.cancel.is_some_and(|flag| flag.load(Relaxed)) {
            stop = Stop::Cancelled;
        } else if settings.time_limit.is_some_and(|limit| began.elapsed() >= limit) {
            stop = Stop::TimeLimit;
        }
        if taken >= steps || stop != Stop::StepLimit {
            break;
        }
    }
    let model = trainer.model()?;
    let (proof, score) = certify(&settings, c, &model, shards)?;
    let (solver, seconds) = ("streamed SGD".to_owned(), began.elapsed().as_secs_f64());
    let certificate = proof.after_run(solver, stop, taken.div_ceil(steps_in_epoch), seconds);
    Ok((Fit { model, certificate, history: Vec::new(), multipliers: None }, score))
}

fn class_weights(settings: &Settings, shards: &Shards) -> Vec<f64> {
    let totals = || shards.totals.iter().map(|total| total.1);
    match &settings.class_weight {
        ClassWeight::Given(weights) => weights.clone(),
        ClassWeight::Balanced => {
            let each = totals().sum::<f64>() / totals().filter(|&total| total > 0.0).count() as f64;
            totals().map(|total| if total > 0.0 { each / total } else { 0.0 }).collect()
        }
        _ => totals().map(|_| 1.0).collect(),
    }
}

/// The model's certificate and score on all the shards.
fn certify(
    settings: &Settings,
    c: f64,
    model: &Model,
    shards: &mut Shards,
) -> Result<(Certificate, Score)> {
    let sizes = shards.sizes();
    let rows: usize = sizes.iter().sum();
    let (mut parts, mut score) = (Vec::new(), Score::default());
    for (index, &size) in sizes.iter().enumerate() {
        let (shard, share) = (shards.load(index)?, size as f64 / rows as f64);
        let data = shard.data()?;
        score.add(model, &data, settings.threads)?;
        let own =
            if c.is_finite() { &settings.to_builder().c(c / share).build()? } else { settings };
        let mut holder =
            Trainer::new(own, shards.features, shards.classes.count(), Some(size as f64))?;
        holder.start_from(model)?;
        parts.push((share, holder.fit(&data)?.certificate));
    }
    Ok((Certificate::of_parts(&parts, c), score))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use hingeline_io::{Dataset, Dealing, ReadOptions};

    use super::*;

    #[test]
    fn many_shards_of_a_sorted_file_come_near_the_optimum_with_a_true_bound() {
        let folder = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(0);
        let mut row = |class: u32| (f64::from(class) + 2.0 * random.f64(), random.f64(), class);
        let rows: Vec<_> = (0..3000).map(|at| row(u32::from(at >= 2000))).collect();
        let libsvm: String = rows.iter().map(|(a, b, y)| format!("{y} 1:{a} 2:{b}\n")).collect();
        let table: String = rows.iter().map(|(a, b, y)| format!("{a},{b},{y}\n")).collect();
        let builder = Settings::builder().c(0.1).class_weight(ClassWeight::Balanced);
        for text in [libsvm, table] {
            let path = folder.path().join("data");
            std::fs::write(&path, text).unwrap();
            let dataset = Dataset::read(Path::new(&path), &ReadOptions::default()).unwrap();
            let (data, exact) = (dataset.data().unwrap(), builder.clone().build().unwrap());
            let optimum = exact.fit(&data).unwrap().certificate.objective;

            let dealing = Dealing { folder: folder.path(), shard_bytes: 20_000, seed: Some(0) };
            let mut shards = Shards::read(&path, &ReadOptions::default(), &dealing).unwrap();
            assert!(shards.sizes().len() > 4);
            let sgd = builder.clone().optimizer(Optimizer::Sgd).build().unwrap();
            let (streamed, score) = fit(&sgd, &mut shards, Control::default()).unwrap();
            let Certificate { objective, lower_bound, .. } = streamed.certificate;
            assert_eq!(score.rows, 3000);
            assert!(lower_bound > Some(0.5 * optimum) && lower_bound <= Some(optimum));
            assert!(objective < 1.01 * optimum, "{objective} is far from {optimum}");
            let in_memory = exact.certify(&data, &streamed.model).unwrap().objective;
            assert!((objective - in_memory).abs() < 1e-9 * objective);
        }
    }
}
