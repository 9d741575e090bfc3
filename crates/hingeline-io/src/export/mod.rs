//! Models in other tools' formats.

mod liblinear;
mod onnx;
mod onnx_columns;
mod proto;

pub use liblinear::LiblinearSolver;
pub(crate) use liblinear::is_liblinear;

use crate::SavedModel;

impl SavedModel {
    /// The classes, a list of weights for each score, the biases, and what is needed to use them.
    pub fn to_json(&self) -> serde_json::Value {
        let model = &self.fit.model;
        let scores = model.score_count();
        let of_score = |score| model.weights().iter().skip(score).step_by(scores).collect();
        serde_json::json!({
            "classes": self.classes.to_json(),
            "features": self.feature_names(),
            "weights": (0..scores).map(of_score).collect::<Vec<Vec<_>>>(),
            "bias": model.bias(),
            "link": model.link(),
            "inputs": self.inputs,
            "settings": (!self.imported).then_some(&self.settings),
            "certificate": self.certificate(),
        })
    }
}
