//! Splitting the literals of arrays, ranges, multiranges and composites as the server does.

use std::str::Chars;

/// The items of `{a,"b c",NULL}` in all dimensions, unquoted and without the NULLs.
pub(super) fn array_items(literal: &str, delimiter: char) -> Vec<String> {
    // Bounds may come first, as in `[0:1]={a,b}`.
    let mut letters = literal.split_once('{').unwrap_or_default().1.chars();
    let (mut items, mut item) = (Vec::new(), String::new());
    // The length of the item up to its last character that is not a bare space.
    let mut length = 0;
    let (mut in_quotes, mut is_bare) = (false, true);
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => {
                item.extend(letters.next());
                is_bare = false;
            }
            '"' => (in_quotes, is_bare) = (!in_quotes, false),
            _ if in_quotes => item.push(letter),
            _ if matches!(letter, '{' | '}') || letter == delimiter => {
                item.truncate(length);
                let text = std::mem::take(&mut item);
                if !is_bare || !(text.is_empty() || text.eq_ignore_ascii_case("null")) {
                    items.push(text);
                }
                is_bare = true;
            }
            _ if is_space(letter) => {
                item.extend((!item.is_empty()).then_some(letter));
                continue;
            }
            _ => item.push(letter),
        }
        length = item.len();
    }
    items
}

/// The bounds of `[a,b)` that are not infinite, unquoted.
pub(super) fn range_bounds(literal: &str) -> Vec<String> {
    let inside = literal.trim_start_matches(is_space).strip_prefix(['[', '(']);
    fields(&mut inside.unwrap_or_default().chars(), &[')', ']']).into_iter().flatten().collect()
}

/// The literal of each range in `{[a,b), [c,d)}` that is not `empty`.
pub(super) fn multirange_ranges(literal: &str) -> Vec<String> {
    let (mut ranges, mut rest) = (Vec::new(), literal);
    while let Some(start) = rest.find(['[', '(']) {
        let mut letters = rest[start + 1..].chars();
        fields(&mut letters, &[')', ']']);
        ranges.push(rest[start..rest.len() - letters.as_str().len()].to_owned());
        rest = letters.as_str();
    }
    ranges
}

/// The fields of `(a,,"b c")`, unquoted. A NULL is `None`.
pub(super) fn composite_fields(literal: &str) -> Vec<Option<String>> {
    let inside = literal.trim_start_matches(is_space).strip_prefix('(');
    fields(&mut inside.unwrap_or_default().chars(), &[')'])
}

/// Reads fields with commas between them, up to and including one of the `closing` brackets.
fn fields(letters: &mut Chars<'_>, closing: &[char]) -> Vec<Option<String>> {
    let (mut fields, mut field, mut in_quotes) = (Vec::new(), None::<String>, false);
    while let Some(letter) = letters.next() {
        if !in_quotes && (letter == ',' || closing.contains(&letter)) {
            fields.push(field.take());
            if letter == ',' {
                continue;
            }
            break;
        }
        let text = field.get_or_insert_default();
        match letter {
            '\\' => text.extend(letters.next()),
            '"' if in_quotes && letters.as_str().starts_with('"') => text.extend(letters.next()),
            '"' => in_quotes = !in_quotes,
            _ => text.push(letter),
        }
    }
    fields
}

fn is_space(letter: char) -> bool {
    letter.is_ascii_whitespace() || letter == '\x0b'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_gives_its_items_without_quotes_and_nulls() {
        let items = array_items(r#"[0:1][1:3]={{ a b , "c,} " ,null},{"NULL",\"d\ ,""}}"#, ',');
        assert_eq!(items, ["a b", "c,} ", "NULL", "\"d ", ""]);
        assert_eq!(array_items("{(1,1),(0,0);x}", ';'), ["(1,1),(0,0)", "x"]);
        assert!(array_items("{}", ',').is_empty());
    }

    #[test]
    fn ranges_and_composites_give_their_fields() {
        assert_eq!(range_bounds(r#" ["a]""b",)"#), ["a]\"b"]);
        assert!(range_bounds("empty").is_empty());
        assert_eq!(multirange_ranges(r#"{[1,2), empty, (,")"]}"#), ["[1,2)", r#"(,")"]"#]);
        let fields = composite_fields(r#"( a,,"",b]\))"#);
        let fields: Vec<_> = fields.iter().map(Option::as_deref).collect();
        assert_eq!(fields, [Some(" a"), None, Some(""), Some("b])")]);
    }
}
