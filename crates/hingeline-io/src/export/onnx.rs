//! ONNX, in f64 and plain operators, so that a runtime gives our predictions.

use foldhash::HashSet;
use hingeline::Link;
use prost::Message;

use super::proto::{Attribute, Element, Graph, Model, Node, OperatorSet, Tensor, ValueInfo};
use crate::encoder::{Encoded, Kind};
use crate::error::invalid;
use crate::{Classes, Inputs, Result, SavedModel};

pub(super) const ML_DOMAIN: &str = "ai.onnx.ml";

impl SavedModel {
    /// An ONNX model whose outputs are the labels, then the probabilities or else the scores.
    ///
    /// Its input is a matrix named `features` or, for a table that is not all plain numbers, a
    /// vector for each column. An image is its values from 0 to 255.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let model = &*self.model_of_raw_numbers()?;
        let (features, k) = (model.features(), model.score_count());
        let mut graph = Builder { graph: Graph::default(), scores: k };
        let mut scores = graph.doubles(&[k], model.bias());
        let mut taken = Vec::new();
        match &self.inputs {
            Inputs::Table(encoding) if !encoding.is_plain() => {
                let mut weights = model.weights();
                for encoded in &encoding.columns {
                    let own;
                    (own, weights) = weights.split_at(encoded.features() * k);
                    let part = graph.column(encoding, encoded, own)?;
                    scores = graph.op("Add", &[&scores, &part]);
                }
                taken = encoding.column_names();
            }
            inputs => {
                let mut x = graph.input("features", Element::Double, Some(features));
                if let Inputs::Table(encoding) = inputs {
                    let medians: Vec<f64> = encoding.columns.iter().map(median).collect();
                    x = graph.filled(&x, &medians).0;
                }
                let weights = graph.doubles(&[features, k], model.weights());
                scores = graph.op("Gemm", &[&x, &weights, &scores]);
            }
        }
        // A column may well be called "label".
        let free = |name: &str| {
            std::iter::successors(Some(name.to_owned()), |name| Some(format!("{name}_")))
                .find(|name| !taken.contains(name))
                .unwrap_or_default()
        };
        let (label, element) = graph.label(&scores, &self.classes);
        graph.output(&free("label"), &label, element, None);
        match graph.probabilities(&scores, model.link()) {
            Some(shares) => graph.output(
                &free("probabilities"),
                &shares,
                Element::Double,
                Some(model.classes()),
            ),
            None => graph.output(&free("scores"), &scores, Element::Double, Some(k)),
        }
        graph.finish()
    }
}

pub(super) fn median(encoded: &Encoded) -> f64 {
    match encoded.kind {
        Kind::Number { median } => median.unwrap_or(f64::NAN),
        Kind::Boolean { median } => median,
        _ => 0.0,
    }
}

/// Adds nodes to a graph. Each method returns the name of the value that it made.
pub(super) struct Builder {
    graph: Graph,
    pub scores: usize,
}

impl Builder {
    /// `input` with `medians` in place of NaN, and where that was.
    pub fn filled(&mut self, input: &str, medians: &[f64]) -> (String, String) {
        let (is_missing, medians) =
            (self.op("IsNaN", &[input]), self.doubles(&[medians.len()], medians));
        (self.op("Where", &[&is_missing, &medians, input]), is_missing)
    }

    /// One column for each class: a single score s becomes (0, s).
    fn per_class(&mut self, scores: &str) -> String {
        if self.scores > 1 {
            return scores.to_owned();
        }
        let spread = self.doubles(&[2], &[0.0, 1.0]);
        self.op("Mul", &[scores, &spread])
    }

    fn label(&mut self, scores: &str, classes: &Classes) -> (String, Element) {
        let scores = self.per_class(scores);
        let along_rows = vec![Attribute::int("axis", 1), Attribute::int("keepdims", 0)];
        let class = self.node("", "ArgMax", &[&scores], along_rows);
        let shape = [classes.count()];
        let (labels, element) = match classes {
            Classes::Integers(labels) => (self.integers(&shape, labels), Element::Int64),
            Classes::Floats(labels) => (self.doubles(&shape, labels), Element::Double),
            Classes::Booleans(labels) => {
                let raw_data = Some(labels.iter().map(|&label| label.into()).collect());
                (
                    self.constant(&shape, Element::Bool, Tensor { raw_data, ..Tensor::default() }),
                    Element::Bool,
                )
            }
            Classes::Text(labels) => {
                let tensor = Tensor { string_data: labels.clone(), ..Tensor::default() };
                (self.constant(&shape, Element::Text, tensor), Element::Text)
            }
        };
        (self.op("Gather", &[&labels, &class]), element)
    }

