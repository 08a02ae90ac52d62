//! Checks that an artifact exists, is readable, is not empty and satisfies its schema.

use serde_json::Value;

use super::{FileSet, FileState, Member, SubjectContext};
use crate::diagnostic::{self, Finding, MAX_FINDINGS, code};
use crate::rules::{Artifact, ArtifactId, Part, PartKind, Schema};
use crate::script::{EvalError, Script};
use crate::text::data::{self, Format};
use crate::text::markdown::hidden::is_wrapped;
use crate::text::{self, Document};
use crate::vfs::{Content, ReadError, find_conflict_original, find_lfs_object_id};

/// Whether a task is expected to produce the artifact at all.
pub(crate) fn is_applicable(
    context: &SubjectContext,
    index: ArtifactId,
) -> Result<bool, EvalError> {
    let Some(when) = &context.route.artifacts[index].when else { return Ok(true) };
    let known = &context.applicable_artifacts[index];
    if let Some(&is_applicable) = known.get() {
        return Ok(is_applicable);
    }
    let is_applicable = context.eval_condition(when)?;
    Ok(*known.get_or_init(|| is_applicable))
}

pub(crate) fn is_required(context: &SubjectContext, index: ArtifactId) -> Result<bool, EvalError> {
    Ok(!context.route.artifacts[index].optional && is_applicable(context, index)?)
}

/// What a workspace starts the artifact with.
pub(crate) fn render_template(
    context: &SubjectContext,
    index: ArtifactId,
) -> Result<Option<String>, EvalError> {
    context.route.artifacts[index]
        .template
        .as_ref()
        .map(|template| context.render(template))
        .transpose()
}

/// Whether the artifact is an optional, editable glob with no schema, such as source code. It
/// is read only if a gate uses it.
pub(crate) fn is_untracked(context: &SubjectContext, index: ArtifactId) -> bool {
    context.route.artifacts[index].is_untracked()
}

/// Reports an unreadable file that `script` names in place of the script's own error.
pub(super) fn find_root_cause(
    context: &SubjectContext,
    script: &Script,
    error: EvalError,
) -> EvalError {
    let is_unreadable = |finding: &&Finding| finding.code == code::ARTIFACT_UNREADABLE;
    let unreadable = |index: ArtifactId| {
        let (artifact, files) = (&context.route.artifacts[index], context.get_files(index).ok()?);
        files
            .findings
            .get_or_init(|| validate_files(artifact, files))
            .iter()
            .find(is_unreadable)
            .cloned()
    };
    context.list_used_artifacts(script).into_iter().find_map(unreadable).map_or(error, Box::new)
}

