//! Manifests and their keys.

use batch_core::{Destination, InstanceId, KeyBlock, ManifestId, StoredManifest, VisitId};
use chrono::NaiveDateTime;
use diesel::prelude::*;

use super::Page;
use crate::{
    Connection,
    columns::{escape, from_json, to_json, unescape},
    fault::Queried,
    schema::{batch_key_block, batch_manifest, batch_progress, batch_visit},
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
    fn read(self) -> Queried<StoredManifest> {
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

#[diesel::dsl::auto_type]
fn is_current() -> _ {
    batch_visit::manifest_id.eq(batch_manifest::id.nullable())
}

pub(super) fn of_instance(
    connection: &mut Connection,
    instance: InstanceId,
) -> Queried<Vec<StoredManifest>> {
    let rows = batch_manifest::table
        .inner_join(batch_visit::table)
        .filter(batch_manifest::instance_id.eq(instance.0))
        .order(batch_manifest::id)
        .select(ManifestRow::as_select());
    rows.load(connection)?.into_iter().map(ManifestRow::read).collect()
}

pub(super) fn for_table(
    connection: &mut Connection,
    table: &str,
    after: i64,
    size: i64,
) -> Page<i64, StoredManifest> {
    let rows = batch_manifest::table
        .inner_join(batch_visit::table)
        .filter(batch_manifest::table_name.eq(escape(table)))
        .filter(batch_manifest::id.gt(after))
        .filter(is_current())
        .order(batch_manifest::id)
        .limit(size)
        .select(ManifestRow::as_select());
    rows.load(connection)?.into_iter().map(|row| Ok((row.id, row.read()?))).collect()
}

pub(super) fn later_writer(
    connection: &mut Connection,
    destination: &Destination,
    than: InstanceId,
) -> Queried<Option<InstanceId>> {
    use batch_progress::{deleted_count, filtered_count, read_count, rejected_count};
    let writer = batch_manifest::table
        .inner_join(batch_visit::table.inner_join(batch_progress::table))
        .filter(batch_manifest::destination.eq(to_json(destination)?))
        .filter(batch_manifest::instance_id.gt(than.0))
        .filter(is_current())
        .filter(read_count.gt(filtered_count + rejected_count).or(deleted_count.gt(0)))
        .order(batch_manifest::instance_id)
        .select(batch_manifest::instance_id);
    Ok(writer.first(connection).optional()?.map(InstanceId))
}

pub(super) fn key_blocks(
    connection: &mut Connection,
    manifest: ManifestId,
    holding: Option<&[u8]>,
    after: i64,
    size: i64,
) -> Page<i64, KeyBlock> {
    use batch_key_block::{first_ordinal, high, low, manifest_id, packed, records, table};
    let mut query =
        table.filter(manifest_id.eq(manifest.0)).filter(first_ordinal.gt(after)).into_boxed();
    if let Some(key) = holding {
        query = query.filter(low.le(key)).filter(high.ge(key));
    }
    let rows = query.order(first_ordinal).limit(size).select((
        first_ordinal,
        records,
        (low, high, packed),
    ));
    let rows = rows.load::<(i64, i64, (Vec<u8>, Vec<u8>, Vec<u8>))>(connection)?.into_iter();
    let blocks = rows.map(|(first, count, bytes)| {
        let (first_record, count) = (first as u64, count as u32);
        (
            first,
            KeyBlock {
                first: first_record,
                records: count,
                low: bytes.0,
                high: bytes.1,
                packed: bytes.2,
            },
        )
    });
    Ok(blocks.collect())
}
