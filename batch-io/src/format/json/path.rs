//! Paths into JSON, such as `data.pages[1].items`. They name a document's records, or a field in one.

/// The members' names, which `joint` parts, and the indexes in a path. An index keeps its brackets.
fn steps(path: &str, joint: char) -> impl Iterator<Item = &str> {
    let steps = path.split(joint).flat_map(|step| {
        let mut name = step.trim_end_matches("[*]").trim_end_matches("[]");
        let mut indexes = Vec::new();
        while let Some(at) = name.rfind('[').filter(|at| index(&name[*at..]).is_some()) {
            indexes.push(&name[at..]);
            name = &name[..at];
        }
        indexes.into_iter().chain([name]).rev()
    });
    steps.filter(|step| !step.is_empty())
}

/// The steps of a record path. It may start with `$`, and have slashes between names with points.
pub(super) fn record_steps(path: &str) -> impl Iterator<Item = &str> {
    let joint = if path.contains('/') { '/' } else { '.' };
    steps(path, joint).filter(|step| !matches!(*step, "$" | "."))
}

/// The steps of a field's path, as a manifest stores them: an index is its digits alone.
pub(super) fn field_steps(path: &str) -> impl Iterator<Item = &str> {
    steps(path, '.').map(|step| if index(step).is_some() { &step[1..step.len() - 1] } else { step })
}

/// The item that a step such as `[1]` leads to, from 0.
pub(super) fn index(step: &str) -> Option<u16> {
    step.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
}

/// The text before, between and after the records at this path.
pub(super) fn envelope(path: &[impl AsRef<str>]) -> [String; 3] {
    let around = |step: &str| match index(step) {
        Some(item) => (format!("[{}", "null,".repeat(item.into())), ']'),
        None => (format!("{{{}:", serde_json::json!(step)), '}'),
    };
    let (opening, closing): (String, Vec<_>) = path.iter().map(|it| around(it.as_ref())).unzip();
    let closing: String = closing.into_iter().rev().collect();
    [format!("{opening}[\n"), ",\n".to_owned(), format!("\n]{closing}\n")]
}
