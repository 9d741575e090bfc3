//! Rust errors as the usual Python exceptions.

use hingeline::Error;
use hingeline_io::Cause;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// A Python exception. The orphan rule forbids converting the libraries' errors to `PyErr` itself.
pub struct Exception(PyErr);

pub type Result<T> = std::result::Result<T, Exception>;

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        exception.0
    }
}

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        Self(match error {
            Error::Memory { .. } => PyMemoryError::new_err(message),
            Error::Threads(_) | Error::Remote(_) | Error::Interrupted => {
                PyRuntimeError::new_err(message)
            }
            _ => PyValueError::new_err(message),
        })
    }
}

impl From<hingeline_io::Error> for Exception {
    fn from(error: hingeline_io::Error) -> Self {
        let message = error.to_string();
        match error.cause {
            // The kind picks the subclass of `OSError`; the message names the file.
            Cause::Io(cause) => std::io::Error::new(cause.kind(), message).into(),
            Cause::Library(cause @ Error::Memory { .. }) => cause.into(),
            _ => Self(PyValueError::new_err(message)),
        }
    }
}

macro_rules! already_python {
    ($($error:ty),*) => {$(
        impl From<$error> for Exception {
            fn from(error: $error) -> Self {
                Self(error.into())
            }
        }
    )*};
}

already_python!(PyErr, std::io::Error, numpy::AsSliceError);
