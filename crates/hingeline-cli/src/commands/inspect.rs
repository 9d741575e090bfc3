//! `hingeline inspect`

use std::path::PathBuf;

use anyhow::{Context, Result};
use hingeline::{Boundary, Data, Geometry, Influence, Place};
use hingeline_io::SavedModel;
use serde_json::{Value, json};

use crate::Status;
use crate::console::{note, out, print_table, printable};
use crate::describe::{figure, score_name, sides};
use crate::input::ReadArgs;
use crate::settings::ThreadArgs;
use crate::summary;

/// All the pairs of 26 classes.
const MOST_BOUNDARIES: usize = 325;
const PLACES: [Place; 4] = [Place::Outside, Place::On, Place::Inside, Place::Misclassified];

/// Show a model's weights by name, its margin and its support vectors
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hingeline inspect model
  hingeline inspect model penguins.csv --top 5
  hingeline inspect model penguins.csv --between Adelie Gentoo --rows")]
pub struct Args {
    /// A model file, ours or LIBLINEAR's
    model: PathBuf,
    /// Labelled rows, for the columns' spreads and each row's place
    data: Option<PathBuf>,
    /// How many weights and support vectors to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// List every row's distance, projection, slack, multiplier and place
    #[arg(long, requires = "data")]
    rows: bool,
    /// Show only the boundary between two classes, or between one and the rest
    #[arg(long, value_name = "CLASS", num_args = 1..=2, allow_negative_numbers = true, action = clap::ArgAction::Set)]
    between: Vec<String>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    read: ReadArgs,
}

/// A boundary with its rows counted. The rows themselves are kept only if they will be listed.
struct Counted {
    geometry: Geometry,
    places: [usize; PLACES.len()],
    support_vectors: usize,
}

struct Inspection<'a> {
    args: &'a Args,
    saved: &'a SavedModel,
    data: Option<Data<'a>>,
    classes: Vec<String>,
    features: Vec<String>,
}

pub fn run(args: Args) -> Result<Status> {
    let (saved, threads) = (SavedModel::load(&args.model)?, args.threads.threads);
    let dataset =
        args.data.as_ref().map(|path| args.read.for_model(path, &saved, threads)).transpose()?;
    let data = dataset.as_ref().map(|dataset| dataset.data()).transpose()?;
    if saved.fit.multipliers.is_some()
        && data.is_some_and(|data| saved.multipliers_for(&data).is_none())
    {
        note!("note: these are not the training rows, so they have no multipliers");
    }
    let (classes, features) = (saved.classes.names(), saved.feature_names());
    let inspection = Inspection { args: &args, saved: &saved, data, classes, features };
    hingeline::with_threads(threads, || -> Result<()> {
        let geometries = inspection.geometries()?;
        let influences = saved.fit.model.influences(data.as_ref(), args.top)?;
        if args.json {
            return Ok(out!("{}", inspection.to_json(&influences, &geometries))?);
        }
        inspection.print_model()?;
        inspection.print_weights(&influences)?;
        inspection.print_boundaries(&geometries)?;
        match &geometries[..] {
            [only] => inspection.print_rows(&only.geometry),
            all if args.rows => all.iter().try_for_each(|one| inspection.print_rows(&one.geometry)),
            _ => Ok(()),
        }
    })??;
    Ok(Status::Success)
}

