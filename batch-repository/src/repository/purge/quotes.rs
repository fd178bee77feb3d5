//! Erasing the values that the history quotes outside the ledger: in messages, checkpoints and manifests.

use std::collections::{HashMap, hash_map::Entry};

use batch_core::{
    ErrorReport, ExecutionContext,
    ledger::{Manifest, Part},
    store::Completion,
};
use diesel::{connection::SimpleConnection, prelude::*};

use super::listed;
use crate::{
    Connection,
    columns::{from_json, to_json},
    error::DbResult,
    schema::{batch_manifest, batch_visit},
    settings::follow_indexes,
};

/// Erases the messages, descriptions and checkpoints of these instances, whose visits are `visits`.
pub(super) fn erase_messages(
    connection: &mut Connection,
    instances: &[i64],
    visits: &[i64],
) -> DbResult<()> {
    let (purged, instances) = (ErrorReport::PURGED_MESSAGE, listed(instances));
    let ending = format!(
        "SET exit_description = '', error_hint = NULL, \
         error_message = CASE WHEN error_message IS NOT NULL THEN '{purged}' END \
         WHERE (exit_description <> '' OR error_message IS NOT NULL)"
    );
    let mut statements = vec![
        format!("UPDATE batch_execution {ending} AND instance_id IN ({instances})"),
        format!(
            "UPDATE batch_refusal SET error_message = '{purged}', error_hint = NULL \
             WHERE instance_id IN ({instances})"
        ),
        format!(
            "UPDATE batch_visit SET exit_description = '' \
             WHERE exit_description <> '' AND instance_id IN ({instances})"
        ),
    ];
    if !visits.is_empty() {
        let (visits, completion) = (listed(visits), to_json(&Completion::default())?);
        statements.push(format!("UPDATE batch_step {ending} AND visit_id IN ({visits})"));
        statements.push(format!(
            "UPDATE batch_progress SET checkpoint = '{{}}', failure = NULL, \
             completion = CASE WHEN completion IS NOT NULL THEN '{completion}' END \
             WHERE visit_id IN ({visits})"
        ));
    }
    follow_indexes(connection)?;
    Ok(connection.batch_execute(&statements.join("; "))?)
}

/// Erases these manifests' ranges of keys, and what their documents quote from the input.
pub(super) fn erase_in_manifests(connection: &mut Connection, manifests: &[i64]) -> DbResult<()> {
    use batch_manifest::{document, id, key_high, key_low, key_prefix, table};
    follow_indexes(connection)?;
    // The write comes first, so that no other process changes a document after it has been read.
    let these = || table.filter(id.eq_any(manifests));
    let no_key = None::<Vec<u8>>;
    diesel::update(these())
        .set((key_prefix.eq(None::<String>), key_low.eq(&no_key), key_high.eq(&no_key)))
        .execute(connection)?;
    for (number, text) in these().select((id, document)).load::<(i64, String)>(connection)? {
        let mut manifest: Manifest = from_json(&text)?;
        manifest.purge()?;
        let purged = document.eq(to_json(&manifest)?);
        diesel::update(table.find(number)).set(purged).execute(connection)?;
    }
    Ok(())
}

/// Erases the values that the steps of these instances have published.
pub(super) fn erase_published(connection: &mut Connection, instances: &[i64]) -> DbResult<()> {
    use batch_visit::{id, instance_id, published, table};
    follow_indexes(connection)?;
    let visits: Vec<(i64, i64, String)> = table
        .filter(instance_id.eq_any(instances).and(published.ne("{}")))
        .select((id, instance_id, published))
        .load(connection)?;
    let mut files = HashMap::new();
    for (visit, instance, text) in visits {
        let files = match files.entry(instance) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(input_files(connection, instance)?),
        };
        let kept = from_json::<ExecutionContext>(&text)?.kept_by_purge(files)?;
        diesel::update(table.find(visit)).set(published.eq(to_json(&kept)?)).execute(connection)?;
    }
    Ok(())
}

fn input_files(connection: &mut Connection, instance: i64) -> DbResult<Vec<Part>> {
    use batch_manifest::{document, instance_id, table};
    let mut files = Vec::new();
    let documents = table.filter(instance_id.eq(instance)).select(document);
    for text in documents.load::<String>(connection)? {
        files.extend(from_json::<Manifest>(&text)?.parts);
    }
    Ok(files)
}
