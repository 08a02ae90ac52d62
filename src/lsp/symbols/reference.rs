//! The documentation of built-in names, read from the tables of the manual.

use std::collections::HashMap;
use std::sync::LazyLock;

type Reference = LazyLock<HashMap<String, String>>;

static FUNCTIONS: Reference = LazyLock::new(|| {
    parse_tables(include_str!("../../../docs/text-functions.md"), &["", "Function"])
});
static VARIABLES: Reference =
    LazyLock::new(|| parse_tables(include_str!("../../../docs/rules.md"), &["Name"]));

/// Returns the documentation of a function or a property.
pub(super) fn find_function(name: &str) -> Option<&'static str> {
    FUNCTIONS
        .get(name)
        .or_else(|| VARIABLES.get(name).filter(|_| name.starts_with("rule_")))
        .map(String::as_str)
}

/// Returns the documentation of a name in a script's scope.
pub(super) fn find_variable(name: &str) -> Option<&'static str> {
    VARIABLES.get(name).map(String::as_str)
}

/// Reads the tables whose first column has one of `headings`. A name gets the rows that start with it, or
/// else the first row that mentions it.
fn parse_tables(page: &str, headings: &[&str]) -> HashMap<String, String> {
    let split_cells = |row: &str| {
        Vec::from_iter(row.trim_matches('|').split('|').map(|cell| cell.trim().to_owned()))
    };
    let (mut subjects, mut mentions) = (HashMap::<String, String>::new(), HashMap::new());
    let lines = Vec::from_iter(page.lines());
    for table in lines.split(|line| !line.starts_with('|')) {
        let [header, _, rows @ ..] = table else { continue };
        let header = split_cells(header);
        for cells in
            rows.iter().filter(|_| headings.contains(&&*header[0])).map(|row| split_cells(row))
        {
            let text = format_row(&header, &cells);
            let mut names = list_names(&cells[0]);
            names.dedup();
            for name in names {
                let entry = subjects.entry(name).or_default();
                entry.extend([if entry.is_empty() { "" } else { "\n\n" }, &text]);
            }
            for name in cells[1..].iter().flat_map(|cell| list_names(cell)) {
                mentions.entry(name).or_insert_with(|| text.clone());
            }
        }
    }
    mentions.extend(subjects);
    mentions
}

/// Returns the name that starts each piece of code, or that follows its receiver.
fn list_names(cell: &str) -> Vec<String> {
    let names = regex::regex!(r"`(?:(?:\w+\.)?(\w+))?[^`]*`").captures_iter(cell);
    names.filter_map(|found| Some(found.get(1)?.as_str().to_owned())).collect()
}

fn format_row(header: &[String], cells: &[String]) -> String {
    let mut text = cells[..cells.len().min(2)].join(": ");
    for (heading, cell) in header.iter().zip(cells).skip(2).filter(|(_, cell)| cell.contains('`')) {
        text.push_str(&format!(" {heading} {cell}."));
    }
    // A link to another page of the manual has no target in an editor.
    regex::regex!(r"\[([\w ]+)\]\([\w.#-]+\)").replace_all(&text, "$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::find_function;
    use crate::script::{Runtime, Type};

    #[test]
    fn every_member_of_a_text_is_documented() {
        let runtime = Runtime::new(Default::default(), &[]);
        let mut names = runtime.list_property_names(&Type::Text);
        names.extend(runtime.list_function_names(&Type::Text));
        // The rest belong to Rhai's function pointers and introspection.
        names.retain(|name| find_function(name).is_none());
        assert_eq!(names, ["call", "curry", "is_def_fn", "is_def_var", "is_shared", "to_debug"]);
    }
}
