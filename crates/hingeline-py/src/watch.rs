//! Long work without the GIL, while the calling thread listens for Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use hingeline::{Control, Data, Optimizer, Progress, Settings};
use pyo3::prelude::*;

use crate::error::Result;
use crate::plain::Plain;

/// How long a signal may wait to be noticed.
const POLL: Duration = Duration::from_millis(50);

/// Entries times classes below which a fit ends sooner than anyone could interrupt it.
const BRIEF_WORK: usize = 5_000;

/// Whether one fit on `data` is too short to be worth a thread of its own.
pub fn is_brief(settings: &Settings, data: &Data<'_>) -> bool {
    let x = data.matrix();
    let work = (x.stored() + x.rows() + x.columns()) * data.classes();
    settings.optimizer == Optimizer::Exact && work < BRIEF_WORK
}

/// Runs `job` on its own thread, since Python handles signals only on its main one.
///
/// `on_step` is called on this thread with each step's progress. If it or a signal handler raises,
/// the job is cancelled and the exception passes on.
pub fn watched<R: Send>(
    py: Python<'_>,
    on_step: Option<&Py<PyAny>>,
    job: impl FnOnce(Control<'_>) -> R + Send,
) -> Result<R> {
    let cancel = &AtomicBool::new(false);
    py.detach(|| {
        let (sender, steps) = mpsc::channel();
        std::thread::scope(|scope| {
            let worker = std::thread::Builder::new().spawn_scoped(scope, move || {
                let send = move |progress: &Progress| _ = sender.send(*progress);
                let observer = on_step.is_some().then_some(&send as _);
                job(Control { observer, cancel: Some(cancel), ..Control::default() })
            })?;
            loop {
                let step = match steps.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Disconnected) => break,
                    step => step.ok(),
                };
                let listen = Python::attach(|py| {
                    if let Some((on_step, step)) = on_step.zip(step) {
                        on_step.call1(py, (Plain(step),))?;
                    }
                    py.check_signals()
                });
                listen.inspect_err(|_| cancel.store(true, Ordering::Relaxed))?;
            }
            Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}
