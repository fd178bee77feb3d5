//! Keeping users' text from steering a terminal.

/// Control characters, and those that turn the direction of writing around.
fn steers(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if steers(letter) { escaped += &spell(letter) } else { escaped.push(letter) }
    }
    escaped
}

/// One line of text, with what would steer a terminal spelt out.
pub(crate) fn safe(text: &str) -> String {
    escape(text, |letter| letter.escape_default().to_string())
}

/// The same JSON. Its own rules escape only the first 32 characters.
pub(crate) fn safe_json(compact: &str) -> String {
    escape(compact, |letter| format!("\\u{:04x}", u32::from(letter)))
}
