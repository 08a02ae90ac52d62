//! The module table in `docs/architecture.md` is the order of imports.

use regex::Regex;

use crate::support::get_repository_root;

#[test]
fn imports_point_down_the_table() {
    let writer =
        std::fs::read_to_string(get_repository_root().join("docs/architecture.md")).unwrap();
    let rows: Vec<&str> = writer.lines().filter_map(|line| line.split('|').nth(1)).collect();
    let row_of = |module: &str| rows.iter().position(|row| row.contains(&format!("`{module}`")));
    let (source, import) =
        (get_repository_root().join("src"), Regex::new(r"crate::([a-z_]+)").unwrap());
    let mut invalid = Vec::new();
    for path in ignore::Walk::new(&source).map(|entry| entry.unwrap().into_path()) {
        let Some(top) = path.strip_prefix(&source).unwrap().iter().next() else { continue };
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        if path.extension().is_none_or(|outcome| outcome != "rs")
            || ["lib", "main"].contains(&module)
            || path.to_string_lossy().ends_with("tests.rs")
        {
            continue;
        }
        let own = row_of(module).unwrap_or_else(|| panic!("the table lacks `{module}`"));
        for used in import.captures_iter(&std::fs::read_to_string(&path).unwrap()) {
            if row_of(&used[1]).is_some_and(|row| row < own) {
                invalid.push(format!("{} uses `{}`", path.display(), &used[1]));
            }
        }
    }
    assert_eq!(invalid, [] as [String; 0]);
}
