//! Property tests of the text functions.

use proptest::prelude::{ProptestConfig, prop_assert_eq, proptest};
use proptest::test_runner::RngSeed;

use super::tests::{create_file, evaluate_script};
use crate::test_support::generate_markdown;

const PARTS_LIE_IN_THE_FILE: &str = r#"
    let parts = t.sections + t.items + t.fields + t.lines + t.paragraphs + t.sentences + t.tables;
    for table in t.tables { for row in table.rows { parts += row.fields; row.cells; } }
    for view in [t, t.prose, t.without_code, t.without_comments] { parts += view.find(["a", "字"]) + view.search("."); }
    docx(t);
    epub(t);
    parts.all(|part| part.source == t.slice(part.offset, part.end) && part.line <= part.last_line && part.words >= 0)
"#;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_part_lies_in_the_file(text in generate_markdown()) {
        prop_assert_eq!(evaluate_script(&create_file("a.md", &text), PARTS_LIE_IN_THE_FILE), "true");
    }

    #[test]
    fn splitting_loses_nothing(text in generate_markdown(), size in 1..30) {
        let script = format!(r#"let chunks = t.chunks({size});
            [chunks.join("") == t, chunks.all(|c| c.chars <= {size}), t.split_at("a|^").join("") == t]"#);
        prop_assert_eq!(evaluate_script(&create_file("a.md", &text), &script), "[true, true, true]");
    }
}
