//! `hingeline inspect`

use std::path::PathBuf;

use anyhow::{Context, Result};
use hingeline::{Boundary, Data, Geometry, Influence, Place};
use hingeline_io::{Clue, SavedModel};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::Status;
use crate::console::{note, out, print_table, printable};
use crate::describe::{figure, most_crossed, score_name, sides};
use crate::input::ReadArgs;
use crate::settings::ThreadArgs;
use crate::summary;

/// All the pairs of 26 classes.
const MOST_BOUNDARIES: usize = 325;
/// Past all the pairs of 10 classes, only a few boundaries are printed.
const ALL_BOUNDARIES: usize = 45;
const FEW_BOUNDARIES: usize = 8;
const USUAL_TOP: usize = 20;
/// The most classes whose words are printed, and the characters in a line of them.
const MOST_CLASSES: usize = 80;
const LINE: usize = 100;
const PLACES: [Place; 4] = [Place::Outside, Place::On, Place::Inside, Place::Misclassified];

/// Show a model's weights or deciding words, its margin and its support vectors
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
    /// How many weights, words, boundaries and support vectors to list [default: 20, or fewer with
    /// many classes]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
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
    /// The classes that `--between` names.
    named: Vec<u32>,
    top: usize,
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
    let (classes, top) = (saved.classes.names(), args.top.unwrap_or(USUAL_TOP));
    let class = |label: &String| {
        let known = || {
            format!(
                "--between names {label:?}, but the classes are {}",
                printable(&classes.join(", "))
            )
        };
        saved.classes.find(label).map(|class| class as u32).with_context(known)
    };
    let mut named = args.between.iter().map(class).collect::<Result<Vec<_>>>()?;
    named.sort_unstable();
    let inspection = Inspection { args: &args, saved: &saved, data, classes, named, top };
    hingeline::with_threads(threads, || -> Result<()> {
        let (geometries, clues) = (inspection.geometries()?, saved.clues(top));
        if args.json {
            return Ok(out!("{}", inspection.to_json(clues.as_deref(), &geometries)?)?);
        }
        inspection.print_model()?;
        clues.iter().try_for_each(|clues| inspection.print_words(clues))?;
        if !saved.reads_only_text() {
            inspection.print_weights()?;
        }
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
        let model = &self.saved.fit.model;
        let all = || model.boundaries(&self.saved.settings);
        let involved = |boundary: &Boundary| {
            self.named
                .iter()
                .all(|&class| boundary.positive == class || boundary.negative == Some(class))
        };
        let is_whole = self.args.json || self.args.rows;
        let total = match self.named[..] {
            [negative, positive] => {
                return Ok(vec![Boundary { positive, negative: Some(negative) }]);
            }
            [_] if is_whole => return Ok(all().filter(involved).collect()),
            _ => all().filter(involved).count(),
        };
        let count =
            if is_whole { MOST_BOUNDARIES } else { self.args.top.unwrap_or(FEW_BOUNDARIES) };
        if total <= count.max(ALL_BOUNDARIES) {
            return Ok(all().filter(involved).collect());
        }
        let (chosen, which) = match self.data.filter(|_| !is_whole) {
            Some(data) => {
                let evaluation = model.evaluate(&data, self.args.threads.threads)?;
                (
                    most_crossed(all().filter(involved), &evaluation, count),
                    format!("{count} with the most errors"),
                )
            }
            None => (all().filter(involved).take(count).collect(), format!("first {count}")),
        };
        note!("note: of {total} boundaries, these are the {which}; choose others with --between");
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

    /// Each class's words on one line or, if there is room or they were asked for, on several.
    fn print_words(&self, clues: &[Vec<Clue>]) -> Result<()> {
        let is_shown =
            |class: &usize| self.named.is_empty() || self.named.contains(&(*class as u32));
        let shown: Vec<usize> = (0..clues.len()).filter(is_shown).take(MOST_CLASSES).collect();
        let wraps = self.args.top.is_some() || shown.len() <= 10;
        let names: Vec<String> =
            shown.iter().map(|&class| printable(&self.classes[class])).collect();
        // A few long names do not push every line aside.
        let mut lengths: Vec<usize> = names.iter().map(|name| name.width()).collect();
        lengths.sort_unstable();
        let indent = lengths[lengths.len() * 9 / 10].min(LINE / 2);
        out!("\nthe words that decide each class, the heaviest first:")?;
        for (name, &class) in names.iter().zip(&shown) {
            let mut line = format!("{name}{} ", " ".repeat(indent.saturating_sub(name.width())));
            for (place, term) in clues[class].iter().map(|clue| printable(&clue.term)).enumerate() {
                if place > 0 && line.width() + term.width() + 3 > LINE {
                    if !wraps {
                        break;
                    }
                    out!("{}", std::mem::replace(&mut line, " ".repeat(indent + 1)))?;
                } else if place > 0 {
                    line += " ·";
                }
                line.extend([" ", &term]);
            }
            out!("{}", line.trim_end())?;
        }
        if self.named.is_empty() && clues.len() > MOST_CLASSES {
            note!(
                "note: of {} classes, these are the first {MOST_CLASSES}; choose others with --between",
                clues.len()
            );
        }
        Ok(())
    }

    fn print_weights(&self) -> Result<()> {
        let influences = self.saved.fit.model.influences(self.data.as_ref(), self.top)?;
        let features = self.saved.feature_names();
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
                vec![features[entry.feature].clone(), class.to_owned(), figure(entry.weight)];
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
            count if count <= self.top => (geometry.support_vectors().collect(), "support vectors"),
            _ => (geometry.support_vectors().take(self.top).collect(), "first support vectors"),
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

    fn to_json(&self, clues: Option<&[Vec<Clue>]>, geometries: &[Counted]) -> Result<Value> {
        let influences = self.saved.fit.model.influences(self.data.as_ref(), self.top)?;
        let features = self.saved.feature_names();
        let (model, labels) = (&self.saved.fit.model, self.saved.classes.to_json());
        let weight = |entry: &Influence| {
            let class = &labels[if model.score_count() == 1 { 1 } else { entry.score }];
            let Influence { weight, spread, influence, .. } = entry;
            json!({ "feature": features[entry.feature], "class": class, "weight": weight, "spread": spread, "influence": influence })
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
        let mut facts = json!({
            "classes": labels,
            "margin_width": model.margin_width(&self.saved.settings),
            "support_vectors": self.saved.fit.multipliers.as_ref().map(|multipliers| &multipliers.rows),
            "weights": influences.iter().map(weight).collect::<Value>(),
            "boundaries": geometries.iter().map(boundary).collect::<Value>(),
        });
        if let Some(clues) = clues {
            let word = |Clue { term, weight }: &Clue| json!({ "term": term, "weight": weight });
            let class = |(class, clues): (usize, &Vec<Clue>)| json!({ "class": labels[class], "terms": clues.iter().map(word).collect::<Value>() });
            facts["words"] = clues.iter().enumerate().map(class).collect();
        }
        Ok(facts)
    }
}
