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
    diagnostics::{KeyPath, suggest},
    model::{self, Scalar},
};
use crate::options::{FileSpec, ReadSpec, TableSpec};

/// The keys of `read` that apply to every kind of source. The first four choose the kind.
const ANY_SOURCE: [&str; 10] =
    ["file", "table", "query", "rejects", "key", "pin", "order", "types", "timezone", "partitions"];
const OF_DATABASES: [&str; 2] = ["db", "incremental"];
const OF_FILE_TARGETS: [&str; 6] =
    ["format", "delimiter", "null", "layout", "record_path", "sheet"];
const OF_MAPPINGS: [&str; 7] =
    ["rename", "drop", "constants", "lookups", "columns", "filter", "require"];

impl Assembler<'_> {
    pub(super) fn chunk(&self, place: &KeyPath, model: &model::Step) -> Option<Step> {
        for (key, is_given, example) in
            [("read", model.read.is_some(), "file"), ("write", model.write.is_some(), "table")]
        {
            if !is_given {
                self.faults.add_missing(
                    &place.at(key),
                    format!("the step has no {key}"),
                    format!("add {key} = {{ {example} = \"…\" }}"),
                );
            }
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
        if self.faults.keys(place).any(|key| OF_MAPPINGS.contains(&key)) {
            records = records.transform(mapping);
        }
        let step = model
            .chunk_size
            .map(usize::from)
            .into_iter()
            .fold(records.write_boxed(target?), Step::chunk_size);
        let step = model.partitions.or(read.partitions).into_iter().fold(step, Step::partitions);
        Some(model.max_rejects.into_iter().fold(step, Step::max_rejects))
    }

    fn source(&self, place: &KeyPath, read: &model::Read, is_optional: bool) -> Option<Records> {
        let kind = self.one_of(place, "read", &ANY_SOURCE[..4])?;
        self.refuse_keys(place, &format!("a read of {kind}"), |key| match kind {
            "file" => OF_DATABASES.contains(&key),
            "rejects" => !ANY_SOURCE.contains(&key),
            _ => !ANY_SOURCE.contains(&key) && !OF_DATABASES.contains(&key),
        });
        if is_optional && kind != "file" {
            self.faults.add(place, "only a file can be optional", "leave optional out");
        }
        let (key, database) = (place.at(kind), self.database(place, read.db.as_ref()));
        if let Some(patterns) = &read.file {
            let files = ReadSpec { archive: None, ..read.options.clone() }.handle(self.files(
                &key,
                patterns.all(),
                is_optional,
            ));
            let archive = read
                .options
                .archive
                .iter()
                .map(|folder| self.template(&place.at("archive"), &folder.to_string_lossy()));
            return Some(Records::from_files(archive.fold(files, batch_io::Files::archive)));
        }
        if let Some(sql) = &read.query {
            check_sql(sql, database.backend(), &self.values)
                .iter()
                .for_each(|error| self.faults.error(&key, error));
            return Some(database.query(sql));
        }
        if let Some(step) = &read.rejects {
            let readers =
                self.model.step.iter().filter(|step| {
                    step.read.as_ref().is_some_and(|other| !std::ptr::eq(other, read))
                });
            let names: Vec<_> = readers.filter_map(|step| step.name.as_deref()).collect();
            if !names.contains(&step.as_str()) {
                self.faults.add(
                    &key,
                    format!("there is no other step {step:?} that reads records"),
                    suggest(step, &names),
                );
            }
            return Some(Records::rejects_of(step));
        }
        Some(database.table(self.template(&key, read.table.as_ref()?)))
    }

    fn read_options(
        &self,
        step: &KeyPath,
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
            self.one_of(&place.at("incremental"), "incremental", &["column"]);
            Some(Incremental {
                column: rule.column.clone()?,
                overlap: rule.overlap.map(|time| time.0).unwrap_or_default(),
            })
        });
        let mut options =
            ReadOptions { key: read.key.clone(), incremental, ..self.faults.ok(&place, options)? };
        options.file.lead = read.lead.as_ref().map(marked);
        options.file.trailer = read.trailer.as_ref().map(marked);
        self.faults.ok(&place, options.check());
        for (list, controls) in
            [(step.at("control"), &model.control), (place.at("control"), &read.control)]
        {
            for (at, text) in controls.iter().enumerate() {
                let Some(control) = self.expression(&list.at(at), text) else { continue };
                self.faults.ok(&list.at(at), options.check_control(&control, &self.values));
                options.control.push(control);
            }
        }
        Some(options)
    }

    fn target(&self, place: &KeyPath, write: &model::Write) -> Option<Box<dyn Target<Row>>> {
        let kind = self.one_of(place, "write", &["table", "file"])?;
        self.refuse_keys(place, &format!("a write to a {kind}"), |key| {
            !["table", "file", "on_duplicate"].contains(&key)
                && OF_FILE_TARGETS.contains(&key) != (kind == "file")
        });
        if let Some(path) = &write.file {
            let (path, folder) = (self.template(&place.at("file"), path), self.file.folder());
            let layout = write.file_options.layout.as_ref().map(|layout| folder.join(layout));
            let file =
                FileSpec { layout, ..write.file_options.clone() }.apply(FileTarget::new(path));
            return Some(Box::new(self.faults.ok(&place.at("layout"), file)?.relative_to(folder)));
        }
        let scope =
            write.options.scope.as_ref().and_then(|text| self.expression(&place.at("scope"), text));
        scope.iter().for_each(|scope| {
            _ = self.faults.ok(&place.at("scope"), scope.check_filter(&self.values))
        });
        if !write.options.delete_missing {
            self.refuse_keys(place, "a write without delete_missing", |key| key == "max_deletes");
        }
        let options = TableSpec { scope: None, ..write.options.clone() }.options().ok()?;
        let options = TableOptions { create: write.create, scope, ..options };
        let conflicts = options.conflicts();
        conflicts.iter().for_each(|(key, error)| self.faults.error(&place.at(*key), error));
        if !conflicts.is_empty() {
            return None;
        }
        let table = self.template(&place.at("table"), write.table.as_ref()?);
        Some(Box::new(self.database(place, write.db.as_ref()).upsert(table).options(options)))
    }

    fn mapping(&self, step: &KeyPath, model: &model::Step) -> Mapping {
        let faults = self.faults;
        let mut mapping = model
            .rename
            .iter()
            .fold(Mapping::new(), |mapping, (old, new)| mapping.rename(old, new));
        mapping = model.drop.iter().fold(mapping, Mapping::drop);
        // NULL stands in for an expression that does not parse, so that the others can still be checked.
        let parsed = |place: &KeyPath, text: &str| {
            self.expression(place, text).unwrap_or_else(|| "NULL".parse().expect("it is SQL"))
        };
        for (place, name, lookup) in faults.in_order(&step.at("lookups"), &model.lookups) {
            self.one_of(&place, "a lookup", &["table"]);
            let table =
                self.template(&place.at("table"), lookup.table.as_deref().unwrap_or_default());
            let built = Lookup::new(&self.database(&place, lookup.db.as_ref()), table);
            let built = lookup.on.iter().fold(built, |built, (column, text)| {
                built.on(column, parsed(&place.at("on").at(column), text))
            });
            mapping = mapping.lookup(name, if lookup.optional { built.optional() } else { built });
        }
        for (place, name, value) in faults.in_order(&step.at("constants"), &model.constants) {
            let value = match value {
                Scalar::Text(text) if text.contains("${") => {
                    faults.add(
                        &place,
                        "nothing is filled into a constant",
                        format!("write columns = {{ {name} = \":name\" }}"),
                    );
                    continue;
                }
                Scalar::Text(text) => Expression::text(text),
                other => parsed(&place, &other.to_string()),
            };
            mapping = mapping.column(name, value);
        }
        for (place, name, value) in faults.in_order(&step.at("columns"), &model.columns) {
            mapping = mapping.column(name, parsed(&place, &value.to_string()));
        }
        mapping = model
            .filter
            .iter()
            .map(|text| parsed(&step.at("filter"), text))
            .fold(mapping, Mapping::filter);
        for (place, reason, text) in faults.in_order(&step.at("require"), &model.require) {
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
            faults.error(&place, &error.at(clause));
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
