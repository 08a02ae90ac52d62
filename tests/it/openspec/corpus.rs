//! A seeded project of damaged changes and specs, for comparing with the real validator.

use std::fs;
use std::path::Path;

const SPEC: &str = "# Loans
## Purpose
Lend tools to members and get them back.

## Requirements
### Requirement: Borrow
The desk SHALL lend a free tool.
#### Scenario: Free tool
- **THEN** it is lent
#### Scenario: Taken tool
- **THEN** it is refused

### Requirement: Return
The desk MUST take a tool back.
#### Scenario: On time
- **THEN** nothing is owed
### Requirement: Fine
The desk SHALL charge for lateness.
#### Scenario: Late
- **THEN** a fine is owed";

const DELTA_SECTIONS: &[&str] = &[
    "## ADDED Requirements
### Requirement: Reserve
The desk SHALL hold a tool.
#### Scenario: Held
- **THEN** nobody else gets it",
    "## MODIFIED Requirements

### Requirement: Borrow
The desk SHALL lend a free tool for a week.
#### Scenario: Free tool
- **THEN** it is lent
#### Scenario: Taken tool
- **THEN** it is refused",
    "## REMOVED Requirements
### Requirement: Fine
**Reason**: nobody paid",
    "## RENAMED Requirements
- FROM: `### Requirement: Return`
- TO: `### Requirement: Hand back`",
    "## MODIFIED Requirements
### Requirement: Hand back
The desk MUST take a tool back at any hour.
#### Scenario: On time
- **THEN** nothing is owed",
];

/// Lines on which two Markdown readers are likely to differ. `@` becomes a requirement's name.
#[rustfmt::skip]
const UNUSUAL_LINES: &[&str] = &[
    "", "  ", "text", "It SHALL work.", "**ID**: 7", "<!-- note -->", "<!--", "-->", "---", "===", "\u{3000}",
    "```", "````", "~~~", "```md", "      ```", "``` a ```", "> ```", "- ```",
    "```\n### Requirement: @\n```", "~~~\n## ADDED Requirements\n~~~", "````\n```\n#### Scenario: Late\n````",
    "#", "# ", "# Title", "## ", "##  ", "## Notes", "##Notes", "### ", "### Notes", "###  ", "#### ", "####", "##### Deep", "####### Seven",
    "## Purpose", "# Purpose", "### purpose", "## Purpose ##", "## Requirements", "# Requirements", "### Requirements", "## Requirements:",
    "## ADDED Requirements", "## modified requirements", "## REMOVED Requirements", "## RENAMED Requirements",
    "## ADDED  Requirements", "##\tADDED Requirements ", "## ADDED Requirements ##", "### ADDED Requirements",
    "### Requirement: @", "###Requirement:@", "### requirement: @ ##", "### Requirement:", "### Requirement: ", "### Requirement：@",
    "### Requirement: @\nIt SHALL work.\n#### Scenario: Other\n- fine", "### Loose\n#### Case\nfine",
    "#### Scenario: Free tool", "#### Taken tool ####", "#### scenario:On time", "#### Scenario: Other\n- fine", "**Scenario: Late**",
    "- `### Requirement: @`", "* ### Requirement: @", "  + `### requirement: @`", "- @",
    "- FROM: `### Requirement: @`", "TO: ### Requirement: @", "- from: `### Requirement: @`", "- TO: @",
    "## RENAMED Requirements\nFROM: ### Requirement: @\n* TO: `### Requirement: @`",
    "## REMOVED Requirements\n- `### Requirement: @`",
    "```a```", "  ```` `a` b", "~~~ `a`", "```\n``` a ```\n```", "--!>", "<!-->", "`<!--`",
    "## Requirements ##", "## Requirements##", "## Purpose #\t", "## Purpose\u{a0}#", "## ##", "### #", "## REMOVED Requirements\u{a0} #",
    "## DEPRECATED Requirements", "## New requirement ##", "## Nonrequirements", "## 新Requirements", "## Requirements notes",
    "## Add Requirements\n### Requirement: @", "## Notes\n###Requirement: @", "## Old Requirements\n###<!-- a --> Requirement: @",
    "## Old Requirements\n<!--\n### Requirement: @\n-->", "<!--\n## Old Requirements\n### Requirement: @",
    "## Old Requirements\n<!-- a --!>\n### Requirement: @", "## Old Requirements\n```\n<!--\n```\n### Requirement: @",
    "###Requirement: @\nIt SHALL work.\n#### Scenario: Other\n- fine",
];

/// Suffixes for every heading of a file. Only some are closing sequences.
const HEADING_SUFFIXES: &[&str] = &[" ##", " #", "\t### ", "\u{a0} #", " #\u{a0}", "##"];

