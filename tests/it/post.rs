//! Steps through `samples/post`, for the tests that start from it.

use crate::support::TestProject;

pub const ROUTE: &str = "gatefold/routes/post.toml";
pub const BRIEF: &str = "posts/bees/brief.md";
pub const DRAFT: &str = "posts/bees/draft.md";
pub const REVIEW: &str = "posts/bees/review.json";
pub const PAGE: &str = "site/bees.md";
pub const LEDGER: &str = ".gatefold/ledger/post/bees.jsonl";
pub const TEXT: &str = "Bees dance to show the way.\n";

impl TestProject {
    #[track_caller]
    pub fn complete_draft(&self, name: &str, text: &str) -> &Self {
        self.complete_task(
            &format!("post/{name}/draft"),
            "ann",
            &[(&format!("posts/{name}/draft.md"), text)],
        );
        self
    }

    #[track_caller]
    pub fn complete_review(&self, name: &str, verdict: &str) -> &Self {
        let (path, text) =
            (format!("posts/{name}/review.json"), format!(r#"{{"verdict": "{verdict}"}}"#));
        self.complete_task(&format!("post/{name}/review"), "bob", &[(&path, &text)]);
        self
    }

    #[track_caller]
    pub fn publish_post(&self, name: &str) -> &Self {
        self.run_ok(&format!("decide post/{name}/approve yes"));
        self.run_ok("advance");
        self
    }
}

pub fn create_fresh() -> TestProject {
    TestProject::from_sample("post")
}

pub fn create_reviewed() -> TestProject {
    let project = create_fresh();
    project.complete_draft("bees", TEXT).complete_review("bees", "pass");
    project
}

pub fn create_published() -> TestProject {
    let project = create_reviewed();
    project.publish_post("bees");
    project
}

/// Rejected three times.
pub fn create_exhausted() -> TestProject {
    let project = create_fresh();
    for round in 1..=3 {
        project
            .complete_draft("bees", &format!("{TEXT}Take {round}."))
            .complete_review("bees", "revise");
    }
    project
}
