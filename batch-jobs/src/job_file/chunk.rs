//! Steps that read and write records.

use batch_core::{
    Target,
    schema::{ColumnType, Field},
};
use batch_flow::Step;
use batch_io::{
    Clause, Expression, FileTarget, Incremental, Lookup, Mapping, Marked, ReadOptions, Records,
    Row, Sources, TableOptions, Tables, check_sql,
};

use super::{
    Assembler, Purpose,
    diagnostics::{Place, suggest},
    model::{self, Scalar},
};
use crate::options::{FileSpec, ReadSpec, TableSpec};

/// The keys of `read` that apply to every kind of source. The first four choose the kind.
const ANY_SOURCE: [&str; 10] =
    ["file", "table", "query", "rejects", "key", "pin", "order", "types", "timezone", "partitions"];
const OF_DATABASES: [&str; 2] = ["db", "incremental"];
const OF_FILE_TARGETS: [&str; 6] =
    ["format", "delimiter", "null", "layout", "record_path", "sheet"];
pub(super) const OF_MAPPINGS: [&str; 7] =
    ["rename", "drop", "constants", "lookups", "columns", "filter", "require"];

impl Assembler<'_> {
    pub(super) fn chunk(&self, place: &Place<'_>, model: &model::Step) -> Option<Step> {
        let sides =
            [("read", model.read.is_some(), "file"), ("write", model.write.is_some(), "table")];
        for (key, _, example) in sides.into_iter().filter(|(_, is_given, _)| !is_given) {
            let advice = format!("add {key} = {{ {example} = \"…\" }}");
            place.at(key).missing(format!("the step has no {key}"), advice);
        }
        let target = model.write.as_ref().and_then(|write| self.target(&place.at("write"), write));
        let mapping = self.mapping(place, model);
        let read = model.read.as_ref()?;
        let options = self.read_options(place, model, read);
        let records = match self.purpose {
            Purpose::Replay(_) => Records::from_spent_stream(),
            Purpose::Check | Purpose::Run(_) => {
                self.source(&place.at("read"), read, model.optional)?
            }
        };
        let records = records.with_options(options?);
        let mut records = Step::chunk(model.name.clone()?).read(records);
        if place.keys().iter().any(|key| OF_MAPPINGS.contains(&key.as_str())) {
            records = records.transform(mapping);
        }
        let step = records.write_boxed(target?);
        let step = model.chunk_size.map(usize::from).into_iter().fold(step, Step::chunk_size);
        let step = model.partitions.or(read.partitions).into_iter().fold(step, Step::partitions);
        Some(model.max_rejects.into_iter().fold(step, Step::max_rejects))
    }

    fn source(&self, place: &Place<'_>, read: &model::Read, is_optional: bool) -> Option<Records> {
        let kind = place.one_of("read", &ANY_SOURCE[..4])?;
        place.refuse_keys(&format!("a read of {kind}"), |key| match kind {
            "file" => OF_DATABASES.contains(&key),
            "rejects" => !ANY_SOURCE.contains(&key),
            _ => !ANY_SOURCE.contains(&key) && !OF_DATABASES.contains(&key),
        });
        if is_optional && kind != "file" {
            place.fault("only a file can be optional", "leave optional out");
        }
        let (key, database) = (place.at(kind), self.database(place, read.db.as_ref()));
        if let Some(patterns) = &read.file {
            let files = self.files(&key, patterns.all(), is_optional);
            let mut files = ReadSpec { archive: None, ..read.options.clone() }.handle(files);
            if let Some(folder) = &read.options.archive {
                files =
                    files.archive(self.template(&place.at("archive"), &folder.to_string_lossy()));
            }
            return Some(Records::from_files(files));
        }
        if let Some(sql) = &read.query {
            check_sql(sql, database.backend(), &self.values)
                .iter()
                .for_each(|error| key.error(error));
            return Some(database.query(sql));
        }
        if let Some(step) = &read.rejects {
            let is_other = |other: &model::Read| !std::ptr::eq(other, read);
            let readers =
                self.model.step.iter().filter(|step| step.read.as_ref().is_some_and(is_other));
            let names: Vec<_> = readers.filter_map(|step| step.name.as_deref()).collect();
            if !names.contains(&step.as_str()) {
                let message = format!("there is no other step {step:?} that reads records");
                key.fault(message, suggest(step, &names));
            }
            return Some(Records::rejects_of(step));
        }
        Some(database.table(self.template(&key, read.table.as_ref()?)))
    }

    fn read_options(
        &self,
        step: &Place<'_>,
        model: &model::Step,
        read: &model::Read,
    ) -> Option<ReadOptions> {
        let (place, plain) = (step.at("read"), TableSpec::default());
        let layout = read.options.layout.as_ref().map(|path| self.file.folder().join(path));
        let options = ReadSpec { layout, ..read.options.clone() }
            .options(model.write.as_ref().map_or(&plain, |write| &write.options));
        let marked = |record: &model::Marked| Marked {
            prefix: record.prefix.clone(),
            fields: record.fields.clone(),
            widths: record.widths.clone(),
        };
        let incremental = read.incremental.as_ref().and_then(|rule| {
            place.at("incremental").one_of("incremental", &["column"]);
            let overlap = rule.overlap.map(|time| time.0).unwrap_or_default();
            Some(Incremental { column: rule.column.clone()?, overlap })
        });
        let mut options = ReadOptions { key: read.key.clone(), incremental, ..place.ok(options)? };
        options.file.lead = read.lead.as_ref().map(marked);
        options.file.trailer = read.trailer.as_ref().map(marked);
        place.ok(options.check());
        for (list, controls) in
            [(step.at("control"), &model.control), (place.at("control"), &read.control)]
        {
            for (at, text) in controls.iter().enumerate() {
                let Some(control) = list.at(at).expression(text) else { continue };
                list.at(at).ok(options.check_control(&control, &self.values));
                options.control.push(control);
            }
        }
        Some(options)
    }

    fn target(&self, place: &Place<'_>, write: &model::Write) -> Option<Box<dyn Target<Row>>> {
        let kind = place.one_of("write", &["table", "file"])?;
        place.refuse_keys(&format!("a write to a {kind}"), |key| {
            !["table", "file", "on_duplicate"].contains(&key)
                && OF_FILE_TARGETS.contains(&key) != (kind == "file")
        });
        if let Some(path) = &write.file {
            let (path, folder) = (self.template(&place.at("file"), path), self.file.folder());
            let layout = write.file_options.layout.as_ref().map(|layout| folder.join(layout));
            let file =
                FileSpec { layout, ..write.file_options.clone() }.apply(FileTarget::new(path));
            return Some(Box::new(place.at("layout").ok(file)?.relative_to(folder)));
        }
        let scope =
            write.options.scope.as_ref().and_then(|text| place.at("scope").expression(text));
        if let Some(scope) = &scope {
            place.at("scope").ok(scope.check_filter(&self.values));
        }
        if !write.options.delete_missing && !write.options.replace {
            place.refuse_keys("a write without delete_missing or replace", |key| {
                key == "max_deletes"
            });
        }
        let options = TableSpec { scope: None, ..write.options.clone() }.options().ok()?;
        let options = TableOptions { create: write.create, scope, ..options };
        let conflicts = options.conflicts();
        conflicts.iter().for_each(|(key, error)| place.at(*key).error(error));
        if !conflicts.is_empty() {
            return None;
        }
        let table = self.template(&place.at("table"), write.table.as_ref()?);
        Some(Box::new(self.database(place, write.db.as_ref()).upsert(table).options(options)))
    }

    fn mapping(&self, step: &Place<'_>, model: &model::Step) -> Mapping {
        let mut mapping = Mapping::new();
        mapping = model.rename.iter().fold(mapping, |mapping, (old, new)| mapping.rename(old, new));
        mapping = model.drop.iter().fold(mapping, Mapping::drop);
        // NULL stands in for an expression that does not parse, so that the others can still be checked.
        let parsed = |place: &Place<'_>, text: &str| {
            place.expression(text).unwrap_or_else(|| "NULL".parse().expect("it is SQL"))
        };
        for (place, name, lookup) in step.at("lookups").in_order(&model.lookups) {
            place.one_of("a lookup", &["table"]);
            let table =
                self.template(&place.at("table"), lookup.table.as_deref().unwrap_or_default());
            let built = Lookup::new(&self.database(&place, lookup.db.as_ref()), table);
            let built = lookup.on.iter().fold(built, |built, (column, text)| {
                built.on(column, parsed(&place.at("on").at(column), text))
            });
            mapping = mapping.lookup(name, if lookup.optional { built.optional() } else { built });
        }
        for (place, name, value) in step.at("constants").in_order(&model.constants) {
            let value = match value {
                Scalar::Text(text) if text.contains("${") => {
                    let advice = format!("write columns = {{ {name} = \":name\" }}");
                    place.fault("nothing is filled into a constant", advice);
                    continue;
                }
                Scalar::Text(text) => Expression::text(text),
                other => parsed(&place, &other.to_string()),
            };
            mapping = mapping.column(name, value);
        }
        for (place, name, value) in step.at("columns").in_order(&model.columns) {
            mapping = mapping.column(name, parsed(&place, &value.to_string()));
        }
        if let Some(text) = &model.filter {
            mapping = mapping.filter(parsed(&step.at("filter"), text));
        }
        for (place, reason, text) in step.at("require").in_order(&model.require) {
            mapping = mapping.require(reason, parsed(&place, text));
        }
        let (declared, is_whole) =
            model.read.as_ref().map(|read| declared_fields(&read.options)).unwrap_or_default();
        for (clause, error) in mapping.check(&self.values, &declared, is_whole) {
            let place = match &clause {
                Clause::Lookup(name) => step.at("lookups").at(name),
                Clause::Column(name) => step.at("columns").at(name),
                Clause::Filter => step.at("filter"),
                Clause::Require(reason) => step.at("require").at(reason),
            };
            place.error(&error.at(clause));
        }
        mapping
    }
}

/// The fields that a job file names, and whether the input has no others.
fn declared_fields(reading: &ReadSpec) -> (Vec<Field>, bool) {
    let typed =
        reading.types.iter().map(|(name, kind)| Field { name: name.clone(), kind: (*kind).into() });
    let untyped =
        reading.fields.iter().filter(|name| reading.types.iter().all(|(typed, _)| typed != *name));
    let untyped = untyped.map(|name| Field { name: name.clone(), kind: ColumnType::Any });
    (typed.chain(untyped).collect(), !reading.fields.is_empty())
}