/// Lines between two `---` lines at the start of a file. Only some combinations are front matter.
#[rustfmt::skip]
const FRONT_MATTER_LINES: &[&str] = &[
    "owner: me", "owner: me", "'the owner' :", "\"a b\": [", "负责人: 我", "owner:me", "two words: a", "text", "", "# note", "  # <!--",
    "example: |\n  ```", "example: |\n  ~~~", "note: <!--", "```", "## Notes", "##", "###Requirement: Fine", "--- ", "...",
];

#[rustfmt::skip]
const NAMES: &[&str] = &["Borrow", "Return", "Fine", "Reserve", "Hand back", "return", "Hand  back", "C#", "借用"];

#[rustfmt::skip]
const METADATA: &[&str] = &[
    "", "# skip_specs: true", "schema: spec-driven", "schema: [", "- a list", "words", "created: soon", "skip_specs: true", "skip_specs: false",
    "schema: [\nskip_specs: true", "schema: [\n'skip_specs' : false", "{schema: spec-driven, skip_specs: true}",
    "schema: spec-driven\nskip_specs: yes", "schema: spec-driven\nskip_specs: 'true'", "schema: spec-driven\nskip_specs:",
    "schema: spec-driven\nskip_specs: True", "schema: spec-driven\nskip_specs: true\nskip_specs: true", "schema: spec-driven\nnested:\n  skip_specs: true",
    "preset: team", "preset: unlinked", "preset: Team", "preset:", "preset: ''", "preset: 3", "preset: [team]", "# preset: unlinked", "- preset: unlinked",
    "preset: team\ncreated: soon", "schema: [\npreset: team", "schema: [\n# preset: team", "nested:\n  preset: unlinked", "preset: unlinked\nskip_specs: false",
];

/// What may stand before `skip_specs: true`.
#[rustfmt::skip]
const BESIDE_SKIP: &[&str] = &[
    "schema: spec-driven", "schema: spec-driven\ncreated: 2027-01-31", "schema: spec-driven\ncreated: 31.1.2027", "schema: spec-driven\ncreated:",
    "schema: spec-driven\ngoal: ''", "schema: spec-driven\ngoal: less code\nowner: me", "schema: spec-driven\naffected_areas: [a, b]",
    "schema: spec-driven\naffected_areas: a", "schema: spec-driven\naffected_areas: [1]", "schema: spec-driven\nretire_capabilities: no",
    "schema: spec-driven\ninitiative: {store: a-b, id: c}", "schema: spec-driven\ninitiative: {store: A, id: c}",
    "schema: spec-driven\ninitiative: {store: a, id: c, more: d}", "schema: spec-driven.yaml", "schema: unknown", "schema: 3", "schema: ''", "schema: ../specs",
    "preset: team", "preset: solo", "preset: unlinked", "preset:", "preset: team\nschema: unknown", "preset: team\nschema: stepless", "preset: team\nschema: ''",
    "preset: unlinked\nschema: spec-driven", "preset: team\ncreated: soon", "schema: spec-driven\nx-ticket: 7",
];

/// Links two of the `PRESETS` from a local collection, so that OpenSpec downloads nothing.
const CONFIG: &str = "schema: spec-driven
presets:
  - { path: collection, use: [team] }
  - { path: collection, use: [solo] }
";

const PRESETS: &[&str] = &["team", "solo", "unlinked"];

const STEP: &str = "generates: a.md, description: '', template: a.md";

/// Workflow schemas of the project, by name. `STEP` stands for a step's usual keys.
#[rustfmt::skip]
const WORKFLOWS: &[(&str, &str)] = &[
    ("lean", "artifacts: [{id: a, STEP}, {id: b, STEP, requires: [a]}]\napply: {requires: [b], tracks: null}"),
    ("unparsed", "artifacts: ["),
    ("stepless", "artifacts: []"),
    ("twice", "artifacts: [{id: a, STEP}, {id: a, STEP}]"),
    ("dangling", "artifacts: [{id: a, STEP, requires: [z]}]"),
    ("circular", "artifacts: [{id: a, STEP, requires: [b]}, {id: b, STEP, requires: [a]}]"),
    ("unappliable", "artifacts: [{id: a, STEP}]\napply: {requires: [z]}"),
    ("escaping", "artifacts: [{id: a, generates: ../a.md, description: '', template: a.md}]"),
];

#[rustfmt::skip]
const OTHER_PATHS: &[&str] = &[
    "spec.md", "loans.md", "loans/delta.md", "loans/Spec.md", "loans/NOTES.MD", "loans/spec.txt", "deep/er/spec.md", ".hidden/spec.md", ".gitkeep",
];

struct Generator(u64);

