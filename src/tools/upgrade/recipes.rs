//! Keeps finished actions and decisions valid across an upgrade.

use crate::derive::{SubjectContext, hash_recipes, is_recipe_unchanged, select_receipt};
use crate::diagnostic::Result;
use crate::engine::Project;
use crate::rules::sources::recipe_lock::RecipeLock;
use crate::rules::{Job, Phase, PhaseId};

/// Returns the lock under which `new` accepts the unsealed receipts that hold in `old`. Unless
/// `keeps_all` accepts the phase, that is only where an action's code differs by no more than its names.
pub(super) fn build_recipe_lock(
    old: &Project,
    new: &Project,
    keeps_all: impl Fn(&Phase) -> bool,
) -> Result<RecipeLock> {
    let hash_code =
        |context: &SubjectContext, phase: PhaseId| match &context.route.phases[phase].job {
            Job::Action(script) => {
                context.deriver.rules.runtime.get_reachable_code(script).ok().map(|code| code.hash)
            }
            _ => None,
        };

    old.read(|old| {
        new.read(|new| {
            let (state, mut lock) = (old.get_state(), new.rules().recipe_lock.clone());
            for cell in state.list_cells().filter(|&cell| {
                state.get_state(cell).has_receipt && !state.get_state(cell).is_final
            }) {
                let task = state.format_task(cell);
                let (Ok((before, old_phase)), Ok((after, phase))) =
                    (old.load_task(&task), new.load_task(&task))
                else {
                    continue;
                };
                let Some(entry) = select_receipt(&before, old_phase) else { continue };
                let is_kept = keeps_all(&after.route.phases[phase])
                    || hash_code(&before, old_phase)
                        .is_some_and(|hash| hash_code(&after, phase) == Some(hash));
                if is_kept
                    && is_recipe_unchanged(&before, old_phase, entry.receipt).unwrap_or(false)
                    && !is_recipe_unchanged(&after, phase, entry.receipt).unwrap_or(true)
                    && let Some([current, recorded]) = hash_recipes(&after, phase, entry.receipt)?
                {
                    lock.insert(current, recorded);
                }
            }
            Ok(lock)
        })
    })
}