    fn probabilities(&mut self, scores: &str, link: &Link) -> Option<String> {
        let logits = match link {
            Link::Sigmoids if self.scores > 1 => {
                // ln σ(s) = min(s, 0) − ln(1 + exp(−|s|)), which neither overflows nor vanishes.
                let (zero, one) = (self.doubles(&[], &[0.0]), self.doubles(&[], &[1.0]));
                let tail = ["Abs", "Neg", "Exp"]
                    .iter()
                    .fold(scores.to_owned(), |x, op| self.op(op, &[&x]));
                let tail = self.op("Add", &[&tail, &one]);
                let (lead, tail) = (self.op("Min", &[scores, &zero]), self.op("Log", &[&tail]));
                self.op("Sub", &[&lead, &tail])
            }
            Link::Softmax | Link::Sigmoids => scores.to_owned(),
            Link::Calibrated { scale, offsets } => {
                let (scale, offsets) =
                    (self.doubles(&[], &[*scale]), self.doubles(&[offsets.len()], offsets));
                let scaled = self.op("Mul", &[scores, &scale]);
                self.op("Add", &[&scaled, &offsets])
            }
            _ => return None,
        };
        let logits = self.per_class(&logits);
        Some(self.op("Softmax", &[&logits]))
    }

    pub fn input(&mut self, name: &str, element: Element, width: Option<usize>) -> String {
        self.graph.input.push(ValueInfo::rows(name, element, width));
        name.to_owned()
    }

    fn output(&mut self, name: &str, value: &str, element: Element, width: Option<usize>) {
        let (input, output) = (vec![value.to_owned()], vec![name.to_owned()]);
        self.graph.node.push(Node { input, output, op_type: "Identity".into(), ..Node::default() });
        self.graph.output.push(ValueInfo::rows(name, element, width));
    }

    pub fn op(&mut self, op: &str, inputs: &[&str]) -> String {
        self.node("", op, inputs, Vec::new())
    }

    pub fn node(
        &mut self,
        domain: &str,
        op: &str,
        inputs: &[&str],
        attribute: Vec<Attribute>,
    ) -> String {
        let name = format!("hingeline/{op}{}", self.graph.node.len());
        let (input, output) =
            (inputs.iter().map(|&input| input.into()).collect(), vec![name.clone()]);
        self.graph.node.push(Node {
            input,
            output,
            op_type: op.into(),
            attribute,
            domain: domain.into(),
        });
        name
    }

    pub fn doubles(&mut self, shape: &[usize], values: &[f64]) -> String {
        let raw_data = Some(bytemuck::cast_slice(values).to_vec());
        self.constant(shape, Element::Double, Tensor { raw_data, ..Tensor::default() })
    }

    pub fn integers(&mut self, shape: &[usize], values: &[i64]) -> String {
        let raw_data = Some(bytemuck::cast_slice(values).to_vec());
        self.constant(shape, Element::Int64, Tensor { raw_data, ..Tensor::default() })
    }

    fn constant(&mut self, shape: &[usize], element: Element, content: Tensor) -> String {
        let name = format!("hingeline/constant{}", self.graph.initializer.len());
        let (dims, data_type) = (shape.iter().map(|&size| size as i64).collect(), element as i32);
        self.graph.initializer.push(Tensor { name: name.clone(), dims, data_type, ..content });
        name
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        // A runtime warns of a constant that nothing reads.
        let read: HashSet<&String> = self.graph.node.iter().flat_map(|node| &node.input).collect();
        self.graph.initializer.retain(|constant| read.contains(&constant.name));
        let set = |domain: &str, version| OperatorSet { domain: domain.into(), version };
        let uses_ml = self.graph.node.iter().any(|node| node.domain == ML_DOMAIN);
        let model = Model {
            ir_version: 8,
            producer_name: "hingeline".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            opset_import: [set("", 15)]
                .into_iter()
                .chain(uses_ml.then(|| set(ML_DOMAIN, 2)))
                .collect(),
            graph: Some(Graph { name: "classifier".into(), ..self.graph }),
        };
        if model.encoded_len() > i32::MAX as usize {
            return Err(invalid!("the model is larger than the 2 GB that an ONNX file can hold"));
        }
        Ok(model.encode_to_vec())
    }
}
