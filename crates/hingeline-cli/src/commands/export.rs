//! `hingeline export`

use std::path::PathBuf;

use anyhow::Result;
use hingeline::Link;
use hingeline_io::{Inputs, SavedModel};

use crate::Status;
use crate::console::{Destination, note};

/// Write a model in another tool's format
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hingeline export model --format onnx -o model.onnx
  hingeline export model --format json | jq .weights")]
pub struct Args {
    /// A model file, ours or LIBLINEAR's
    model: PathBuf,
    /// The format to write
    #[arg(long)]
    format: Format,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE", required_if_eq("format", "onnx"))]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Onnx,
    Liblinear,
    Json,
}

pub fn run(args: Args) -> Result<Status> {
    let saved = SavedModel::load(&args.model)?;
    let bytes = match args.format {
        Format::Onnx => saved.to_onnx(),
        Format::Liblinear => saved.to_liblinear(None).inspect(|_| note_differences(&saved)),
        Format::Json => Ok(format!("{}\n", saved.to_json()).into_bytes()),
    };
    let bytes = bytes.map_err(|error| error.in_file(&args.model))?;
    let mut destination = Destination::open(args.output.as_deref(), &[&args.model])?;
    destination.write(&bytes)?;
    destination.finish()?;
    Ok(Status::Success)
}

fn note_differences(saved: &SavedModel) {
    if saved.inputs == (Inputs::Indices { base: 0 }) {
        note!(
            "note: LIBLINEAR's indices start at 1, so add 1 to each index in the data that it reads"
        );
    }
    let model = &saved.fit.model;
    match model.link() {
        Link::None | Link::Sigmoids => {}
        Link::Softmax if model.score_count() == 1 => {}
        _ => note!("note: LIBLINEAR will predict this model's labels, but not its probabilities"),
    }
}