impl Inspection<'_> {
    fn boundaries(&self) -> Result<Vec<Boundary>> {
        let class = |label: &String| {
            let known = || {
                format!(
                    "--between names {label:?}, but the classes are {}",
                    printable(&self.classes.join(", "))
                )
            };
            self.saved.classes.find(label).map(|class| class as u32).with_context(known)
        };
        let mut named = self.args.between.iter().map(class).collect::<Result<Vec<_>>>()?;
        named.sort_unstable();
        let mut all = self.saved.fit.model.boundaries(&self.saved.settings);
        let chosen: Vec<Boundary> = match named[..] {
            [negative, positive] => {
                return Ok(vec![Boundary { positive, negative: Some(negative) }]);
            }
            [class] => {
                let involves = |boundary: &Boundary| {
                    boundary.positive == class || boundary.negative == Some(class)
                };
                return Ok(all.filter(involves).collect());
            }
            _ => all.by_ref().take(MOST_BOUNDARIES).collect(),
        };
        if all.next().is_some() {
            note!(
                "note: these are the first {MOST_BOUNDARIES} boundaries; choose others with --between"
            );
        }
        Ok(chosen)
    }

    fn geometries(&self) -> Result<Vec<Counted>> {
        let boundaries = self.boundaries()?;
        let lists_rows = self.args.rows || boundaries.len() == 1;
        let multipliers = self.data.and_then(|data| self.saved.multipliers_for(&data));
        let geometry = |boundary| {
            let geometry = self.saved.fit.model.geometry(
                &self.saved.settings,
                boundary,
                self.data.as_ref(),
                multipliers,
            )?;
            let places = PLACES.map(|place| geometry.count(place));
            let support_vectors = geometry.support_vectors().count();
            // The normals of all the pairs would outweigh the model.
            let rows = if lists_rows { geometry.rows } else { Vec::new() };
            let geometry = Geometry { normal: Vec::new(), rows, ..geometry };
            Ok(Counted { geometry, places, support_vectors })
        };
        boundaries.into_iter().map(geometry).collect()
    }

    fn print_model(&self) -> Result<()> {
        let model = &self.saved.fit.model;
        let nonzero = model.weights().iter().filter(|&&weight| weight != 0.0).count();
        out!("model            {}", summary::describe(self.saved))?;
        out!(
            "size             {} features, {} classes, {nonzero} weights that are not zero",
            model.features(),
            model.classes()
        )?;
        if let Some(certificate) = self.saved.certificate() {
            let gap = certificate.gap().map(|gap| format!(", gap {gap:.1e}")).unwrap_or_default();
            out!("objective        {}{gap}", figure(certificate.objective))?;
        }
        if let Some(multipliers) = &self.saved.fit.multipliers {
            out!("support vectors  {}", multipliers.rows.len())?;
        }
        Ok(())
    }

    fn print_weights(&self, influences: &[Influence]) -> Result<()> {
        let mut table = vec![["feature", "class", "weight"].map(String::from).to_vec()];
        if self.data.is_some() {
            out!("\nweights by influence, which is |weight| × the column's spread:")?;
            table[0].extend(["spread", "influence"].map(String::from));
        } else {
            out!(
                "\nweights by size; give DATA to rank them by influence, which allows for units:"
            )?;
        }
        for entry in influences {
            let class = score_name(&self.classes, &self.saved.fit.model, entry.score);
            let mut line =
                vec![self.features[entry.feature].clone(), class.to_owned(), figure(entry.weight)];
            line.extend(
                entry.spread.into_iter().flat_map(|spread| [spread, entry.influence].map(figure)),
            );
            table.push(line);
        }
        Ok(print_table(&table, 2)?)
    }

    fn print_boundaries(&self, geometries: &[Counted]) -> Result<()> {
        let mut table = vec![["boundary", "margin width", "‖w‖", "b"].map(String::from).to_vec()];
        let has_multipliers = geometries.iter().any(|one| one.support_vectors > 0);
        table[0].extend(self.data.iter().flat_map(|_| PLACES.map(|place| place.to_string())));
        table[0].extend(has_multipliers.then(|| "support vectors".to_owned()));
        for Counted { geometry, places, support_vectors } in geometries {
            let (positive, negative) = sides(&self.classes, geometry.boundary);
            let width = geometry.width.map_or("none".to_owned(), figure);
            let mut line = vec![
                format!("{positive} | {negative}"),
                width,
                figure(geometry.norm),
                figure(geometry.bias),
            ];
            line.extend(self.data.iter().flat_map(|_| places.map(|count| count.to_string())));
            line.extend(has_multipliers.then(|| support_vectors.to_string()));
            table.push(line);
        }
        out!()?;
        print_table(&table, 1)?;
        if self.data.is_some() {
            out!("A row is on the margin if y·f is within {}% of Δ.", 100.0 * Geometry::TOLERANCE)?;
        }
        Ok(())
    }

    /// Every row if asked, and otherwise the first support vectors.
    fn print_rows(&self, geometry: &Geometry) -> Result<()> {
        let Some(data) = self.data else { return Ok(()) };
        let (rows, title): (Vec<_>, _) = match geometry.support_vectors().count() {
            _ if self.args.rows => (geometry.rows.iter().collect(), "rows"),
            0 => return Ok(()),
            count if count <= self.args.top => {
                (geometry.support_vectors().collect(), "support vectors")
            }
            _ => {
                (geometry.support_vectors().take(self.args.top).collect(), "first support vectors")
            }
        };
        let heads = ["row", "class", "place", "distance", "projection", "slack", "α"];
        let mut table = vec![heads.map(String::from).to_vec()];
        table.extend(rows.into_iter().map(|row| {
            let class = self.classes[data.labels()[row.row] as usize].clone();
            let numbers = [row.distance, row.projection, row.slack].map(figure);
            let multiplier = row.multiplier.map_or("-".to_owned(), figure);
            [row.row.to_string(), class, row.place.to_string()]
                .into_iter()
                .chain(numbers)
                .chain([multiplier])
                .collect()
        }));
        let (positive, negative) = sides(&self.classes, geometry.boundary);
        out!("\n{title} of {} | {}, counted from 0:", printable(positive), printable(negative))?;
        Ok(print_table(&table, 3)?)
    }

    fn to_json(&self, influences: &[Influence], geometries: &[Counted]) -> Value {
        let (model, labels) = (&self.saved.fit.model, self.saved.classes.to_json());
        let weight = |entry: &Influence| {
            let class = &labels[if model.score_count() == 1 { 1 } else { entry.score }];
            let Influence { weight, spread, influence, .. } = entry;
            json!({ "feature": self.features[entry.feature], "class": class, "weight": weight, "spread": spread, "influence": influence })
        };
        let boundary = |Counted { geometry, places, .. }: &Counted| {
            let mut facts = json!({
                "positive": labels[geometry.boundary.positive as usize],
                "negative": geometry.boundary.negative.map(|class| &labels[class as usize]),
                "width": geometry.width,
                "norm": geometry.norm,
                "bias": geometry.bias,
            });
            if self.data.is_some() {
                facts["places"] = PLACES.iter().map(Place::to_string).zip(*places).collect();
            }
            if self.args.rows {
                facts["rows"] = json!(geometry.rows);
            }
            facts
        };
        json!({
            "classes": labels,
            "margin_width": model.margin_width(&self.saved.settings),
            "support_vectors": self.saved.fit.multipliers.as_ref().map(|multipliers| &multipliers.rows),
            "weights": influences.iter().map(weight).collect::<Value>(),
            "boundaries": geometries.iter().map(boundary).collect::<Value>(),
        })
    }
}
