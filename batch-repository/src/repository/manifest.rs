//! Storing manifests and their keys.

use batch_core::{
    ManifestId, VisitId,
    ledger::{Destination, KeyBlock, Manifest, Part},
    store::{Lease, Stream},
};
use diesel::prelude::*;

use super::in_batches;
use crate::{
    Connection,
    columns::{escape, key_prefix, key_start, now, to_json},
    commit::shared_keys,
    database::{insert_all, on_backend},
    error::DbResult,
    schema::{batch_key_block, batch_manifest, batch_manifest_file, batch_visit},
};

const BLOCKS_AT_ONCE: usize = 64;

pub(super) fn save(
    connection: &mut Connection,
    lease: &Lease,
    visit: VisitId,
    supersedes: Option<ManifestId>,
    manifest: &Manifest,
    keys: Stream<'_, KeyBlock>,
) -> DbResult<ManifestId> {
    let (document, supersedes) = (to_json(manifest)?, supersedes.map(|id| id.0));
    let current: Option<(i64, Option<i64>, String)> = batch_visit::table
        .inner_join(
            batch_manifest::table.on(batch_visit::manifest_id.eq(batch_manifest::id.nullable())),
        )
        .filter(batch_visit::id.eq(visit.0))
        .select((batch_manifest::id, batch_manifest::supersedes, batch_manifest::document))
        .get_result(connection)
        .optional()?;
    // The same call again, after its answer was lost.
    if let Some((id, ..)) = current.filter(|row| row.1 == supersedes && row.2 == document) {
        return Ok(ManifestId(id));
    }

    let table = match &manifest.destination {
        Some(Destination::Table { name, .. }) => Some(escape(name)),
        Some(Destination::File(_)) | None => None,
    };
    let row = (
        batch_manifest::supersedes.eq(supersedes),
        batch_manifest::instance_id.eq(lease.instance.0),
        batch_manifest::visit_id.eq(visit.0),
        batch_manifest::pinned_at.eq(now()),
        batch_manifest::source.eq(escape(&manifest.source)),
        batch_manifest::records.eq(manifest.records as i64),
        batch_manifest::sha256.eq(escape(&manifest.sha256)),
        batch_manifest::destination.eq(manifest.destination.as_ref().map(to_json).transpose()?),
        batch_manifest::table_name.eq(table),
        batch_manifest::key_form.eq(escape(&manifest.key_form)),
        batch_manifest::document.eq(document),
    );
    let insert =
        diesel::insert_into(batch_manifest::table).values(row).returning(batch_manifest::id);
    let id: i64 = on_backend!(&mut *connection, |connection| insert.get_result(connection))?;
    diesel::update(batch_visit::table.find(visit.0))
        .set(batch_visit::manifest_id.eq(id))
        .execute(connection)?;
    if matches!(manifest.destination, Some(Destination::Table { .. })) {
        let row = |(number, part): (i32, &Part)| {
            (
                batch_manifest_file::manifest_id.eq(id),
                batch_manifest_file::number.eq(number),
                batch_manifest_file::path.eq(escape(&part.path).into_owned()),
                batch_manifest_file::sha256.eq(escape(part.content_digest()).into_owned()),
            )
        };
        let rows: Vec<_> = (0..).zip(&manifest.parts).map(row).collect();
        insert_all!(&mut *connection, batch_manifest_file::table, rows)?;
    }
    let mut range: Option<(Vec<u8>, Vec<u8>)> = None;
    in_batches(keys, BLOCKS_AT_ONCE, |mut blocks| {
        for block in &blocks {
            let bounds = (key_start(&block.low).to_vec(), key_start(&block.high).to_vec());
            let (low, high) = range.take().unwrap_or_else(|| bounds.clone());
            range = Some((low.min(bounds.0), high.max(bounds.1)));
        }
        let digests = shared_keys::share(connection, visit, &mut blocks)?;
        let row = |(block, digest): (KeyBlock, Option<Vec<u8>>)| {
            (
                batch_key_block::manifest_id.eq(id),
                batch_key_block::first_ordinal.eq(block.first as i64),
                batch_key_block::records.eq(i64::from(block.records)),
                batch_key_block::low.eq(block.low),
                batch_key_block::high.eq(block.high),
                batch_key_block::packed.eq(block.packed),
                batch_key_block::digest.eq(digest),
            )
        };
        let rows: Vec<_> = blocks.into_iter().zip(digests).map(row).collect();
        Ok(insert_all!(&mut *connection, batch_key_block::table, rows)?)
    })?;
    if let Some((low, high)) = range {
        diesel::update(batch_manifest::table.find(id))
            .set((
                batch_manifest::key_prefix.eq(key_prefix(&low, &high)),
                batch_manifest::key_low.eq(&low),
                batch_manifest::key_high.eq(&high),
            ))
            .execute(connection)?;
    }
    Ok(ManifestId(id))
}
