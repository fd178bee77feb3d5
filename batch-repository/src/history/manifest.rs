//! Manifests and their keys, and finding the earlier loads of a table or a file.

use std::collections::BTreeSet;

use batch_core::{
    InstanceId, ManifestId, VisitId,
    ledger::{Destination, KeyBlock, Manifest, StoredManifest},
    report::KeySearch,
    store::{FileSearch, PinnedLoad, WriterState},
};
use chrono::NaiveDateTime;
use diesel::{
    dsl::{exists, sql},
    prelude::*,
    sql_types::{Binary, Bool, Text},
};

use super::WithCursors;
use crate::{
    Backend, Connection,
    columns::{escape, from_json, key_prefix, key_start, to_json, unescape},
    error::DbResult,
    schema::{
        batch_instance, batch_key_block, batch_manifest, batch_progress, batch_row_key_block,
        batch_visit,
    },
};

#[derive(Queryable, Selectable)]
#[diesel(table_name = batch_manifest)]
struct ManifestRow {
    id: i64,
    supersedes: Option<i64>,
    instance_id: i64,
    visit_id: i64,
    #[diesel(select_expression = batch_visit::name)]
    step: String,
    pinned_at: NaiveDateTime,
    document: String,
}

impl ManifestRow {
    fn read(self) -> DbResult<StoredManifest> {
        Ok(StoredManifest {
            id: ManifestId(self.id),
            supersedes: self.supersedes.map(ManifestId),
            instance: InstanceId(self.instance_id),
            visit: VisitId(self.visit_id),
            step: unescape(self.step),
            pinned_at: self.pinned_at.and_utc(),
            manifest: from_json(&self.document)?,
        })
    }
}

pub(crate) fn by_id(connection: &mut Connection, id: i64) -> DbResult<StoredManifest> {
    let row = batch_manifest::table.find(id).inner_join(batch_visit::table);
    row.select(ManifestRow::as_select()).get_result(connection)?.read()
}

pub(crate) fn of_instances(
    connection: &mut Connection,
    instances: &[i64],
) -> DbResult<Vec<StoredManifest>> {
    let rows = batch_manifest::table
        .inner_join(batch_visit::table)
        .filter(batch_manifest::instance_id.eq_any(instances))
        .order(batch_manifest::id)
        .select(ManifestRow::as_select());
    rows.load(connection)?.into_iter().map(ManifestRow::read).collect()
}

/// One manifest for each key form of a table. This takes one step in the index for each form.
pub(crate) fn key_forms(connection: &mut Connection, table: &str) -> DbResult<Vec<StoredManifest>> {
    use batch_manifest::{id, key_form, table_name};
    let (mut found, mut last) = (Vec::new(), None);
    loop {
        let mut next = batch_manifest::table.filter(table_name.eq(escape(table))).into_boxed();
        if let Some(last) = last {
            next = next.filter(key_form.gt(last));
        }
        let next = next.order(key_form).select((id, key_form)).first::<(i64, String)>(connection);
        let Some((number, form)) = next.optional()? else { return Ok(found) };
        found.push(by_id(connection, number)?);
        last = Some(form);
    }
}

#[derive(QueryableByName)]
#[diesel(table_name = batch_manifest)]
struct Near {
    id: i64,
    instance_id: i64,
}

pub(crate) fn near(
    connection: &mut Connection,
    search: &KeySearch<'_>,
) -> DbResult<Vec<(ManifestId, InstanceId)>> {
    let KeySearch { table, form, key, before, most } = *search;
    let (key, before, limit) =
        (key_start(key), before.map_or(i64::MAX, |id| id.0), most.min(1 << 30));
    // SQLite takes $1 as a name, and binds it once. CROSS JOIN keeps it to this order of tables.
    let wanted = format!(
        "m.table_name = $1 AND m.key_form = $2 AND m.id < {before} AND v.manifest_id = m.id"
    );
    let prefixes = (0..=key.len()).map(|length| format!("'{}'", key_prefix(&key[..length], key)));
    let ranges = prefixes.clone().map(|prefix| {
        format!(
            "SELECT * FROM (SELECT m.id, m.instance_id FROM batch_manifest m CROSS JOIN batch_visit v \
             WHERE {wanted} AND v.id = m.visit_id AND m.key_prefix = {prefix} \
             AND m.key_low <= $3 AND m.key_high >= $3 ORDER BY m.id DESC LIMIT {limit}) r UNION ALL "
        )
    });
    let prefixes = prefixes.collect::<Vec<_>>().join(", ");
    let query = format!(
        "{}SELECT m.id, m.instance_id \
         FROM (SELECT DISTINCT visit_id FROM batch_row_key_block \
               WHERE key_prefix IN ({prefixes}) AND substr(low, 1, length($3)) <= $3 AND high >= $3) k \
         CROSS JOIN batch_visit v CROSS JOIN batch_manifest m WHERE v.id = k.visit_id AND {wanted} \
         UNION ALL SELECT m.id, m.instance_id \
         FROM (SELECT DISTINCT visit_id FROM batch_change_block WHERE first_ordinal IS NULL) d \
         CROSS JOIN batch_visit v CROSS JOIN batch_manifest m WHERE v.id = d.visit_id AND {wanted}",
        ranges.collect::<String>()
    );
    let query = diesel::sql_query(query)
        .bind::<Text, _>(escape(table))
        .bind::<Text, _>(escape(form))
        .bind::<Binary, _>(key);
    let rows = query.load::<Near>(connection)?.into_iter();
    let once: BTreeSet<_> =
        rows.map(|row| (ManifestId(row.id), InstanceId(row.instance_id))).collect();
    Ok(once.into_iter().rev().take(most).collect())
}

