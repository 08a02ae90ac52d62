//! Invariants of ledgers, their repair, and manifests.

use std::collections::{BTreeMap, HashMap};

use super::{assert_line_in_text, split_fields};
use crate::ledger::{Attribution, Binding, Ledger, LedgerRepair, list_ancestors};
use crate::vfs::{Digest, Overlay, ProjectPath};

/// The input is a ledger file. It is checked as it is, and with its hashes recomputed.
pub fn check_ledger(input: &[u8]) {
    check_repair(input);
    check_repair(recompute_hashes(&String::from_utf8_lossy(input)).as_bytes());
}

fn check_repair(bytes: &[u8]) {
    let ledger = Ledger::parse(bytes);
    if let Some(damage) = &ledger.damage {
        assert_line_in_text(&String::from_utf8_lossy(bytes), damage.line);
    }
    let repair = LedgerRepair::new([bytes]);
    let reopened = Vec::from_iter(repair.find_disputed_phases(|phase| phase == "publish"));
    let repaired = repair.finish("note/ants", &Attribution::default(), reopened);
    assert!(repaired.is_ok(), "{repaired:?}");
    let repaired = Ledger::parse(&repaired.unwrap_or_default());
    assert_eq!(repaired.damage, None);

    let list_stored_events = |ledger: &Ledger| -> HashMap<_, _> {
        let events = (0..ledger.events.len()).map(|index| ledger.get_stored_event(index));
        events.map(|event| (event.hash, event)).collect()
    };
    let kept = list_stored_events(&repaired);
    for (hash, event) in list_stored_events(&ledger) {
        assert_eq!(kept.get(&hash), Some(&event));
    }
    let repair_index = repaired.events.len() - 1;
    assert_eq!(list_ancestors(&repaired.events, repair_index).len(), repair_index);
}

/// Without this, every mutated event would be rejected as edited. References follow the new hashes.
fn recompute_hashes(text: &str) -> String {
    let (mut result, mut replacements) = (String::new(), HashMap::new());
    for line in text.lines() {
        let Some((body, old_hash)) = line.rsplit_once(",\"hash\":\"") else {
            result.extend([line, "\n"]);
            continue;
        };
        let strings =
            body.split('"').map(|part| replacements.get(part).map_or(part, String::as_str));
        let body = strings.collect::<Vec<_>>().join("\"");
        let hash = Digest::of(&body).to_string();
        result.extend([&body, ",\"hash\":\"", &hash, "\"}\n"]);
        replacements.extend(old_hash.get(..hash.len()).map(|old_hash| (old_hash, hash)));
    }
    result
}

/// The input is read as a path on each line, and as the content of a chunk.
pub fn check_manifest(input: &[u8]) {
    let [text] = split_fields(input);
    let paths = text.lines().filter_map(|path| ProjectPath::new(path).ok());
    let members: BTreeMap<_, _> = paths.map(|path| (path.clone(), Digest::of(&*path))).collect();
    let mut binding = Binding {
        artifact: String::new(),
        path: String::new(),
        sha256: None,
        part: None,
        files: members.clone(),
        manifest: Vec::new(),
    };
    let (mut view, chunks) = (Overlay::empty(), binding.extract_manifest());
    for (path, bytes) in &chunks {
        view.set(path.clone(), Some(bytes.clone()));
    }
    assert_eq!(binding.read_members(&view).as_ref(), Some(&members));

    if let Some((path, _)) = chunks.first() {
        view.set(path.clone(), Some(input.to_vec().into()));
        assert!(binding.read_members(&view).is_none_or(|found| found == members));
    }
}
