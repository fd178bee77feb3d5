//! A column's name as an element's. As in SQL/XML, what a name may not hold is written `_x0020_`.

pub(crate) fn encode(name: &str) -> String {
    let escaped = |(at, letter): (usize, char)| match letter {
        '_' if !name[at..].starts_with("_x")
            || !name[at + 2..].starts_with(|next: char| next.is_ascii_hexdigit()) =>
        {
            letter.to_string()
        }
        'a'..='z'
        | 'A'..='Z'
        | 'À'..='Ö'
        | 'Ø'..='ö'
        | 'ø'..='˿'
        | 'Ά'
        | 'Έ'..='ӿ'
        | 'ぁ'..='ん'
        | '一'..='龥' => letter.to_string(),
        '0'..='9' | '-' | '.' if at > 0 => letter.to_string(),
        ..='\u{ffff}' => format!("_x{:04X}_", u32::from(letter)),
        _ => format!("_x{:06X}_", u32::from(letter)),
    };
    name.char_indices().map(escaped).collect()
}

/// Starts the processing instruction that lists a written document's fields.
const FIELD_LIST: &str = "batchctl-fields";

/// The instruction that lists these fields. NULL has no element, so without it a column of only
/// NULLs would be missing when the document is loaded.
pub(crate) fn field_list(fields: &[String]) -> String {
    let names: Vec<_> = fields.iter().map(|name| encode(name)).collect();
    format!("<?{FIELD_LIST} {}?>", names.join(" "))
}

/// The fields that a processing instruction lists, given its text without `<?` and `?>`.
pub(in crate::format) fn listed_fields(instruction: &str) -> impl Iterator<Item = String> {
    let mut words = instruction.split_ascii_whitespace();
    let is_list = words.next() == Some(FIELD_LIST);
    words.filter(move |_| is_list).map(|name| decode(name).into_owned())
}

pub(in crate::format) fn decode(mut name: &str) -> std::borrow::Cow<'_, str> {
    if !name.as_bytes().windows(2).any(|pair| pair == b"_x") {
        return name.into();
    }
    let mut decoded = String::with_capacity(name.len());
    while let Some(first) = name.chars().next() {
        let (letter, length) = escape_at(name).unwrap_or((first, first.len_utf8()));
        decoded.push(letter);
        name = &name[length..];
    }
    decoded.into()
}

/// The character that an escape at the start stands for, and the escape's length.
fn escape_at(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix("_x")?;
    let digits = rest.bytes().take(7).take_while(u8::is_ascii_hexdigit).count();
    let is_closed = matches!(digits, 4 | 6) && rest[digits..].starts_with('_');
    let code = u32::from_str_radix(&rest[..digits], 16).ok().filter(|_| is_closed)?;
    Some((char::from_u32(code)?, digits + 3))
}