#[derive(QueryableByName)]
#[diesel(table_name = batch_manifest)]
struct Found {
    id: i64,
    #[diesel(sql_type = Bool)]
    has_commits: bool,
}

/// Whether the manifest `m` has committed a record.
const HAS_COMMITS: &str =
    "EXISTS (SELECT 1 FROM batch_progress p WHERE p.visit_id = m.visit_id AND p.read_count > 0)";

pub(crate) fn loads_of_files(
    connection: &mut Connection,
    search: &FileSearch<'_>,
) -> DbResult<Vec<PinnedLoad>> {
    let elements = |parameter| match connection.backend() {
        Backend::Sqlite => format!("json_each({parameter})"),
        Backend::Postgres => format!("json_array_elements_text({parameter}::json)"),
    };
    let (paths, digests) = (elements("$1"), elements("$2"));
    // CROSS JOIN keeps SQLite to this order of tables.
    let files = "batch_manifest_file f CROSS JOIN batch_manifest m CROSS JOIN batch_visit v \
        WHERE m.id = f.manifest_id AND m.destination = $3 AND v.id = m.visit_id AND v.manifest_id = m.id";
    // The index has only the start of a path, since PostgreSQL limits the size of an entry.
    let newest = |condition| {
        format!(
            "SELECT (SELECT f.manifest_id FROM {files} AND substr(f.path, 1, 500) = substr(w.value, 1, 500) \
             AND f.path = w.value AND {condition} ORDER BY f.manifest_id DESC LIMIT 1) FROM paths w"
        )
    };
    // Planning this takes longer than running it, so a search that cannot find anything is left out.
    let by_digest = match search.digests {
        [] => String::new(),
        _ => format!("UNION SELECT m.id FROM digests w CROSS JOIN {files} AND f.sha256 = w.value"),
    };
    let query = format!(
        "WITH paths AS (SELECT value FROM {paths}), digests AS (SELECT value FROM {digests}), \
         found (id) AS ({} UNION {} {by_digest}) \
         SELECT m.id, {HAS_COMMITS} AS has_commits FROM found CROSS JOIN batch_manifest m \
         WHERE m.id = found.id ORDER BY m.id DESC",
        newest("TRUE"),
        newest(HAS_COMMITS),
    );
    let found = diesel::sql_query(query)
        .bind::<Text, _>(to_json(&search.paths)?)
        .bind::<Text, _>(to_json(&search.digests)?)
        .bind::<Text, _>(to_json(search.destination)?)
        .load::<Found>(connection)?;
    let load =
        |Found { id, has_commits }| Ok(PinnedLoad { stored: by_id(connection, id)?, has_commits });
    found.into_iter().map(load).collect()
}

/// Takes one step in the index for each table. Destinations that are files sort before them.
pub(crate) fn last_loads_of_tables(
    connection: &mut Connection,
    names: [&str; 2],
) -> DbResult<Vec<Manifest>> {
    let query = r#"WITH RECURSIVE known (destination) AS (
            SELECT min(destination) FROM batch_manifest WHERE destination > '{"table"'
            UNION ALL
            SELECT (SELECT min(m.destination) FROM batch_manifest m WHERE m.destination > known.destination)
            FROM known WHERE known.destination IS NOT NULL)
        SELECT document FROM batch_manifest
        WHERE id IN (SELECT (SELECT max(m.id) FROM batch_manifest m WHERE m.destination = known.destination) FROM known)
            AND table_name || '' IN ("#;
    let query = sql::<Text>(query).bind::<Text, _>(escape(names[0])).sql(", ");
    let query = query.bind::<Text, _>(escape(names[1])).sql(") ORDER BY id DESC");
    query.load::<String>(connection)?.iter().map(|document| Ok(from_json(document)?)).collect()
}

