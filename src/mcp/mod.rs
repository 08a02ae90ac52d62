//! The MCP server on standard input and output. Only this file knows rmcp.

mod pagination;
mod read_tools;
mod tools;
mod write_tools;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use tools::{ToolEffect, ToolSpec};

use crate::diagnostic::{IoContext, Result, suggest_name};
use crate::engine::{Actor, LazyProject, Options};
use crate::process::{self, CallControl};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

const INSTRUCTIONS: &str = "\
Gatefold says what the next legal task in this project is, and checks each result before it counts. \
Work in a loop: open, read the sources, write the outputs, complete with `next`. \
A refusal lists findings: follow each `fix`. Where a fix names `gatefold X`, use the tool X. \
If there is no such tool, it is a person's to run: tell them, and wait. Decisions are always a person's. \
An answer with `next_offset` has more: pass that as `offset`.";

struct Server {
    project: Arc<LazyProject>,
    actor: Arc<Actor>,
    tools: Vec<ToolSpec>,
    /// Fair, so that each call sees the writes that were sent before it.
    call_order: tokio::sync::RwLock<()>,
    /// Each call holds it for reading, so that the server can wait for them all.
    active_calls: Arc<tokio::sync::RwLock<()>>,
    is_closing: Arc<AtomicBool>,
}

/// Serves until the client closes its end. Whoever calls is an agent, and works under `worker`.
pub(crate) fn serve_stdio(options: Options, worker: String) -> Result<()> {
    let server = Server {
        project: LazyProject::new(options).into(),
        actor: Actor::agent(worker).into(),
        tools: tools::list_tools(),
        call_order: Default::default(),
        active_calls: Arc::default(),
        is_closing: Arc::default(),
    };
    let (active_calls, is_closing) = (server.active_calls.clone(), server.is_closing.clone());
    process::catch_interrupts().with_io_context("catch", "SIGTERM")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let runtime = runtime.with_io_context("start", "gatefold mcp")?;
    let serving = async {
        match server.serve(rmcp::transport::stdio()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(std::io::Error::other),
            // A client may ask what the server offers, and leave.
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(std::io::Error::other(error)),
        }
    };
    let served = runtime.block_on(async {
        let interrupted = async {
            while !process::is_interrupted() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        let served = tokio::select! { served = serving => served, () = interrupted => Ok(()) };
        is_closing.store(true, Ordering::Relaxed);
        drop(active_calls.write().await);
        served
    });
    // A thread may still be blocked on standard input.
    runtime.shutdown_background();
    served.with_io_context("serve", "gatefold mcp")
}

impl Server {
    /// Passes a cancellation on and sends progress, for as long as it is polled. It gives up `turn`
    /// once the call starts a command, so that other calls need not wait for that.
    async fn supervise_call<Turn>(
        &self,
        context: &RequestContext<RoleServer>,
        control: &CallControl,
        turn: Turn,
    ) -> ! {
        let (mut turn, start, mut reported_seconds) = (Some(turn), Instant::now(), 0);
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let (program, seconds) = (control.get_last_program(), start.elapsed().as_secs());
            turn.take_if(|_| program.is_some());
            if context.ct.is_cancelled() || self.is_closing.load(Ordering::Relaxed) {
                control.cancel();
            } else if let Some(token) =
                context.meta.get_progress_token().filter(|_| seconds > reported_seconds)
            {
                reported_seconds = seconds;
                let message =
                    program.map_or("working".into(), |program| format!("running {program}"));
                // The client may be gone.
                context
                    .peer
                    .notify_progress(
                        ProgressNotificationParam::new(token, seconds as f64).with_message(message),
                    )
                    .await
                    .ok();
            }
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("gatefold", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |spec: &ToolSpec| {
            // Whatever is replaced is kept, so only the rules' own commands can destroy anything.
            let hints = ToolAnnotations::new()
                .read_only(spec.effect == ToolEffect::Reads)
                .destructive(spec.effect == ToolEffect::RunsCommands)
                .open_world(spec.effect == ToolEffect::RunsCommands);
            Tool::new(spec.name, spec.about, spec.schema.clone()).with_annotations(hints)
        };
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(spec) = self.tools.iter().find(|spec| spec.name == request.name) else {
            let advice = suggest_name(&request.name, self.tools.iter().map(|spec| spec.name));
            let message = format!("there is no tool `{}`; {advice}", request.name);
            return Err(ErrorData::invalid_params(message, None));
        };
        let _active = self.active_calls.read().await;
        let turn = match spec.effect {
            ToolEffect::Reads => (Some(self.call_order.read().await), None),
            _ => (None, Some(self.call_order.write().await)),
        };
        let (call, project, actor) = (spec.call, self.project.clone(), self.actor.clone());
        if context.ct.is_cancelled() {
            return Err(ErrorData::internal_error("the call was cancelled", None));
        }
        let control = Arc::new(CallControl::default());
        let answer = tokio::task::spawn_blocking({
            let control = control.clone();
            move || {
                control.run(|| call(request.arguments.unwrap_or_default(), project.get()?, &actor))
            }
        });
        let answer = tokio::select! { answer = answer => answer, never = self.supervise_call(&context, &control, turn) => never };
        let answer = answer.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let result = match answer {
            Ok(answer) => CallToolResult::structured(answer),
            Err(error) => CallToolResult::structured_error(pagination::truncate_to_page(
                json!({ "findings": error.into_findings() }),
            )),
        };
        Ok(result.into())
    }
}