impl Generator {
    fn next_below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn is_one_in(&mut self, chances: usize) -> bool {
        self.next_below(chances) == 0
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.next_below(items.len())]
    }

    fn generate_unusual_line(&mut self) -> String {
        let mut line = self.pick(UNUSUAL_LINES).to_owned();
        while line.contains('@') {
            line = line.replacen('@', self.pick(NAMES), 1);
        }
        line
    }

    fn generate_front_matter(&mut self) -> String {
        let line_count = 1 + self.next_below(3);
        let lines: Vec<_> = (0..line_count).map(|_| self.pick(FRONT_MATTER_LINES)).collect();
        format!("---\n{}\n{}", lines.join("\n"), self.pick(&["---", "---", "---\t", "----"]))
    }

    /// Makes up to three edits, sometimes adds heading suffixes or front matter, then saves the
    /// text as some editor would.
    fn mutate_text(&mut self, text: &str) -> String {
        let mut lines: Vec<String> = text.lines().map(String::from).collect();
        for _ in 0..self.next_below(4).min(lines.len()) {
            let (at, other) = (self.next_below(lines.len()), self.next_below(lines.len()));
            match self.next_below(12) {
                0 => drop(lines.remove(at)),
                1 => lines.insert(at, lines[other].clone()),
                2 => lines.swap(at, other),
                3 => lines[at].insert_str(0, self.pick(&["#", " ", "    ", "> "])),
                4 => lines[at] = lines[at].replacen('#', "", 1),
                5 => lines[at] = lines[at].to_uppercase(),
                6 => lines[at].push_str(self.pick(&[" ", " #", "\t", "\u{a0}", "`"])),
                7 => lines[at] = self.generate_unusual_line(),
                8 => lines.push(self.generate_unusual_line()),
                _ => lines.insert(at, self.generate_unusual_line()),
            }
        }
        if self.is_one_in(10) {
            let suffix = self.pick(HEADING_SUFFIXES);
            for heading in lines.iter_mut().filter(|line| line.starts_with('#')) {
                heading.push_str(suffix);
            }
        }
        if self.is_one_in(8) {
            lines.insert(0, self.generate_front_matter());
        }
        let line_end = self.pick(&["\n", "\n", "\n", "\n", "\n", "\r\n", "\r\n", "\r"]);
        // OpenSpec overlooks a misplaced heading right after a byte-order mark; the pack does not.
        let has_title = lines.first().is_some_and(|line| line == "# Loans");
        let may_mark = has_title || !text.starts_with("# Loans");
        let mark = if self.is_one_in(4) && may_mark { "\u{feff}" } else { "" };
        let last = self.pick(&["\n", ""]);
        format!("{mark}{}{last}", lines.join("\n")).replace('\n', line_end)
    }

    fn generate_delta(&mut self) -> String {
        let first = self.next_below(DELTA_SECTIONS.len());
        let count = 1 + self.next_below(DELTA_SECTIONS.len());
        let sections = DELTA_SECTIONS.iter().cycle().skip(first).take(count);
        self.mutate_text(&sections.copied().collect::<Vec<_>>().join("\n"))
    }

    fn generate_metadata(&mut self) -> String {
        match self.next_below(6) {
            0 | 1 => self.pick(METADATA).to_owned(),
            2 => format!("schema: {}\nskip_specs: true", self.pick(WORKFLOWS).0),
            _ => format!("{}\nskip_specs: true", self.pick(BESIDE_SKIP)),
        }
    }
}

/// Writes `count` changes, and as many specs for them to modify, under `root`.
pub fn write_corpus(root: &Path, seed: u64, count: usize) {
    let save = |path: String, text: &str| {
        let path = root.join("openspec").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    save("config.yaml".into(), CONFIG);
    for name in PRESETS {
        save(format!("collection/presets/{name}.yaml"), "schema: spec-driven\n");
    }
    for (name, body) in WORKFLOWS {
        let text = format!("name: {name}\nversion: 1\n{}\n", body.replace("STEP", STEP));
        save(format!("schemas/{name}/schema.yaml"), &text);
    }
    let mut generator = Generator(seed);
    for n in 0..count {
        let capability = format!("{}loans-{n}", generator.pick(&["", "", "desk/", "a/b/"]));
        save(format!("specs/{capability}/spec.md"), &generator.mutate_text(SPEC));

        let change = format!("changes/c{n}{}", if generator.is_one_in(50) { "/inner" } else { "" });
        save(format!("{change}/tasks.md"), "- [ ] Build it\n");
        if !generator.is_one_in(10) {
            save(format!("{change}/proposal.md"), "Members asked for it.\n");
        }
        let has_metadata = generator.is_one_in(5);
        if has_metadata {
            save(format!("{change}/.openspec.yaml"), &generator.generate_metadata());
        }
        if generator.is_one_in(4) == has_metadata || generator.is_one_in(4) {
            save(format!("{change}/specs/{capability}/spec.md"), &generator.generate_delta());
        }
        if generator.is_one_in(10) {
            let text =
                if generator.is_one_in(2) { generator.generate_delta() } else { "Notes.\n".into() };
            save(format!("{change}/specs/{}", generator.pick(OTHER_PATHS)), &text);
        }
    }
}
