// Numbers as headings write them: 12, XII, twelve, twelfth, 十二.

fn get_han_pattern() {
    "[0-9０-９〇○零一二两兩三四五六七八九十廿卅百千壹贰貳叁參肆伍陆陸柒捌玖拾]{1,9}"
}

// Matches in any letter case.
fn get_word_pattern() {
    let word = "(?:(?:thir|four|fif|six|seven|eigh|nine)teen(?:th)?|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ieth)|twel(?:ve|fth)"
        + "|first|second|third|fifth|eighth?|ninth|one|two|three|five|nine|(?:four|six|seven|ten|eleven|hundred)(?:th)?)";
    `(?i:${word}(?:(?:[ -]|[ -]and[ -])${word})*)`
}

fn parse_numeral(numeral) {
    let folded = fold(numeral);
    if folded.is_match("^[0-9]{1,9}$") { return parse_int(folded); }
    if folded.is_match("^[ivxlc]+$") { return parse_roman(folded); }
    if folded.is_match("^[a-z]") { parse_words(folded) } else { parse_han(folded) }
}

fn parse_roman(numeral) {
    let total = 0;
    let previous = 0;
    for letter in numeral {
        let value = [1, 5, 10, 50, 100]["ivxlc".index_of(letter)];
        total += if previous < value { value - 2 * previous } else { value };
        previous = value;
    }
    total
}

fn parse_words(numeral) {
    let stems = #{ on: 1, fir: 1, two: 2, sec: 2, twen: 2, th: 3, fo: 4, fi: 5, si: 6, sev: 7, ei: 8, ni: 9, te: 10, el: 11, twel: 12 };
    let total = 0;
    for word in numeral.replace_regex("-", " ").split(" ") {
        let value = stems.get(word.captures("^(?:on|fir|two|sec|twen|twel|th|fo|fi|si|sev|ei|ni|te|el)?")[0]) ?? 0;
        if word.starts_with("hundred") { total = max(total % 100, 1) * 100; }
        total += if word.contains("teen") { value + 10 } else if word.is_match("t(?:y|ieth)$") { value * 10 } else { value };
    }
    total
}

// Reads 一百零八 by its units, and 一〇八 digit by digit.
fn parse_han(numeral) {
    let total = 0;
    let digits = 0;
    for character in numeral {
        let unit = #{ "十": 10, "拾": 10, "廿": 20, "卅": 30, "百": 100, "千": 1000 }.get(`${character}`);
        if unit == () {
            let forms = ["1一壹", "2二两兩贰貳", "3三叁參", "4四肆", "5五伍", "6六陆陸", "7七柒", "8八捌", "9九玖"];
            digits = digits * 10 + forms.index_of(|form| form.contains(character)) + 1;
        } else {
            total += max(digits, 1) * unit;
            digits = 0;
        }
    }
    total + digits
}
