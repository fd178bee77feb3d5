//! Finding the earlier loads of a table, and of a file.

use batch_core::{
    ledger::Manifest,
    store::{FileSearch, PinnedLoad},
};
use diesel::{
    prelude::*,
    sql_types::{Bool, Text},
};

use super::manifest;
use crate::{
    Backend, Connection,
    columns::{escape, from_json, to_json},
    error::DbResult,
};

#[derive(QueryableByName)]
#[diesel(table_name = crate::schema::batch_manifest)]
struct Found {
    id: i64,
    #[diesel(sql_type = Bool)]
    has_commits: bool,
}

#[derive(QueryableByName)]
#[diesel(table_name = crate::schema::batch_manifest)]
struct Document {
    document: String,
}

/// Whether the manifest `m` has committed a record.
const HAS_COMMITS: &str =
    "EXISTS (SELECT 1 FROM batch_progress p WHERE p.visit_id = m.visit_id AND p.read_count > 0)";

pub(crate) fn of_files(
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
    let query = format!(
        "WITH paths AS (SELECT value FROM {paths}), digests AS (SELECT value FROM {digests}), \
         found (id) AS ({} UNION {} UNION SELECT m.id FROM digests w CROSS JOIN {files} AND f.sha256 = w.value) \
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
    let load = |Found { id, has_commits }| {
        Ok(PinnedLoad { stored: manifest::by_id(connection, id)?, has_commits })
    };
    found.into_iter().map(load).collect()
}

/// Takes one step in the index for each table. Destinations that are files sort before them.
pub(crate) fn last_of_tables(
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
            AND table_name || '' IN ($1, $2)
        ORDER BY id DESC"#;
    let found = diesel::sql_query(query)
        .bind::<Text, _>(escape(names[0]))
        .bind::<Text, _>(escape(names[1]))
        .load::<Document>(connection)?;
    found.iter().map(|row| Ok(from_json(&row.document)?)).collect()
}
