//! `hingeline report`

use std::path::PathBuf;

use anyhow::Result;
use hingeline_io::{Inputs, SavedModel};

use crate::Status;
use crate::console::Destination;
use crate::input::DataArgs;
use crate::report::{Options, render};
use crate::settings::ThreadArgs;

/// Draw a model on labelled data, as one HTML file that works offline
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hingeline report model penguins.csv -o report.html
  hingeline report model photos/test -o report.html
  hingeline report model x.npy --labels y.npy --image-shape 32x32x3 -o report.html")]
pub struct Args {
    /// A model file, ours or LIBLINEAR's
    model: PathBuf,
    /// The HTML file to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The page's heading [default: the data file's name]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    data: DataArgs,
}

pub fn run(mut args: Args) -> Result<Status> {
    let inputs = [args.data.paths(), vec![&args.model]].concat();
    let mut destination = Destination::open(Some(&args.output), &inputs)?;
    let (saved, threads) = (SavedModel::load(&args.model)?, args.threads.threads);
    let is_of_images = matches!(saved.inputs, Inputs::Images(_));
    let image_shape = args.data.read.image_shape.take_if(|_| !is_of_images);
    let dataset = args.data.for_model(&saved, threads)?;
    let file_name = args.data.path.file_name().filter(|&name| name != "-");
    let title = args.title.or(file_name.map(|name| name.to_string_lossy().into_owned()));
    let (data, options) = (dataset.data()?, Options { title, image_shape });
    let page = hingeline::with_threads(threads, || render(&saved, &data, &options))??;
    destination.write(page.as_bytes())?;
    destination.finish()?;
    Ok(Status::Success)
}