/// Returns the artifact's findings. `format_fix_suffix` returns the end of the fix "write
/// `PATH`…".
pub(crate) fn validate_artifact(
    context: &SubjectContext,
    index: ArtifactId,
    required: bool,
    format_fix_suffix: &dyn Fn() -> String,
) -> Result<Vec<Finding>, EvalError> {
    let (artifact, files) = (&context.route.artifacts[index], context.get_files(index)?);
    if artifact.changes.is_some() {
        return Ok(Vec::new());
    }
    let mut findings = files.findings.get_or_init(|| validate_files(artifact, files)).clone();
    let report_missing = |code, path: &str, predicate: &str| {
        Finding::new(
            code,
            format!("`{path}` {predicate}"),
            format!("write `{path}`{}", format_fix_suffix()),
        )
        .with_path(path)
        .with_unattended_fix("write the outputs as the task asks")
    };
    let first_subject = artifact.refers_to_previous && context.bind_globs(index).is_none();
    if required && !first_subject {
        if files.members.is_empty() && artifact.list.is_none() && files.list_error.is_none() {
            findings.push(report_missing(
                code::ARTIFACT_MISSING,
                &files.globs.pattern.to_string(),
                "matches no file",
            ));
        }
        let template = render_template(context, index)?;
        let is_filled =
            |member: &Member| member.exists() && describe_emptiness(member, None).is_none();
        // Cached, because many subjects may share one large set.
        let filled = template.is_none()
            && *files.is_filled.get_or_init(|| files.members.iter().all(is_filled));
        for member in files.members.iter().take_while(|_| !filled) {
            if !member.exists() {
                findings.push(report_missing(code::ARTIFACT_MISSING, &member.path, "is missing"));
            } else if let Some(predicate) =
                describe_emptiness(member, template.as_deref()).filter(|_| !artifact.may_be_empty)
            {
                let mut finding = report_missing(code::ARTIFACT_EMPTY, &member.path, predicate);
                if artifact.globs.respects_gitignore {
                    finding.fix += &*format!("; or set `may_be_empty` on `{}`", artifact.name);
                }
                findings.push(finding);
            }
        }
    }
    let part = context.get_part(index).filter(|_| findings.is_empty());
    for (part, member) in part.iter().flat_map(|part| {
        files.members.iter().map(move |member| (part.bind(&member.variables), member))
    }) {
        let (name, text) = (&part.name, member.to_part(Some(&part)));
        let defect = match text.as_str() {
            _ if !required => None,
            _ if !text.exists() => Some((code::ARTIFACT_MISSING, "has no")),
            Ok(body) if text::is_blank(body) && !artifact.may_be_empty => {
                Some((code::ARTIFACT_EMPTY, "has an empty"))
            }
            _ => None,
        };
        findings.extend(defect.map(|(code, predicate)| {
            let path = &member.path;
            Finding::new(
                code,
                format!("`{path}` {predicate} `{name}`"),
                format!("write `{name}` in `{path}`{}", format_fix_suffix()),
            )
            .with_path(&**path)
        }));
        if let (Some(schema), PartKind::Key, Ok(data)) = (&artifact.schema, part.kind, text.data())
        {
            findings
                .extend(find_schema_violations(schema, data, &member.path, &|_| Some(text.line())));
        }
    }
    diagnostic::truncate_findings(&mut findings);
    Ok(findings)
}

fn describe_emptiness(member: &Member, template: Option<&str>) -> Option<&'static str> {
    let Some(document) = member.content().and_then(|content| content.document.as_deref()) else {
        return member
            .content()
            .is_some_and(|content| content.digest == crate::vfs::Digest::of(""))
            .then_some("is empty");
    };
    let text = document.text();
    if text.trim().is_empty() {
        Some(if text.is_empty() { "is empty" } else { "contains only white space" })
    } else if has_only_comments(document) {
        Some("contains only comments")
    } else {
        template
            .filter(|template| template.split_whitespace().eq(text.split_whitespace()))
            .map(|_| "is still the untouched template")
    }
}

fn has_only_comments(document: &Document) -> bool {
    let hash_comments = matches!(Format::from_path(document.path()), Format::Toml | Format::Yaml);
    let is_comment = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    text::is_blank(document.text()) || (hash_comments && document.text().lines().all(is_comment))
}

/// Returns a finding if a tool left something other than content in the file. If `is_chosen_by_name`,
/// a pattern with wildcards matched it.
pub(crate) fn check_merge_leftovers(member: &Member, is_chosen_by_name: bool) -> Option<Finding> {
    let (path, text) = (&member.path, member.content()?.text().unwrap_or_default());
    let (predicate, fix, line) = if let Some(line) = text::find_conflict_marker(text) {
        (
            "has the markers of a merge conflict".into(),
            "resolve the conflict; indent a marker that is an example".into(),
            Some(line),
        )
    } else if find_lfs_object_id(text.as_bytes()).is_some() {
        (ReadError::LfsPointer.to_string(), "run `git lfs pull`".into(), None)
    } else {
        let original = find_conflict_original(path).filter(|_| is_chosen_by_name)?;
        (
            format!("is a sync tool's conflict copy of `{original}`"),
            format!("merge it into `{original}`, and delete it"),
            None,
        )
    };
    Some(
        Finding::new(code::ARTIFACT_UNREADABLE, format!("`{path}` {predicate}"), fix)
            .with_path(&**path)
            .with_line(line),
    )
}

