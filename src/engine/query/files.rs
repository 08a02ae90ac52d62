//! Reading a task's files. Only what its phase declares, or its workspace holds, can be named.

use crate::derive::{Member, get_task_kind};
use crate::engine::ReadTransaction;
use crate::rules::TaskKind;
use crate::store::PACKAGE_DIRECTORY;
use crate::transition::{Actor, report_not_open};
use crate::workspace::{VisibleFiles, decode_text, parse_task_path};
use crate::{Error, Result};

/// How many files of one artifact are listed.
const MAX_LISTED_FILES: usize = 20;

/// Returns the paths that exist, for each artifact in the order that `explain` lists them.
pub(crate) fn list_artifact_files(
    transaction: &ReadTransaction,
    name: &str,
) -> Result<Vec<Vec<String>>> {
    let (context, phase) = transaction.load_task(name)?;
    let list_paths = |artifact| {
        let members =
            context.get_files(artifact).into_iter().flat_map(|files| files.list_existing());
        members.take(MAX_LISTED_FILES).map(|member| member.path.to_string()).collect()
    };
    Ok(context.route.phases[phase].artifacts().map(list_paths).collect())
}

pub(crate) fn read_artifact_file(
    transaction: &ReadTransaction,
    name: &str,
    path: &str,
    actor: &Actor,
) -> Result<String> {
    let (context, phase) = transaction.load_task(name)?;
    let member = context.route.phases[phase]
        .artifacts()
        .find_map(|artifact| context.get_files(artifact).ok()?.find_member(path));
    let member = member.filter(|_| !(actor.is_agent && transaction.rules().is_hidden(path)));
    let text = member.and_then(Member::content).and_then(|content| content.text());
    text.map(String::from).ok_or_else(|| {
        Error::usage(
            format!("`{path}` is not a text file of `{name}`"),
            "open it from the project directory",
        )
    })
}

pub(crate) fn list_visible_files(
    transaction: &ReadTransaction,
    name: &str,
    actor: &Actor,
) -> Result<VisibleFiles> {
    let (context, phase) = transaction.load_task(name)?;
    let task = context.task_id(phase);
    if let Some(lease) = transaction.get_lease(&task)?
        && lease.worker == actor.name.trim()
        && lease.is_open()
    {
        return VisibleFiles::for_open_task(transaction.require_store()?, &context, phase, &lease);
    }
    let state = transaction.get_subject_state(&context).phases[phase];
    if state.state.is_legal()
        && get_task_kind(&context.route.phases[phase], state) == TaskKind::Decision
    {
        let mut files = VisibleFiles::in_project(&context, phase, &[]);
        files.paths.retain(|path| !(actor.is_agent && transaction.rules().is_hidden(path)));
        Ok(files)
    } else {
        Err(report_not_open(&task, &actor.name))
    }
}

pub(crate) fn read_visible_file(
    transaction: &ReadTransaction,
    name: &str,
    path: &str,
    actor: &Actor,
) -> Result<String> {
    let (path, files) = (parse_task_path(path)?, list_visible_files(transaction, name, actor)?);
    let package_name = path.strip_prefix(PACKAGE_DIRECTORY).and_then(|rest| rest.strip_prefix('/'));
    if let Some((store, package_name)) = transaction.store.as_ref().zip(package_name) {
        let task = transaction.rules().parse_task(name)?.format(transaction.rules());
        if let Some(lease) = transaction.get_lease(&task)?
            && let bytes @ Some(_) = store.workspace(&lease).read_package_file(package_name)?
        {
            return decode_text(&path, bytes);
        }
    }
    files.read_text(&*transaction.deriver.view, &path)
}
