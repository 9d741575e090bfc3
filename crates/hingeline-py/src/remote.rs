//! Fits on rows that are held elsewhere. Questions and answers travel as bytes.

use std::sync::OnceLock;

use hingeline::remote::{self, Answer, Question};
use hingeline::{Control, Error, Settings};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyIterator};

use crate::arrays::Rows;
use crate::error::Result;
use crate::fit::FitParts;
use crate::plain::{Plain, decode, encode};

/// `ask` takes a question and its overhead to every block of rows, and returns their answers in
/// a fixed order.
#[pyfunction]
pub fn remote_fit<'py>(
    py: Python<'py>,
    settings: Plain<Settings>,
    survey: Vec<PyBackedBytes>,
    classes: usize,
    ask: Py<PyAny>,
) -> Result<Bound<'py, PyDict>> {
    let (survey, raised) = (decoded(survey)?, OnceLock::new());
    let round = |question: &Question| {
        let answer: PyResult<Answer> = Python::attach(|py| {
            let answer = ask.call1(py, (encode(question)?, question.overhead()))?;
            decoded(answer.extract(py)?)
        });
        answer.map_err(|error| Error::Remote(raised.get_or_init(|| error).to_string()))
    };
    let fit = py.detach(|| remote::fit(&settings.0, survey, classes, &round, Control::default()));
    match raised.into_inner() {
        Some(exception) => Err(exception.into()),
        None => FitParts::of(py, fit?, None),
    }
}

/// The question that opens a fit, and its overhead.
#[pyfunction]
pub fn survey_question() -> Result<(Vec<u8>, usize)> {
    let question = Question::survey();
    Ok((encode(&question)?, question.overhead()))
}

#[pyfunction]
pub fn surveyed_classes(survey: Vec<PyBackedBytes>) -> Result<usize> {
    Ok(decoded(survey)?.classes())
}

/// The merged answers of some numbered blocks.
#[pyfunction]
pub fn answer(
    py: Python<'_>,
    question: &[u8],
    blocks: Bound<'_, PyIterator>,
    threads: usize,
) -> Result<Vec<u8>> {
    let question: Question = decode(question)?;
    let mut total = Answer::default();
    for block in blocks {
        let (number, rows): (u64, Rows<'_>) = block?.extract()?;
        total = total.merge(
            rows.with(threads, |data| Ok(py.detach(|| question.answer(data, number, threads))?))?,
        );
    }
    Ok(encode(&total)?)
}

#[pyfunction]
pub fn merge(answers: Vec<PyBackedBytes>) -> Result<Vec<u8>> {
    Ok(encode(&decoded(answers)?)?)
}

/// The merged answer.
fn decoded(answers: Vec<PyBackedBytes>) -> PyResult<Answer> {
    answers.into_iter().try_fold(Answer::default(), |total, next| Ok(total.merge(decode(&next)?)))
}
