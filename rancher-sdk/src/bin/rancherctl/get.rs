//! `get`.

use std::process::ExitCode;
use std::time::Duration;

use futures::TryStreamExt;
use rancher_sdk::Client;
use rancher_sdk::manifests::{ClusterSelection, Query, QueryEvent, QueryRow};
use serde_json::json;

use crate::CommandResult;
use crate::connection::ConnectionArgs;
use crate::output::{print_json, print_text};

const HEADINGS: [&str; 7] = ["CLUSTER", "PROJECT", "NAMESPACE", "NAME", "ID", "STATE", "AGE"];
const NAME_COLUMN: usize = 3;
const ID_COLUMN: usize = 4;

type Cells = [String; HEADINGS.len()];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ListFormat {
    Table,
    Yaml,
    Json,
}

#[derive(clap::Args)]
pub struct GetArgs {
    /// A manifest's kind, such as `clusters` or `Project`, or a Kubernetes type, such as `pods` or `apps.deployments`
    kind: String,
    /// The name or ID of the object
    name: Option<String>,
    /// The cluster's name or ID [default: `local`, for a kind that is stored in a cluster]
    #[arg(short, long, value_name = "NAME")]
    cluster: Option<String>,
    /// Search every cluster
    #[arg(short = 'A', long, conflicts_with = "cluster")]
    all_clusters: bool,
    /// The project's name or ID
    #[arg(short, long, value_name = "NAME")]
    project: Option<String>,
    /// The namespace [default: all]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Labels that the objects must have
    #[arg(short = 'l', long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = parse_label)]
    selector: Vec<(String, String)>,
    /// Print each change, until interrupted
    #[arg(short, long)]
    watch: bool,
    /// The format of the objects
    #[arg(short, long, value_enum, default_value = "table")]
    output: ListFormat,
    /// Do not redact secrets in YAML and JSON
    #[arg(long)]
    show_secrets: bool,
}

fn parse_label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.ends_with('!')).ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.trim_start_matches('=').to_owned()))
}

impl GetArgs {
    fn build_query(&self) -> Query {
        let clusters = match &self.cluster {
            Some(name) => ClusterSelection::Named(name.clone()),
            None if self.all_clusters => ClusterSelection::All,
            None => ClusterSelection::Default,
        };
        let mut query = Query::new(&self.kind).in_clusters(clusters);
        query = self.name.iter().fold(query, Query::with_name);
        query = self.project.iter().fold(query, Query::in_project);
        query = self.namespace.iter().fold(query, Query::in_namespace);
        query = self.selector.iter().fold(query, |query, (key, value)| query.with_label(key, value));
        if self.show_secrets { query.show_secrets() } else { query }
    }
}

