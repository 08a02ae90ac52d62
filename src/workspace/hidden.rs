//! The files that a task's worker must not see.

use crate::Result;
use crate::derive::SubjectContext;
use crate::rules::{ArtifactId, PhaseId};
use crate::vfs::ProjectPath;

/// Includes other subjects' files of a hidden artifact, unless the phase declares them as its own.
pub(super) fn is_hidden(context: &SubjectContext, phase: PhaseId, path: &str) -> bool {
    let (rules, artifacts) = (&context.route.phases[phase], &context.route.artifacts);
    let is_own = |artifact: ArtifactId| {
        context.bind_globs(artifact).is_some_and(|globs| globs.is_match(path))
    };
    let is_declared = || {
        rules.artifacts().any(|artifact| {
            !artifacts[artifact].is_untracked()
                && artifacts[artifact].changes.is_none()
                && is_own(artifact)
        })
    };
    let is_of_other_subject = |artifact: ArtifactId| {
        artifacts[artifact].list.is_none()
            && artifacts[artifact].globs.is_match(path)
            && !is_declared()
    };
    rules.hidden.iter().any(|&input| is_own(input) || is_of_other_subject(input))
}

/// Other subjects' files are listed only for work in place, since a workspace never has them.
pub(crate) fn list_hidden_paths(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Vec<ProjectPath>> {
    let (rules, mut paths) = (&context.route.phases[phase], Vec::new());
    for &input in &rules.hidden {
        paths.extend(context.get_files(input)?.list_existing().map(|member| member.path.clone()));
        if rules.in_place {
            let all_paths =
                context.route.artifacts[input].globs.list_paths(&*context.deriver.view)?;
            paths.extend(all_paths.into_iter().filter(|path| is_hidden(context, phase, path)));
        }
    }
    Ok(paths)
}
