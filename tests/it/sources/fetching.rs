//! What is fetched, what is refused, and what is never run or printed.

use insta::assert_snapshot;

use super::{
    Fixture, ROUTE, ROUTE_COPY, ROUTE_PATH, create_empty_project, create_repository, get_location,
};
use crate::support::TestProject;

/// Returns the message of the refusal to add `source`.
#[track_caller]
fn get_refusal(source: &TestProject) -> String {
    let project = create_empty_project();
    let finding = project.run_refused(&format!("add '{}'", get_location(source)), "SOURCE_INVALID");
    assert!(!project.path("gatefold").exists());
    finding["message"].as_str().unwrap().replace(&get_location(source), "[source]")
}

#[test]
fn a_revision_is_a_branch_a_tag_or_a_commit() {
    for format in ["sha1", "sha256"] {
        let source = TestProject::empty();
        source
            .run_git(&format!("init --object-format={format}"))
            .write(ROUTE_PATH, ROUTE)
            .commit_all();
        let commit = source.read(".git/refs/heads/main").trim().to_owned();
        source.run_git("tag --annotate v1 --message v1").run_git("branch release/1");
        source
            .replace(ROUTE_PATH, "say more", "newer")
            .commit_all()
            .run_git(&format!("branch {commit}"));
        for revision in ["v1", "release/1", &commit, &commit[..8]] {
            let report = create_empty_project()
                .run_ok(&format!("add 'file://{}@{revision}'", get_location(&source)));
            assert_eq!(report["sources"][0]["to_commit"], commit, "{revision}");
        }
    }
}

#[test]
fn a_bare_repository_needs_no_valid_default_branch() {
    let (source, bare) = (create_repository(&[(ROUTE_PATH, ROUTE)]), TestProject::empty());
    let command =
        format!("add '{}'", get_location(bare.run_git("init --bare --initial-branch=unused")));
    let project = create_empty_project();
    project.run_refused(&command, "SOURCE_UNAVAILABLE");
    source.run_git(&format!("push '{}' main", get_location(&bare)));
    project.run_ok(&command);
    assert_eq!(project.read(ROUTE_COPY), ROUTE);
}

#[test]
fn uncommitted_changes_are_reported_and_not_copied() {
    let (source, project) = (create_repository(&[(ROUTE_PATH, ROUTE)]), create_empty_project());
    source.replace(ROUTE_PATH, "say more", "uncommitted");
    let report = project.run_ok(&format!("add '{}'", get_location(&source)));
    assert!(report["findings"][0]["message"].as_str().unwrap().contains("uncommitted changes"));
    assert_eq!(project.read(ROUTE_COPY), ROUTE);
}

#[test]
fn options_and_helper_transports_stay_text() {
    let fixture = Fixture::new();
    let lines = [
        "add -- --upload-pack=x",
        "add -- -x:rules",
        "add 'ext::git-x'",
        "upgrade company@--upload-pack=x",
        "add novel@v1",
    ];
    assert_snapshot!(lines.map(|line| fixture.capture_output(line)).join("\n"));
    fixture.project.write("-rules/rules/tone.md", "Plain.\n").run_json("check", 0);
    assert_eq!(fixture.project.run("add -- -rules").status, 0);
}

#[test]
fn a_lock_file_cannot_name_a_helper_or_a_path_outside_the_rules() {
    let Fixture { project, company, .. } = Fixture::new();
    let lock = project.read("gatefold/pack.lock");
    for (old, new) in
        [(&*get_location(&company), "ext::git-x"), ("rules/policy.rhai", "rules/../../memo.md")]
    {
        project.write("gatefold/pack.lock", lock.replace(old, new));
        assert_eq!(
            project.run_json("remove company --force", 2)["findings"][0]["path"],
            "gatefold/pack.lock"
        );
    }
    assert!(project.path("memo.md").exists());
}

