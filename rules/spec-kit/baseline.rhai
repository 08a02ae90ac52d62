// Work that was done without these rules. A person adopts it, and it stands until what it was adopted for changes.

fn covers_feature(tasks, phases, settings) {
    if phases["approve-spec"].round > 0 || phases["approve-plan"].round > 0 {
        false
    } else if phases.baseline.round > 0 {
        phases.baseline.holds
    } else {
        settings.allow_baseline && tasks.boxes.some(|box| box.checked)
    }
}

// Whether the baseline is all there is to the feature.
fn is_finished_feature(tasks, reviews, phases, settings) {
    reviews.is_empty() && covers_feature(tasks, phases, settings) && task_list::list_boxes(tasks).all(|box| box.checked)
}

fn covers_task(entry, phases, settings) {
    entry.checked == true && !has_work(phases) && if phases.baseline.round > 0 { phases.baseline.holds } else { settings.allow_baseline }
}

fn has_work(phases) {
    phases.tests.round + phases.implement.round > 0
}

// Documents that predate the rules need not follow the templates, so their findings only warn.
fn excuse(findings, tasks, phases, settings) {
    if findings.is_empty() || !(phases.baseline.round > 0 || covers_feature(tasks, phases, settings)) { return findings; }
    findings.map(|finding| finding + #{ severity: "warning" })
}

// Returns tasks.md with the task's box as its review says, or `()` if it is so already.
fn update_box(entry, phases) {
    let is_done = phases.review.state == "done";
    if has_work(phases) && entry.checked != is_done { entry.with_checked(is_done) }
}
