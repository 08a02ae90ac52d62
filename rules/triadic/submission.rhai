// Gates that use `before` hold submitted work to the contract. They also run at `adopt`, which takes an older directory as it is.

// Whether these outputs were there before the task, and the phase was never completed, reopened or sent back.
fn is_adoption(outputs, earlier_outputs, phase, state) {
    phase.event == () && !has_changed(outputs, earlier_outputs) && !journal::has_rework(state)
}

fn was_submitted(phase) {
    (phase.revisions ?? []).some(|revision| revision.kind == "task")
}

fn has_changed(outputs, earlier_outputs) {
    outputs.map(|output| output.sha256) != earlier_outputs.map(|output| output.sha256)
}