pub(crate) fn loads_into(
    connection: &mut Connection,
    destination: &Destination,
    before: Option<ManifestId>,
    most: usize,
) -> DbResult<Vec<PinnedLoad>> {
    let committed = batch_progress::table
        .filter(batch_progress::visit_id.eq(batch_manifest::visit_id))
        .filter(batch_progress::read_count.gt(0));
    let rows = batch_manifest::table
        .inner_join(batch_visit::table)
        .filter(batch_manifest::destination.eq(to_json(destination)?))
        .filter(batch_manifest::id.lt(before.map_or(i64::MAX, |before| before.0)))
        .order(batch_manifest::id.desc())
        .limit(i64::try_from(most).unwrap_or(i64::MAX))
        .select((ManifestRow::as_select(), batch_visit::manifest_id, exists(committed)));
    let load = |(row, current, has_read): (ManifestRow, Option<i64>, bool)| {
        Ok(PinnedLoad { has_commits: has_read && current == Some(row.id), stored: row.read()? })
    };
    rows.load(connection)?.into_iter().map(load).collect()
}

pub(crate) fn writers_after(
    connection: &mut Connection,
    destination: &Destination,
    than: InstanceId,
) -> DbResult<Vec<WriterState>> {
    let slots: Vec<(i64, i32, i64)> = batch_manifest::table
        .inner_join(batch_visit::table.inner_join(batch_progress::table))
        .inner_join(batch_instance::table.on(batch_instance::id.eq(batch_manifest::instance_id)))
        .filter(batch_manifest::destination.eq(to_json(destination)?))
        .filter(batch_manifest::instance_id.gt(than.0))
        .filter(batch_visit::manifest_id.eq(batch_manifest::id.nullable()))
        .order(batch_manifest::instance_id)
        .select((batch_manifest::instance_id, batch_instance::attempts, batch_progress::seq))
        .load(connection)?;
    let writers = slots.chunk_by(|one, next| one.0 == next.0).map(|slots| WriterState {
        instance: InstanceId(slots[0].0),
        attempts: slots[0].1 as u32,
        commits: slots.iter().map(|(.., seq)| *seq as u64).sum(),
    });
    Ok(writers.collect())
}

/// Finds purged manifests by their missing key prefix, which otherwise only an empty input lacks.
pub(crate) fn last_purged(
    connection: &mut Connection,
    table: &str,
    form: &str,
) -> DbResult<Option<InstanceId>> {
    let query = diesel::sql_query(
        "SELECT m.id, m.instance_id FROM batch_manifest m \
         WHERE m.table_name = $1 AND m.key_form = $2 AND m.key_prefix IS NULL \
         AND (SELECT i.purged_at FROM batch_instance i WHERE i.id = m.instance_id) IS NOT NULL \
         ORDER BY m.key_prefix DESC, m.id DESC LIMIT 1",
    );
    let query = query.bind::<Text, _>(escape(table)).bind::<Text, _>(escape(form));
    Ok(query.load::<Near>(connection)?.pop().map(|row| InstanceId(row.instance_id)))
}

/// Defines a function that reads a page of key blocks from one of the two tables that hold them.
macro_rules! key_block_page {
    ($name:ident, $table:ident, $owner:ident: $id:ty) => {
        pub(crate) fn $name(
            connection: &mut Connection,
            owner: $id,
            holding: Option<&[u8]>,
            after: i64,
            size: i64,
        ) -> WithCursors<i64, KeyBlock> {
            use $table::{first_ordinal, high, low, records, table, $owner};
            let mut query =
                table.filter($owner.eq(owner.0).and(first_ordinal.gt(after))).into_boxed();
            if let Some(key) = holding {
                query = query.filter(low.le(key)).filter(high.ge(key));
            }
            let packed = sql::<Binary>(concat!(
                "coalesce((SELECT s.packed FROM batch_shared_keys s WHERE s.digest = ",
                stringify!($table),
                ".digest LIMIT 1), packed)"
            ));
            let columns = (first_ordinal, records, (low, high, packed));
            let rows = query.order(first_ordinal).limit(size).select(columns);
            Ok(rows.load(connection)?.into_iter().map(block_with_cursor).collect())
        }
    };
}

key_block_page!(key_blocks, batch_key_block, manifest_id: ManifestId);
key_block_page!(row_keys, batch_row_key_block, visit_id: VisitId);

/// A block's first ordinal, its number of records, and its least, greatest and packed keys.
type BlockRow = (i64, i64, (Vec<u8>, Vec<u8>, Vec<u8>));

fn block_with_cursor((first, records, (low, high, packed)): BlockRow) -> (i64, KeyBlock) {
    (first, KeyBlock { first: first as u64, records: records as u32, low, high, packed })
}