/// Returns the findings for the files that exist, whether or not they are required.
fn validate_files(artifact: &Artifact, files: &FileSet) -> Vec<Finding> {
    let unreadable = |path: &str, cause: &str, fix: &str| {
        Finding::new(code::ARTIFACT_UNREADABLE, format!("`{path}` {cause}"), fix).with_path(path)
    };
    let mut found = Vec::new();
    found.extend(files.list_error.iter().map(|cause| {
        Finding::new(
            code::ARTIFACT_UNREADABLE,
            cause,
            "make it a readable directory inside the project",
        )
    }));
    for member @ Member { path, state: file, .. } in &files.members {
        // Source trees hold such files on purpose, so only those that a task changes are checked.
        if !artifact.globs.respects_gitignore
            && let Some(leftover) = check_merge_leftovers(member, files.is_collection)
        {
            found.push(leftover);
            continue;
        }
        let document = match file {
            FileState::Unreadable(ReadError::Unavailable(_)) => continue,
            FileState::File(Content { document: Some(document), .. })
                if !has_only_comments(document) =>
            {
                document
            }
            FileState::File(Content { document: None, .. })
                if (Content::must_be_text(path)
                    && !artifact.globs.respects_gitignore
                    && !artifact.may_be_binary)
                    || artifact.schema.is_some() =>
            {
                found.push(unreadable(
                    path,
                    "is not UTF-8, nor UTF-16 with a byte-order mark",
                    "save it as UTF-8",
                ));
                continue;
            }
            FileState::Unreadable(cause) => {
                found.push(unreadable(
                    path,
                    &cause.to_string(),
                    "replace it with a readable regular file",
                ));
                continue;
            }
            _ => continue,
        };
        let format = Format::from_path(path);
        if is_wrapped(document.text())
            && !artifact.globs.respects_gitignore
            && !artifact.may_be_malformed
        {
            let cause = "is wrapped in a code fence, so none of its content is parsed";
            found
                .push(unreadable(path, cause, "remove its first and last line").with_line(Some(1)));
            continue;
        }
        // Source trees hold data files that are broken on purpose.
        if (format == Format::FrontMatter || artifact.globs.respects_gitignore)
            && artifact.schema.is_none()
        {
            continue;
        }
        match (document.data(), &artifact.schema) {
            (Err(_), _) if artifact.may_be_malformed => {}
            (Err(error), _) => {
                found.push(
                    unreadable(
                        path,
                        &format!("does not parse: {}", error.message),
                        "fix its syntax",
                    )
                    .with_line(error.line),
                );
            }
            (Ok(data), Some(schema))
                if !matches!(artifact.part, Some(Part { kind: PartKind::Key, .. })) =>
            {
                found.extend(find_schema_violations(schema, data, path, &|pointer| {
                    data::find_pointer_line(format, document.text(), pointer)
                }));
            }
            (Ok(_), _) => {}
        }
    }
    found
}

pub(crate) fn find_schema_violations(
    schema: &Schema,
    data: &Value,
    path: &str,
    find_line: &dyn Fn(&str) -> Option<usize>,
) -> Vec<Finding> {
    const MAX_VALUE_CHARS: usize = 80;
    let validator = match schema.get_validator() {
        Ok(validator) if validator.is_valid(data) => return Vec::new(),
        Ok(validator) => validator,
        Err(diagnostic) => return vec![*diagnostic],
    };
    let violation = |error: jsonschema::ValidationError| {
        let pointer = error.instance_path().as_str();
        let predicate = match error.kind() {
            // The library's own message shortens the list of allowed values.
            jsonschema::error::ValidationErrorKind::Enum { options } => {
                format!("{} is not one of {options}", error.instance())
            }
            _ if error.instance().to_string().len() > MAX_VALUE_CHARS => {
                error.masked_with("the value").to_string()
            }
            _ => error.to_string(),
        };
        let location = if pointer.is_empty() { String::new() } else { format!(" at `{pointer}`") };
        let fix = format!("make it satisfy `schemas/{}`", schema.name);
        Finding::new(code::SCHEMA_INVALID, format!("`{path}`{location}: {predicate}"), fix)
            .with_path(path)
            .with_line(find_line(pointer))
            .with_unattended_fix("make it satisfy the task's schema")
    };
    validator.iter_errors(data).take(MAX_FINDINGS).map(violation).collect()
}