#[test]
fn a_credential_is_used_but_neither_stored_nor_printed() {
    let (source, project) = (create_repository(&[(ROUTE_PATH, ROUTE)]), create_empty_project());
    // Git maps the URL to the local repository only if it has the credential.
    let url = "https://ann:hunter22@127.0.0.1:1/rules.git";
    let run = |line: &str| {
        let mut command = project.create_command(line);
        command.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_VALUE_0", url);
        let output = command
            .env("GIT_CONFIG_KEY_0", format!("url.{}.insteadOf", get_location(&source)))
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!text.contains("hunter22"), "{line}: {text}");
        output.status.code().unwrap()
    };
    assert_eq!(run(&format!("add {url}@v1")), 0);
    assert!(project.read("gatefold/pack.lock").contains("git = \"https://127.0.0.1:1/rules.git\""));
    source.replace(ROUTE_PATH, "say more", "newer").commit_all();
    let lines = [
        format!("upgrade {url}@main"),
        format!("upgrade --from {url}@main --json"),
        format!("upgrade {url}@v2"),
        format!("add {url}/missing --name other"),
        format!("add {url}"),
        format!("status --pack {url}"),
    ];
    assert_eq!(lines.map(|line| run(&line)), [0, 0, 1, 1, 2, 2]);
}

#[cfg(unix)]
fn write_script(directory: &TestProject, path: &str, body: &str) {
    use std::os::unix::fs::PermissionsExt;
    directory.write(path, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(directory.path(path), std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[cfg(unix)]
#[test]
fn an_scp_style_url_goes_through_the_users_ssh_command() {
    let (source, project) = (create_repository(&[(ROUTE_PATH, ROUTE)]), create_empty_project());
    write_script(&project, "ssh-mock", "exec sh -c \"$2\"");
    let mut command =
        project.create_command(&format!("add 'git@127.0.0.1:{}@v1'", get_location(&source)));
    let output = command
        .env("GIT_SSH", project.path("ssh-mock"))
        .env("GIT_SSH_VARIANT", "simple")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(project.read(ROUTE_COPY), ROUTE);
}

#[cfg(unix)]
#[test]
fn no_hook_or_filter_runs_and_the_projects_repository_is_untouched() {
    let source = create_repository(&[(ROUTE_PATH, ROUTE), (".gitattributes", "* filter=mark\n")]);
    write_script(&source, "mark", &format!("touch '{}'", source.path("marker").display()));
    let script = source.path("mark").display().to_string();
    for key in
        ["filter.mark.smudge", "filter.mark.clean", "core.fsmonitor", "uploadpack.packObjectsHook"]
    {
        source.run_git(&format!("config {key} '{script}'"));
    }
    for hook in ["post-checkout", "reference-transaction"] {
        write_script(&source, &format!(".git/hooks/{hook}"), &script);
    }
    let project = create_empty_project();
    let git_directory = project.commit_all().path(".git");
    let files_before = crate::support::list_files(&git_directory).len();
    // The environment of a git hook.
    let mut command = project.create_command(&format!("add '{}'", get_location(&source)));
    command.env("GIT_DIR", &git_directory).env("GIT_WORK_TREE", project.root());
    assert!(
        command
            .env("GIT_OBJECT_DIRECTORY", git_directory.join("objects"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(!source.path("marker").exists());
    assert_eq!(crate::support::list_files(&git_directory).len(), files_before);
}

#[cfg(unix)]
#[test]
fn links_submodules_and_unportable_names_are_refused() {
    let mut messages = Vec::new();
    for link in ["rules/link.md", "overlays"] {
        let source = TestProject::empty();
        source.write(ROUTE_PATH, ROUTE).write("rules/a.md", "A.");
        std::os::unix::fs::symlink("../outside", source.path(link)).unwrap();
        messages.push(get_refusal(&source));
        assert_eq!(Some(&get_refusal(source.commit_all())), messages.last());
    }
    let source = create_repository(&[(ROUTE_PATH, ROUTE)]);
    source
        .run_git(&format!("update-index --add --cacheinfo 160000,{},rules/module", "1".repeat(40)));
    messages.push(get_refusal(source.run_git("commit --message submodule")));
    messages.push(get_refusal(&create_repository(&[("rules/..\\..\\a.md", "A.")])));
    assert_snapshot!(messages.join("\n"));
}

#[test]
fn a_source_past_a_size_limit_is_refused() {
    let create_source = |file_count: usize, file_bytes: usize| {
        let source = TestProject::empty();
        (0..file_count).for_each(|index| {
            _ = source.write(&format!("rules/{index}.md"), vec![b'a'; file_bytes])
        });
        source
    };
    let sources =
        [create_source(1, (8 << 20) + 1), create_source(5, 7 << 20), create_source(5001, 1)];
    let messages = sources.map(|source| {
        let message = get_refusal(&source);
        assert_eq!(get_refusal(source.commit_all()), message);
        message
    });
    assert_snapshot!(messages.join("\n"));
}
