//! A quick test of whether a cell may be a name of the header or a word for a total.

/// Words, and a set of their last two bytes that rules out nearly every other text at once.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Endings {
    words: Vec<Box<[u8]>>,
    filter: Box<[u64; 256]>,
}

impl Endings {
    pub(super) fn of<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let trimmed = words.map(|word| Self::trim(word.as_bytes()));
        let words: Vec<Box<[u8]>> = trimmed.filter(|it| !it.is_empty()).map(Box::from).collect();
        let mut filter = Box::new([0; 256]);
        words.iter().map(|word| Self::bit(word)).for_each(|(at, bit)| filter[at] |= bit);
        Self { words, filter }
    }

    /// Whether the text is one of the words, or ends in one after a space or a byte order mark.
    #[inline(always)]
    pub(super) fn matches(&self, text: &[u8]) -> bool {
        let is_trimmed = text.last().is_some_and(|last| *last > b' ' && *last != b':');
        let text = if is_trimmed { text } else { Self::trim(text) };
        let (at, bit) = Self::bit(text);
        self.filter[at] & bit != 0 && self.has_ending_of(text)
    }

    #[inline(never)]
    fn has_ending_of(&self, text: &[u8]) -> bool {
        let is_capital_of = |own: &[u8], word: &[u8]| {
            // The first letter of a Cyrillic word takes two bytes.
            own.eq_ignore_ascii_case(word)
                || (own.len() > 4 && !own.is_ascii() && own[2..] == word[2..])
        };
        self.words.iter().any(|word| {
            let Some(start) = text.len().checked_sub(word.len()) else { return false };
            let (before, own) = text.split_at(start);
            !before.last().is_some_and(u8::is_ascii_alphanumeric) && is_capital_of(own, word)
        })
    }

    #[inline(always)]
    fn trim(text: &[u8]) -> &[u8] {
        let text = text.trim_ascii();
        text.strip_suffix(b":").unwrap_or(text)
    }

    #[inline(always)]
    fn bit(text: &[u8]) -> (usize, u64) {
        let hash = match text {
            // A name of one letter is looked for only alone.
            [b' ', last] => usize::from(last | 0x20),
            [.., second, last] => (usize::from(second | 0x20) << 7) ^ usize::from(last | 0x20),
            [last] => usize::from(last | 0x20),
            [] => 0,
        };
        (hash / 64 % 256, 1 << (hash % 64))
    }
}
