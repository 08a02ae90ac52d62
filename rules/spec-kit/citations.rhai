// The ids of stories, requirements and tasks in a task's text.

fn list_stories(text) {
    let numbers = [];
    for hit in text.search(#"(?i)(?-u:\b)(?:US-?|User\s+Story\s*)0*(\d+)(?-u:\b)"#) { numbers.push(hit.groups[1]); }
    remove_duplicates(numbers)
}

fn list_requirements(text) {
    expand_ranges(text, "N?FR-")
}

// The tasks after "depends on", "after", "requires" or "blocked by".
fn list_prerequisites(text) {
    let ids = [];
    for hit in text.search(#"(?i)(?:depend(?:s|ent|ency|encies)?(?:\s+on)?|after|requires|blocked\s+by|依赖于?|依賴於?)[:：\s]*((?:[*`]*T(?:ASK)?-?\d[0-9a-z.]*[*`]*(?:[\s,，、&+/–~-]|and|through|to)*)+)"#) {
        ids += expand_ranges(hit.group(1), "T(?:ASK)?-?");
    }
    remove_duplicates(ids)
}

// `FR-001 to FR-003` stands for three ids. `prefix` is a regex.
fn expand_ranges(text, prefix) {
    let ids = [];
    for hit in text.search(`(?-u:\b)(${prefix})(\d+(?:[a-z]|\.\d+)?)(?:\s*(?:[–~-]|\.\.+|to|through)\s*${prefix}(\d{1,6}))?`) {
        let groups = hit.groups;
        ids.push(groups[1] + groups[2]);
        if groups[3] == "" || !groups[2].is_match(#"^\d{1,6}$"#) { continue; }
        for number in parse_int(groups[2]) + 1..=min(parse_int(groups[3]), parse_int(groups[2]) + 999) {
            let digits = `${number}`;
            while digits.len() < groups[2].len() { digits = "0" + digits; }
            ids.push(groups[1] + digits);
        }
    }
    remove_duplicates(ids)
}

fn remove_duplicates(values) {
    if values.len() < 2 { return values; }
    let seen = #{};
    let unique = [];
    for value in values {
        if value !in seen { unique.push(value); }
        seen[value] = true;
    }
    unique
}
