//! ONNX, in f64 and plain operators, so that a runtime gives our predictions.

use hingeline::Link;
use prost::Message;

use super::proto::{Attribute, Element, Graph, Model, Node, OperatorSet, Tensor, ValueInfo};
use crate::error::invalid;
use crate::frame::MISSING;
use crate::table::{Encoded, Encoding, Kind};
use crate::{Classes, Inputs, Result, SavedModel};

const ML_DOMAIN: &str = "ai.onnx.ml";

impl SavedModel {
    /// An ONNX model whose outputs are the labels, then the probabilities or else the scores.
    ///
    /// Its input is a matrix named `features` or, for a table that is not all plain numbers, a
    /// vector for each column.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let model = &self.fit.model;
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
                    let part = graph.column(encoding, encoded, own);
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

fn median(encoded: &Encoded) -> f64 {
    match encoded.kind {
        Kind::Number { median } => median.unwrap_or(f64::NAN),
        Kind::Boolean { median } | Kind::Date { median, .. } => median,
        Kind::Category { .. } => 0.0,
    }
}

/// Adds nodes to a graph. Each method returns the name of the value that it made.
struct Builder {
    graph: Graph,
    scores: usize,
}

impl Builder {
    /// One column's share of the scores, given the weights of its features.
    fn column(&mut self, encoding: &Encoding, encoded: &Encoded, weights: &[f64]) -> String {
        let (name, k) = (encoding.name(encoded), self.scores);
        if let Kind::Category { values } = &encoded.kind {
            let input = self.input(name, Element::Text, None);
            let missing = MISSING.map(|spelling| (spelling.to_owned(), values.len() as i64));
            let (keys, places) = values.iter().cloned().zip(0..).chain(missing).unzip();
            let attributes = vec![
                Attribute::strings("keys_strings", keys),
                Attribute::ints("values_int64s", places),
                Attribute::int("default_int64", encoded.features() as i64),
            ];
            let place = self.node(ML_DOMAIN, "LabelEncoder", &[&input], attributes);
            return self.look_up(weights, &place);
        }
        let input = self.input(name, Element::Double, None);
        let origin = if let Kind::Date { origin, .. } = encoded.kind { origin } else { 0.0 };
        let (filled, is_missing) = self.filled(&input, &[origin + median(encoded)]);
        let (origin, axis) = (self.doubles(&[], &[origin]), self.integers(&[1], &[1]));
        let value = self.op("Sub", &[&filled, &origin]);
        let value = self.op("Unsqueeze", &[&value, &axis]);
        let slope = self.doubles(&[k], &weights[..k]);
        let mut sum = self.op("Mul", &[&value, &slope]);

        let mut places = Vec::new();
        let nowhere = self.integers(&[], &[encoded.features() as i64]);
        if let Kind::Date { .. } = encoded.kind {
            for place in self.calendar(&filled) {
                places.push(self.op("Where", &[&is_missing, &nowhere, &place]));
            }
        }
        if encoded.indicator {
            let last = self.integers(&[], &[encoded.features() as i64 - 1]);
            places.push(self.op("Where", &[&is_missing, &last, &nowhere]));
        }
        for place in places {
            let part = self.look_up(weights, &place);
            sum = self.op("Add", &[&sum, &part]);
        }
        sum
    }

    /// The places, among a date's features, of the month and weekday of `days` since 1970.
    ///
    /// The month is by Neri and Schneider's arithmetic, on years that start in March.
    fn calendar(&mut self, days: &str) -> [String; 2] {
        const DAYS_FROM_YEAR_0_TO_1970: f64 = 719_468.0;
        let shift = self.doubles(&[], &[DAYS_FROM_YEAR_0_TO_1970]);
        let days = self.op("Add", &[days, &shift]);
        let day =
            self.node("", "Cast", &[&days], vec![Attribute::int("to", Element::Int64 as i64)]);
        let day_of_century = [("Mul", 4), ("Add", 3), ("Mod", 146_097), ("Div", 4)];
        let day_of_year = [("Mul", 4), ("Add", 3), ("Mod", 1461), ("Div", 4)];
        let month = [("Mul", 5), ("Add", 308), ("Div", 153), ("Mod", 12), ("Add", 1)];
        // The first of March of the year 0 was a Wednesday.
        let weekday = [("Add", 2), ("Mod", 7), ("Add", 13)];
        [[&day_of_century[..], &day_of_year, &month].concat(), weekday.to_vec()].map(|steps| {
            steps.into_iter().fold(day.clone(), |value, (op, operand)| {
                let operand = self.integers(&[], &[operand]);
                self.op(op, &[&value, &operand])
            })
        })
    }

    /// The row of `weights` at each of `places`; one past the last gives zeros.
    fn look_up(&mut self, weights: &[f64], places: &str) -> String {
        let table = [weights, &vec![0.0; self.scores]].concat();
        let table = self.doubles(&[table.len() / self.scores, self.scores], &table);
        self.op("Gather", &[&table, places])
    }

    /// `input` with `medians` in place of NaN, and where that was.
    fn filled(&mut self, input: &str, medians: &[f64]) -> (String, String) {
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
            Link::None => return None,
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
        };
        let logits = self.per_class(&logits);
        Some(self.op("Softmax", &[&logits]))
    }

    fn input(&mut self, name: &str, element: Element, width: Option<usize>) -> String {
        self.graph.input.push(ValueInfo::rows(name, element, width));
        name.to_owned()
    }

    fn output(&mut self, name: &str, value: &str, element: Element, width: Option<usize>) {
        let (input, output) = (vec![value.to_owned()], vec![name.to_owned()]);
        self.graph.node.push(Node { input, output, op_type: "Identity".into(), ..Node::default() });
        self.graph.output.push(ValueInfo::rows(name, element, width));
    }

    fn op(&mut self, op: &str, inputs: &[&str]) -> String {
        self.node("", op, inputs, Vec::new())
    }

    fn node(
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

    fn doubles(&mut self, shape: &[usize], values: &[f64]) -> String {
        let raw_data = Some(bytemuck::cast_slice(values).to_vec());
        self.constant(shape, Element::Double, Tensor { raw_data, ..Tensor::default() })
    }

    fn integers(&mut self, shape: &[usize], values: &[i64]) -> String {
        let raw_data = Some(bytemuck::cast_slice(values).to_vec());
        self.constant(shape, Element::Int64, Tensor { raw_data, ..Tensor::default() })
    }

    fn constant(&mut self, shape: &[usize], element: Element, content: Tensor) -> String {
        let name = format!("hingeline/constant{}", self.graph.initializer.len());
        let (dims, data_type) = (shape.iter().map(|&size| size as i64).collect(), element as i32);
        self.graph.initializer.push(Tensor { name: name.clone(), dims, data_type, ..content });
        name
    }

    fn finish(self) -> Result<Vec<u8>> {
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
