//! Progress bars, which show only on a terminal and only for long work, and Ctrl-C.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once};
use std::time::Duration;

use hingeline::{Control, Progress};
use hingeline_io::ReadOptions;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::console::significant;

const QUIET_PERIOD: Duration = Duration::from_millis(200);
const EXIT_ON_INTERRUPT: i32 = 130;

static FITTING: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Runs a fit with a progress bar. The first Ctrl-C ends the fit early; a second, the program.
pub fn watched<T>(label: &str, job: impl FnOnce(Control<'_>) -> T) -> T {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        // Without the handler, Ctrl-C still ends the program, and no file is harmed.
        let _ = ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Relaxed) || !FITTING.load(Relaxed) {
                std::process::exit(EXIT_ON_INTERRUPT);
            }
        });
    });
    let bar = bar(label, Some(100), "{prefix} {bar:30} {elapsed} {msg}");
    let observer = |progress: &Progress| {
        if bar.elapsed() > QUIET_PERIOD {
            let (objective, gap) =
                (significant(progress.objective, 7), significant(progress.gap, 2));
            bar.set_message(format!("step {}, objective {objective}, gap {gap}", progress.step));
            // The gap falls about evenly on a log scale, to the default tolerance of 1e-4.
            bar.set_position((-25.0 * progress.gap.log10()).clamp(0.0, 99.0) as u64);
        }
    };
    let was_fitting = FITTING.swap(true, Relaxed);
    let control =
        Control { observer: Some(&observer), cancel: Some(&INTERRUPTED), warm_start: None };
    let result = job(control);
    FITTING.store(was_fitting, Relaxed);
    result
}

/// A bar that moves on by one each time that it is called with the total.
pub fn counter(label: &str) -> impl Fn(usize) + Sync + use<> {
    let (bar, done) =
        (bar(label, None, "{prefix} {bar:30} {pos} of {len} fits"), AtomicU64::new(0));
    move |total| {
        let done = done.fetch_add(1, Relaxed) + 1;
        if done == total as u64 {
            bar.finish_and_clear();
        } else if bar.elapsed() > QUIET_PERIOD {
            bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done);
            });
        }
    }
}

/// Whether Ctrl-C ended a fit.
pub fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

/// Runs `job` with options that show how much of `path` has been read.
pub fn reading<T>(path: &Path, options: ReadOptions, job: impl FnOnce(&ReadOptions) -> T) -> T {
    let bar = match path.metadata().ok().filter(std::fs::Metadata::is_file) {
        Some(file) => {
            bar("reading", Some(file.len()), "{prefix} {bar:30} {bytes} of {total_bytes}")
        }
        None => bar("reading", None, "{prefix} {bytes}"),
    };
    let progress = move |bytes| {
        if bar.elapsed() > QUIET_PERIOD {
            bar.set_position(bytes);
        }
    };
    job(&ReadOptions { progress: Some(Arc::new(progress)), ..options })
}

fn bar(label: &str, length: Option<u64>, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_prefix(label.to_owned()).with_finish(ProgressFinish::AndClear)
}
