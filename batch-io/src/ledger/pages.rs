//! The rejects and changes of all passes of a step, a page at a time.

use batch_core::{
    Result,
    ledger::{Change, StoredReject},
    report::{Cursor, Page, RejectGroup, Reports},
};

use super::{Ledger, Pass};

impl Ledger<'_> {
    /// The rejects by kind of reason, the most common first. This does not read the rejects.
    pub fn reject_groups(&self, reports: &dyn Reports) -> Result<Vec<RejectGroup>> {
        let mut merged: Vec<RejectGroup> = Vec::new();
        for PassGroup { number, in_pass } in self.groups_by_pass(reports)?.into_iter().flatten() {
            let Some(same) = merged.iter_mut().find(|group| group.number == number) else {
                merged.push(RejectGroup { number, ..in_pass });
                continue;
            };
            same.varies |= in_pass.varies || in_pass.example != same.example;
            same.committed += in_pass.committed;
            same.blocking += in_pass.blocking;
        }
        merged.sort_by_key(|group| (std::cmp::Reverse(group.len()), group.number));
        Ok(merged)
    }

    /// A page of at most `size` rejects, optionally only from one of the [groups](Self::reject_groups).
    pub fn reject_page(
        &self,
        reports: &dyn Reports,
        group: Option<u32>,
        after: Option<&Cursor>,
        size: usize,
    ) -> Result<Page<StoredReject>> {
        let groups = if group.is_some() { self.groups_by_pass(reports)? } else { Vec::new() };
        self.page(after, size, |at, pass, after, size| {
            let found =
                groups.get(at).into_iter().flatten().find(|known| Some(known.number) == group);
            if group.is_some() && found.is_none() {
                return Ok(Page { items: Vec::new(), next: None });
            }
            let in_pass = found.map(|group| group.in_pass.number);
            let mut page = reports.reject_page(pass.visit.id, in_pass, after, size)?;
            if let Some(source) = self.source_to_name(pass) {
                for stored in &mut page.items {
                    stored.reject.file.get_or_insert_with(|| source.clone());
                }
            }
            Ok(page)
        })
    }

    /// A page of at most `size` [changes](Self::changes).
    pub fn change_page(
        &self,
        reports: &dyn Reports,
        after: Option<&Cursor>,
        size: usize,
    ) -> Result<Page<Change>> {
        self.page(after, size, |_, pass, after, size| {
            reports.change_page(pass.visit.id, after, size)
        })
    }

    /// Gives each pass's groups numbers that hold for the whole step. A kind of reason keeps the
    /// number that it has in the first pass, or else gets the next free one.
    fn groups_by_pass(&self, reports: &dyn Reports) -> Result<Vec<Vec<PassGroup>>> {
        self.check_not_purged()?;
        let (mut patterns, mut by_pass) = (Vec::<(String, u32)>::new(), Vec::new());
        for pass in &self.passes {
            let mut groups = reports.reject_groups(pass.visit.id)?;
            groups.sort_by_key(|group| group.number);
            let is_first = by_pass.is_empty();
            let mut numbered = Vec::new();
            for in_pass in groups {
                let known = patterns.iter().find(|(pattern, _)| *pattern == in_pass.pattern);
                let number = match known {
                    _ if is_first || in_pass.number == RejectGroup::OTHERS => in_pass.number,
                    Some((_, number)) => *number,
                    None => patterns.iter().map(|(_, number)| number + 1).max().unwrap_or(1),
                };
                if patterns.iter().all(|(_, known)| *known != number) {
                    patterns.push((in_pass.pattern.clone(), number));
                }
                numbered.push(PassGroup { number, in_pass });
            }
            by_pass.push(numbered);
        }
        Ok(by_pass)
    }

    /// Fills a page from one pass after another. Past the first pass, a cursor starts with the
    /// position of its pass and a slash.
    fn page<T>(
        &self,
        after: Option<&Cursor>,
        size: usize,
        fetch: impl Fn(usize, &Pass, Option<&Cursor>, usize) -> Result<Page<T>>,
    ) -> Result<Page<T>> {
        self.check_not_purged()?;
        let split = after.and_then(|Cursor(text)| {
            let (pass, place) = text.split_once('/')?;
            Some((pass.parse().ok()?, (!place.is_empty()).then(|| Cursor(place.to_owned()))))
        });
        let (first, mut after): (usize, _) = split.unwrap_or_else(|| (0, after.cloned()));
        let mut items = Vec::new();
        for (at, pass) in self.passes.iter().enumerate().skip(first) {
            let (room, after) = (size - items.len(), after.take());
            let page = fetch(at, pass, after.as_ref(), room.max(1))?;
            if room == 0 && !page.items.is_empty() {
                return Ok(Page { items, next: Some(Cursor(format!("{at}/"))) });
            }
            items.extend(page.items);
            if let Some(Cursor(place)) = page.next {
                let place = if at == 0 { place } else { format!("{at}/{place}") };
                return Ok(Page { items, next: Some(Cursor(place)) });
            }
        }
        Ok(Page { items, next: None })
    }
}

/// A group of one pass's rejects.
struct PassGroup {
    /// The group's number among the groups of the whole step.
    number: u32,
    in_pass: RejectGroup,
}
