//! Editing an output on behalf of a worker that has no file system.

use crate::Result;
use crate::engine::Transaction;
use crate::store::SnapshotReason;
use crate::transition::{Change, LeaseRequest, authorize, report_not_open};
use crate::vfs::Bytes;
use crate::workspace::{FileEdit, VisibleFiles, parse_task_path};

pub(crate) fn edit_output(
    transaction: &Transaction,
    name: &str,
    path: &str,
    edit: FileEdit,
) -> Result<Option<String>> {
    let (store, path) = (transaction.require_store()?, parse_task_path(path)?);
    let (context, phase) = transaction.load_task(name)?;
    let lease = authorize(transaction, LeaseRequest { task: &context.task_id(phase) })?;
    if !lease.is_open() {
        return Err(report_not_open(&lease.task, &lease.worker));
    }
    let old = VisibleFiles::for_open_task(store, &context, phase, &lease)?
        .read_output(&context, phase, &path)?;
    let replaced = old.clone().filter(|_| !matches!(edit, FileEdit::Append(_)));
    let has_crlf = old.as_ref().is_some_and(|old| memchr::memmem::find(old, b"\r\n").is_some());
    let text = edit.apply(&path, old)?;
    let encode = |text: &String| {
        if has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.clone() }
    };
    let bytes = text.as_ref().map(|text| Bytes::new(encode(text).into()));
    if context.route.phases[phase].in_place {
        transaction.commit(&lease.task, &Change::from_files(&lease, [(path, bytes)]))?;
    } else {
        let workspace = store.workspace(&lease);
        store.snapshots().save_files(
            &lease.task,
            SnapshotReason::SetAside,
            replaced.iter().map(|old| (&path, old)),
        )?;
        bytes.map_or_else(|| workspace.remove(&path), |bytes| workspace.put(&path, &bytes))?;
    }
    Ok(text)
}
