// Who wrote, changed and approved a scene, for its record and for the manifest.

fn is_amendment(revision) {
    revision.kind.ends_with("amendment")
}

// Whether a person changed the meaning since the last task.
fn has_authors_edit(record) {
    (record.get("revisions") ?? []).filter(|revision| revision.kind != "minor-amendment").extract(-1).some(|revision| revision.kind == "amendment")
}

// An amendment of another file keeps the phase done, and changes no word of the draft.
fn list_revisions(phase, candidate, is_imported) {
    let changes = phase.revisions.filter(|revision| !provenance::is_amendment(revision) || !revision.files.is_empty());
    let revisions = changes.map(|revision| if is_imported && !provenance::is_amendment(revision) { #{ by: (), kind: "import" } } else { #{ by: revision.worker, kind: revision.kind } });
    if candidate.exists {
        let written = changes[-1].files.get(candidate.data.path) ?? candidate.data.sha256;
        if written != candidate.data.sha256 { revisions.push(#{ by: (), kind: "edit" }); }
    }
    revisions
}

// The hash of the text as it was last imported, before any amendment.
fn get_imported_hash(phase) {
    phase.revisions.filter(|revision| !provenance::is_amendment(revision) && !revision.files.is_empty()).pop()?.files?.values()?.pop()
}

// The plan's `by` may have changed since the draft was written.
fn find_writer(planned_by, draft, candidate, phases) {
    if planned_by == "author" && candidate.exists && candidate.data.sha256 == draft.sha256 { return "agent"; }
    if planned_by == "agent" && phases.generate.revisions.is_empty() && !phases.write.revisions.is_empty() { "author" } else { planned_by }
}

fn describe_scene(planned_by, draft, candidate, phases, patches, settings) {
    let by = find_writer(planned_by, draft, candidate, phases);
    let is_generated = by == "agent";
    let writer = phases[switch by { "agent" => "generate", "author" => "write", _ => "import" }];
    let revisions = list_revisions(writer, if is_generated { candidate } else { #{ exists: false } }, by == "import");
    // The author's text may build on an agent's.
    if by == "author" { revisions = list_revisions(phases.generate, #{ exists: false }, false) + revisions; }
    let steps = ["promote", "patch-review", patches::get_required_decision(patches, settings)] + if is_generated { ["choose", "review"] } else { [] };
    let approvals = #{};
    for id in steps { if id != () { approvals[id] = #{ by: if id != "promote" { phases[id].worker }, receipt: phases[id].event }; } }
    let is_reviewed_text = is_generated && !(is_amendment(revisions[-1]) && is_amendment(phases.review.revisions[-1]));
    #{
        written_by: by,
        revisions: revisions,
        reviewed: if is_reviewed_text { "this text" } else if is_generated { "an earlier text" } else { "no" },
        approvals: approvals,
        continuity: patches[2].data + #{ writer_session: #{ worker: if by == "import" { () } else { writer.worker }, run: writer.run ?? writer.event, version: writer.round } },
    } + if by == "import" { #{ source_sha256: get_imported_hash(writer) } } else if by != planned_by { #{ planned_by: planned_by } } else { #{} }
}

// `record` may be older than `prose`, whose edit a person then adopted.
fn describe_text(record, prose) {
    let session = record.continuity.writer_session;
    let entry = #{
        scene: record.scene, path: prose.path, sha256: prose.sha256, words: prose.words, writer: session, approvals: record.approvals,
        written_by: record.get("written_by") ?? "agent",
        revisions: record.get("revisions") ?? [#{ by: session.worker, kind: "task" }],
        reviewed: record.get("reviewed") ?? "this text",
    };
    if record.sha256 != prose.sha256 {
        entry.revisions.push(#{ by: (), kind: "edit" });
        if entry.reviewed != "no" { entry.reviewed = "an earlier text"; }
    }
    entry
}

// Nothing while the review is only carried over an amendment, so the file keeps what the reviewer read.
fn render_reviewed_hashes(phase, prose) {
    if phase.state == "done" && phase.event != () && !is_amendment(phase.revisions[-1]) {
        #{ prose: prose.map(|file| file.sha256) }.to_json()
    }
}

// Without `reviewed`, any amendment may have come after the review.
fn build_manifest(part, records, prose, review, reviewed, files) {
    let scenes = records.map(|file, i| provenance::describe_text(file.data, prose[i]));
    let is_amended = scenes.some(|scene| scene.revisions.some(|revision| provenance::is_amendment(revision)));
    #{
        part: part,
        words: lists::sum_numbers(scenes.map(|scene| scene.words)),
        scenes: scenes,
        review: #{ path: review.path, sha256: review.sha256, may_predate_amendments: if reviewed.exists { reviewed.data.prose != scenes.map(|scene| scene.sha256) } else { is_amended } },
        files: files.filter(|file| file.exists).map(|file| #{ name: file.name, sha256: file.sha256 }),
    }
}
