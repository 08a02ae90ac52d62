// Checks a review against its own findings and the text, and converts it to send-backs.

fn list_blocking(review) {
    (review.data.get("findings") ?? []).filter(|finding| finding.severity == "blocking")
}

// `items` are what the review must check one by one, with a quote for each that is met.
fn check_review(review, files, items) {
    let data = review.data;
    let checks = data.get("checks") ?? [];
    let found = [];
    for key in ["checks", "findings"] {
        found += lists::check_items(review, key, |entry| if "quote" in entry { quotes::check_quote(files, entry.quote) });
    }
    for item in items.filter(|item| !checks.some(|check| fold(check.item) == fold(item))) {
        found.push(review.finding(`"${item}" is not checked`, "add it to checks, with whether it is met and a quote that shows it"));
    }
    let blockers = list_blocking(review).len();
    if data.verdict == "pass" && (blockers > 0 || checks.some(|check| !check.met)) {
        found.push(review.at("verdict").finding("it passes work that has a blocking finding or an unmet check", "say revise, with a blocking finding"));
    }
    if data.verdict != "pass" && blockers == 0 {
        found.push(review.at("verdict").finding(`"${data.verdict}" needs a blocking finding, and advice is not one`, "add the finding, or say pass"));
    }
    found
}

fn check_finding_scenes(review, ids) {
    let scenes = ids.filter(|id| !id.starts_with("import_"));
    lists::check_items(review, "findings", |finding| if finding.severity == "blocking" && (finding.get("scene") ?? "") !in scenes {
        ["a blocking finding must name the scene that goes back", `set scene to one from ${scenes[0]} to ${scenes[-1]}`]
    })
}

fn create_rejection(review, finding) {
    let quoted = if "quote" in finding { ` (at "${finding.quote}")` } else { "" };
    review.finding(finding.problem + quoted, finding.fix)
}

fn list_rejections(review) {
    list_blocking(review).map(|finding| reviews::create_rejection(review, finding))
}

fn list_rejections_by_scene(review) {
    list_blocking(review).map(|finding| reviews::create_rejection(review, finding) + #{ subject: finding.scene })
}