pub async fn run_get(args: GetArgs, connection: &ConnectionArgs) -> CommandResult {
    let (client, query) = (connection.create_client()?, args.build_query());
    if args.watch {
        return watch_objects(&client, &query, args.output).await;
    }
    let result = query.list(&client).await?;
    result.failures.iter().for_each(|(cluster, error)| eprintln!("error: cannot search cluster {cluster:?}: {error}"));
    match (args.output, result.rows.as_slice(), &args.name) {
        (_, [], Some(name)) => return Err(format!("no object of kind {} is named {name:?}", args.kind).into()),
        (ListFormat::Json, [row], Some(_)) => print_json(&row.object)?,
        (ListFormat::Json, rows, _) => print_json(&rows.iter().map(|row| &row.object).collect::<Vec<_>>())?,
        (_, [], None) => eprintln!("No objects found."),
        (ListFormat::Yaml, rows, _) => {
            print_text(rows.iter().map(QueryRow::to_yaml).collect::<Vec<_>>().join("---\n"))?
        }
        (ListFormat::Table, rows, _) => print_text(Table::new(rows).format_rows(rows))?,
    }
    Ok(if result.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn watch_objects(client: &Client, query: &Query, format: ListFormat) -> CommandResult {
    use std::io::Write;
    let mut events = query.watch(client).await?;
    // The widths of the columns depend on the initial rows, so a table starts after those.
    let (mut initial_rows, mut table) = (Vec::new(), None);
    while let Some(event) = events.try_next().await? {
        let text = match (event, format) {
            (QueryEvent::Changed(row), ListFormat::Table) => format_watched_row(*row, &mut table, &mut initial_rows),
            (QueryEvent::Deleted(mut row), ListFormat::Table) => {
                row.state = Some("deleted".to_owned());
                format_watched_row(*row, &mut table, &mut initial_rows)
            }
            (QueryEvent::Synced, ListFormat::Table) => {
                let rows = std::mem::take(&mut initial_rows);
                table.insert(Table::new(&rows)).format_rows(&rows)
            }
            (QueryEvent::Changed(row), _) => format_event("changed", &row, format),
            (QueryEvent::Deleted(row), _) => format_event("deleted", &row, format),
            (QueryEvent::Interrupted(cluster, error), _) => {
                eprintln!("warning: cannot watch cluster {cluster:?}: {error}");
                continue;
            }
            _ => continue,
        };
        // A write error means that the reader has exited.
        if std::io::stdout().write_all(text.as_bytes()).is_err() {
            break;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Adds `row` to `initial_rows`, and returns no text, if there is no `table` yet.
fn format_watched_row(row: QueryRow, table: &mut Option<Table>, initial_rows: &mut Vec<QueryRow>) -> String {
    let Some(table) = table else {
        initial_rows.push(row);
        return String::new();
    };
    table.format_line(&build_cells(&row))
}

fn format_event(event_name: &str, row: &QueryRow, format: ListFormat) -> String {
    match format {
        ListFormat::Yaml => format!("--- # {event_name}\n{}", row.to_yaml()),
        _ => format!("{}\n", json!({"event": event_name, "cluster": row.cluster, "object": row.object})),
    }
}

/// The width of each column. A column that no row has a value for has the width 0, and is omitted.
struct Table([usize; HEADINGS.len()]);

impl Table {
    fn new(rows: &[QueryRow]) -> Self {
        let mut widths = [usize::from(rows.is_empty()); HEADINGS.len()];
        for cells in rows.iter().map(build_cells) {
            widths.iter_mut().zip(&cells).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
        }
        // An ID that only repeats the name is omitted.
        if rows.iter().all(|row| row.id.rsplit('/').next() == Some(&row.name)) {
            widths[ID_COLUMN] = 0;
        }
        widths[NAME_COLUMN] = widths[NAME_COLUMN].max(1);
        Self(widths)
    }

    /// Formats the headings, and then `rows`.
    fn format_rows(&mut self, rows: &[QueryRow]) -> String {
        let lines = [HEADINGS.map(str::to_owned)].into_iter().chain(rows.iter().map(build_cells));
        lines.map(|cells| self.format_line(&cells)).collect()
    }

    fn format_line(&mut self, cells: &Cells) -> String {
        let mut line = String::new();
        for ((width, heading), cell) in self.0.iter_mut().zip(HEADINGS).zip(cells).filter(|((width, _), _)| **width > 0)
        {
            *width = (*width).max(heading.len()).max(cell.chars().count());
            line.push_str(&format!("{:width$}   ", if cell.is_empty() { "-" } else { cell }, width = *width));
        }
        format!("{}\n", line.trim_end())
    }
}

fn build_cells(row: &QueryRow) -> Cells {
    let (name, id, age) = (Some(row.name.clone()), Some(row.id.clone()), row.age.map(format_age));
    [&row.cluster, &row.project, &row.namespace, &name, &id, &row.state, &age]
        .map(|cell| cell.as_deref().unwrap_or_default().replace(char::is_control, " "))
}

fn format_age(age: Duration) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (unit_seconds, unit) = units.into_iter().find(|(seconds, _)| age.as_secs() >= 2 * seconds).unwrap_or((1, 's'));
    format!("{}{unit}", age.as_secs() / unit_seconds)
}
