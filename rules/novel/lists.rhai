// Checks on lists in data files, with each finding at its line.

// `check_item` takes an item of the list at `key`, and returns () or [message, fix].
fn check_items(file, key, check_item) {
    let found = [];
    for (item, i) in file.data.get(key) ?? [] {
        let error = check_item.call(item);
        if error != () { found.push(file.at(`${key}.${i}`).finding(error[0], error[1])); }
    }
    found
}

// The items by their `field`.
fn index_by(items, field) {
    let table = #{};
    for item in items { table[`${item[field]}`] = item; }
    table
}

fn index_by_stem(files) {
    let table = #{};
    for file in files { table[file.stem] = file; }
    table
}

// The items in lists by their `field`.
fn group_by(items, field) {
    let table = #{};
    for item in items {
        let name = `${item[field]}`;
        if name in table { table[name].push(item); } else { table[name] = [item]; }
    }
    table
}

fn check_unique(file, key, field) {
    let seen = #{};
    let found = [];
    for (item, i) in file.data[key] {
        let name = `${item[field]}`;
        if name in seen { found.push(file.at(`${key}.${i}`).finding(`${field} "${name}" is used twice`, "change or remove one")); }
        seen[name] = true;
    }
    found
}

fn sum_numbers(numbers) {
    numbers.reduce(|total, number| total + number, 0)
}

fn pad_number(number, width) {
    let digits = `${number}`;
    while digits.len() < width { digits = "0" + digits; }
    digits
}

fn format_code(content) {
    "`" + content + "`"
}
