//! The JSON API of the board.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{diff, document_tree};
use crate::diagnostic::{Error, IoContext, Result};
use crate::engine::query::files::{list_artifact_files, read_artifact_file};
use crate::engine::{Actor, Answer, LazyProject, Options, Proposal};

/// How much of a file is shown at most. A page with more is too slow to read.
const MAX_FILE_BYTES: usize = 2 << 20;

pub(crate) struct Api {
    project: LazyProject,
    actor: Actor,
    name: String,
}

#[derive(Deserialize)]
struct GridQuery {
    version: Option<String>,
}

#[derive(Deserialize)]
struct TaskQuery {
    task: String,
}

#[derive(Deserialize)]
struct FileQuery {
    task: String,
    path: String,
}

#[derive(Deserialize)]
struct ReportQuery {
    id: String,
}

#[derive(Deserialize)]
struct SubjectQuery {
    only: Option<String>,
    limit: usize,
}

#[derive(Deserialize)]
struct DecisionRequest {
    task: String,
    /// Required, so that nothing is approved unseen.
    card: String,
    option: String,
    note: Option<String>,
}

pub(crate) fn create_router(api: Arc<Api>) -> Router {
    let decide = async |State(api), Json(decision): Json<DecisionRequest>| {
        respond(api, move |api| {
            let DecisionRequest { task, card, option, note } = decision;
            api.project.get()?.decide(&task, &Answer { option, note, card: Some(card) }, &api.actor)
        })
        .await
    };
    Router::new()
        .route("/grid", handle_query(Api::get_grid))
        .route("/task", handle_query(Api::get_task))
        .route("/report", handle_query(Api::get_report))
        .route("/file", handle_query(Api::get_file))
        .route(
            "/log",
            handle_query(|api, SubjectQuery { only, limit }| {
                api.project.get()?.log(only.as_deref(), limit)
            }),
        )
        .route(
            "/problems",
            handle_query(|api, SubjectQuery { limit, .. }| api.project.get()?.problems(limit)),
        )
        .route("/decide", post(decide))
        .with_state(api)
}

fn handle_query<Q, T>(handler: fn(&Api, Q) -> Result<T>) -> MethodRouter<Arc<Api>>
where
    Q: DeserializeOwned + Send + 'static,
    T: Serialize + 'static,
{
    get(move |State(api), Query(parameters)| respond(api, move |api| handler(api, parameters)))
}

/// The library blocks, so it gets a thread of its own.
async fn respond<T: Serialize>(
    api: Arc<Api>,
    handler: impl FnOnce(&Api) -> Result<T> + Send + 'static,
) -> Response {
    let respond = move || match handler(&api) {
        Ok(answer) => Json(answer).into_response(),
        Err(error) => {
            let status = match error {
                Error::Refused(_) => StatusCode::CONFLICT,
                Error::Invalid(_) => StatusCode::BAD_REQUEST,
                Error::Io { .. } => StatusCode::INTERNAL_SERVER_ERROR,
            };
            (status, Json(json!({ "findings": error.into_findings() }))).into_response()
        }
    };
    let finished = tokio::task::spawn_blocking(respond).await;
    finished.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

impl Api {
    /// Rules that do not load are no reason not to start: the page shows why, until they are fixed.
    pub(crate) fn new(options: Options, actor: Actor) -> Result<Self> {
        let root = options.root()?;
        let named = root.canonicalize().unwrap_or_else(|_| root.clone());
        let name = named.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let options = Options { project: Some(root), ..options };
        Ok(Self { project: LazyProject::new(options), actor, name })
    }

    /// `null` if the page has this version already.
    fn get_grid(&self, request: GridQuery) -> Result<Value> {
        let project = self.project.get()?;
        let (grid, reports) = (project.grid()?, project.list_reports()?);
        let bytes = serde_json::to_vec(&(&grid, &reports)).with_io_context("encode", "the grid")?;
        let version = format!("{:x}", xxhash_rust::xxh3::xxh3_128(&bytes));
        if request.version.as_ref() == Some(&version) {
            return Ok(Value::Null);
        }
        let may_decide = !self.project.options.is_dry_run() && !self.actor.is_agent;
        Ok(json!({
            "version": version,
            "name": self.name,
            "person": may_decide.then_some(&self.actor.name),
            "grid": grid,
            "reports": reports,
        }))
    }

    fn get_task(&self, TaskQuery { task }: TaskQuery) -> Result<Value> {
        let project = self.project.get()?;
        let explanation = project.explain(&task, Some(&self.actor.name))?;
        let explanation =
            if self.actor.is_agent { explanation.without_hidden() } else { explanation };
        let shown = |file: &Proposal| {
            json!({
                "rendered": document_tree::render_document(&file.path, &file.text),
                "changes": file.diff.as_deref().map(diff::render_diff),
            })
        };
        // A subject that no longer exists has an explanation, but no files.
        let (files, events) =
            match project.read(|transaction| list_artifact_files(transaction, &task)) {
                Err(Error::Invalid(_)) => (Vec::new(), Vec::new()),
                files => (files?, project.log(Some(&task), 20)?.events),
            };
        let proposal = explanation.card.iter().flat_map(|card| &card.proposal);
        Ok(json!({
            "proposal": proposal.map(shown).collect::<Vec<_>>(),
            "explanation": explanation,
            "files": files,
            "events": events,
        }))
    }

    fn get_file(&self, FileQuery { task, path }: FileQuery) -> Result<Value> {
        let whole = self
            .project
            .get()?
            .read(|transaction| read_artifact_file(transaction, &task, &path, &self.actor))?;
        Ok(render_start(&path, &whole))
    }

    fn get_report(&self, ReportQuery { id }: ReportQuery) -> Result<Value> {
        let report = self.project.get()?.report(&id, None)?;
        Ok(
            json!({ "document": render_start("report.md", &report.markdown), "findings": report.findings }),
        )
    }
}

fn render_start(path: &str, whole: &str) -> Value {
    let text = &whole[..whole.floor_char_boundary(MAX_FILE_BYTES)];
    json!({ "text": text, "cut": text.len() < whole.len(), "rendered": document_tree::render_document(path, text) })
}
