//! What the scripts see that describe a subject, instead of judging it.

use super::SubjectContext;
use crate::script::{self, Dynamic, EvalError, Map};

/// Resolves a name in a projection or a report, which also see states and the history.
pub(crate) fn resolve_summary_name(
    context: &SubjectContext,
    name: &str,
) -> Result<Dynamic, EvalError> {
    match name {
        "phases" => {
            let mut phases = context.build_phase_map();
            for (index, rules) in context.route.phases.iter_enumerated() {
                if let Some(mut answer) =
                    phases.get_mut(rules.id.as_str()).and_then(|answer| answer.write_lock::<Map>())
                {
                    answer.insert("state".into(), context.state(index).state.name().into());
                }
            }
            Ok(phases.into())
        }
        "history" => {
            let event = |event: &crate::ledger::Event| {
                let receipt = event.receipt();
                serde_json::json!({
                    "at": event.at, "type": event.kind(), "phase": event.phase, "worker": event.by, "code": event.code(),
                    "option": receipt.map(|receipt| &receipt.option), "note": receipt.map(|receipt| &receipt.note),
                    "reason": event.reason(),
                })
            };
            Ok(script::from_data(context.history().events.iter().map(event).collect::<Vec<_>>()))
        }
        _ => context.resolve_name(name),
    }
}
