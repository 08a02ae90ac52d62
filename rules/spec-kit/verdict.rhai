// A review of one task.

// A `pass` that lists problems is a rejection too.
fn list_problems(review, listing) {
    let data = review.data;
    let problems = data.get("problems") ?? [];
    if problems.is_empty() && data.verdict != "pass" { problems = [#{ message: data.summary }]; }
    problems.map(|problem| {
        let is_for_tests = listing.is_tests_only || (listing.needs_tests && problem.get("phase") == "tests");
        problem.remove("phase");
        problem + #{ back_to: if is_for_tests { "tests" } else { "implement" }, fix: "change the work to answer the review" }
    })
}
