//! The fields of all of a file's objects.

use batch_core::{Error, Result, Setting};

use super::{
    Member, Objects, Pick,
    scan::{self, SyntaxError},
};
use crate::{
    format::{Layout, MAX_FIELDS, Native, ReadRequest, Syntax, json::path, too_many_fields},
    value::quoted,
};

#[derive(Default)]
pub(super) struct FieldDiscovery {
    objects: Objects,
    /// Each pick's name, and whether any record has it.
    fields: Vec<(String, bool)>,
    /// How many of the first fields were asked for. The others were found in the records.
    asked: usize,
    has_records: bool,
    first_problem: Option<(u64, SyntaxError)>,
    /// What the record at hand holds, which counts only if all of it is valid.
    members: Vec<(Result<usize, String>, scan::Value)>,
}

impl FieldDiscovery {
    pub(super) fn new(request: ReadRequest<'_>) -> Self {
        let is_chosen = !request.options.fields.is_empty();
        let mut discovery = Self::default();
        discovery.objects.is_chosen = is_chosen;
        let paths = request.named_fields().filter(|name| !is_chosen && name.contains(['.', '[']));
        for name in request.options.fields.iter().chain(paths) {
            if discovery.fields.iter().any(|(known, _)| known == name) {
                continue;
            }
            // A member's own name may have a point in it.
            discovery.pick(name, Vec::new(), discovery.fields.len());
            let mut steps = path::field_steps(name);
            if let Some(member) = steps.next().filter(|member| member != name) {
                discovery.pick(member, steps.map(str::to_owned).collect(), discovery.fields.len());
            }
            discovery.fields.push((name.clone(), false));
        }
        discovery.asked = discovery.fields.len();
        discovery
    }

    fn pick(&mut self, member: &str, path: Vec<String>, position: usize) -> usize {
        let Objects { members, by_name, .. } = &mut self.objects;
        let at = *by_name.entry(member.to_owned()).or_insert_with(|| {
            members.push(Member { name: member.to_owned(), picks: Vec::new() });
            members.len() - 1
        });
        members[at].picks.push(Pick { position, path, ..Pick::default() });
        at
    }

    #[inline]
    pub(super) fn observe(&mut self, record: &str, line: u64) -> Result<()> {
        let (mut members, mut next) = (std::mem::take(&mut self.members), 0);
        members.clear();
        let scanned = scan::each_member(record, |name, value| {
            let member = self.objects.find(name, next);
            let member = member.filter(|at| self.objects.is_chosen || self.is_whole(*at));
            next = member.map_or(next, |member| member + 1);
            if member.is_some() || !self.objects.is_chosen {
                members.push((member.ok_or_else(|| name.to_owned()), value));
            }
            Ok(())
        });
        match scanned {
            Err(_) if record.trim_ascii().is_empty() => members.clear(),
            Err(problem) => {
                self.first_problem.get_or_insert((line, problem));
                members.clear();
            }
            Ok(()) => self.has_records = true,
        }
        for (member, value) in &members {
            let member = match member {
                Ok(member) => *member,
                Err(name) => self.add(name, line)?,
            };
            for pick in &mut self.objects.members[member].picks {
                let Some(value) = pick.value(record, value) else { continue };
                self.fields[pick.position].1 = true;
                pick.native.absorb(value.kind.native());
            }
        }
        self.members = members;
        Ok(())
    }

    /// Whether there is a field, and a value for each name that was asked for.
    pub(super) fn has_found_all(&self) -> bool {
        self.has_records
            && !self.fields.is_empty()
            && self.fields.iter().all(|(_, is_found)| *is_found)
    }

    /// Whether a member's whole value is a field, and not only a value inside it.
    #[inline]
    fn is_whole(&self, member: usize) -> bool {
        self.objects.members[member].picks.iter().any(|pick| pick.path.is_empty())
    }

    fn add(&mut self, name: &str, line: u64) -> Result<usize> {
        if let Some(known) = self.objects.by_name.get(name).filter(|at| self.is_whole(**at)) {
            return Ok(*known);
        }
        if self.fields.len() >= MAX_FIELDS {
            let hint = format!("choose some with {}", Setting::Fields);
            return Err(too_many_fields(line).with_hint(hint));
        }
        self.fields.push((name.to_owned(), true));
        Ok(self.pick(name, Vec::new(), self.fields.len() - 1))
    }

    pub(super) fn layout(
        mut self,
        request: ReadRequest<'_>,
        syntax: fn(Objects) -> Syntax,
    ) -> Result<Layout> {
        if !self.has_records {
            if let (Some((line, problem)), None) = (self.first_problem, request.columns().next()) {
                let message = format!("it has no valid record; on line {line}, {problem}");
                return Err(Error::failed(message));
            }
            let names = request.names_without_records()?;
            let objects = Objects { width: names.len(), is_chosen: true, ..Objects::default() };
            return Ok(Layout::new(syntax(objects), names));
        }
        let mut notes = Vec::new();
        if self.objects.is_chosen {
            for (name, is_found) in &mut self.fields {
                notes.extend((!*is_found).then(|| format!("no record has {}", quoted(name))));
                *is_found = true;
            }
        }
        // Paths come after the members that they lead into.
        let order = (self.asked..self.fields.len()).chain(0..self.asked);
        let order: Vec<_> = order.filter(|at| self.fields[*at].1).collect();
        let names: Vec<_> = order.iter().map(|at| self.fields[*at].0.clone()).collect();
        if names.is_empty() {
            return Err(Error::failed("its objects have no members"));
        }
        let mut positions = vec![None; self.fields.len()];
        order.iter().enumerate().for_each(|(new, old)| positions[*old] = Some(new));
        let mut natives = vec![Native::default(); names.len()];
        for member in &mut self.objects.members {
            member
                .picks
                .retain_mut(|pick| positions[pick.position].map(|at| pick.position = at).is_some());
            member.picks.iter().for_each(|pick| natives[pick.position].absorb(pick.native));
        }
        let as_json = request.wants_json(&names);
        for pick in self.objects.members.iter_mut().flat_map(|member| &mut member.picks) {
            pick.is_document = as_json[pick.position].unwrap_or(natives[pick.position].documents);
        }
        let objects = Objects { width: names.len(), ..self.objects };
        Ok(Layout { natives, notes, ..Layout::new(syntax(objects), names) })
    }
}
