//! Storing each large block of keys once, so that loading the same keys again adds little to the history.

use std::collections::HashSet;

use batch_core::{VisitId, ledger::KeyBlock};
use diesel::{connection::SimpleConnection, prelude::*};
use sha2::{Digest, Sha256};

use crate::{
    Backend, Connection, database::insert_all, error::DbResult, schema::batch_shared_keys,
};

/// A smaller block stays in its own row, where it costs no further statement.
const LEAST_SHARED_BYTES: usize = 1 << 10;
/// The advisory lock that keeps a purge from deleting keys that a load is about to refer to:
/// "batchkey" in ASCII.
const LOCK: i64 = i64::from_be_bytes(*b"batchkey");

/// Takes the packed keys out of the large blocks, and stores those that are not stored yet. Returns the
/// digest under which each block finds them.
pub(crate) fn share(
    connection: &mut Connection,
    visit: VisitId,
    blocks: &mut [KeyBlock],
) -> DbResult<Vec<Option<Vec<u8>>>> {
    use batch_shared_keys::{digest, packed, table, visit_id};
    let digest_of = |block: &KeyBlock| {
        (block.packed.len() >= LEAST_SHARED_BYTES).then(|| Sha256::digest(&block.packed).to_vec())
    };
    let digests: Vec<_> = blocks.iter().map(digest_of).collect();
    if digests.iter().all(Option::is_none) {
        return Ok(digests);
    }
    lock(connection, "pg_advisory_xact_lock_shared")?;
    let stored = table.filter(digest.eq_any(digests.iter().flatten())).select(digest);
    let mut stored: HashSet<Vec<u8>> = stored.load(connection)?.into_iter().collect();
    let mut rows = Vec::new();
    for (block, shared) in blocks.iter_mut().zip(&digests) {
        let Some(shared) = shared else { continue };
        let keys = std::mem::take(&mut block.packed);
        // Two loads may both store the same keys, under their own visits. So neither waits for the other.
        if stored.insert(shared.clone()) {
            rows.push((digest.eq(shared.clone()), visit_id.eq(visit.0), packed.eq(keys)));
        }
    }
    insert_all!(connection, table, rows)?;
    Ok(digests)
}

/// Deletes up to `most` of the shared keys that no block refers to, and counts them.
pub(crate) fn delete_unused(connection: &mut Connection, most: usize) -> DbResult<usize> {
    lock(connection, "pg_advisory_xact_lock")?;
    let delete = format!(
        "DELETE FROM batch_shared_keys WHERE (digest, visit_id) IN (\
         SELECT digest, visit_id FROM batch_shared_keys s \
         WHERE NOT EXISTS (SELECT 1 FROM batch_key_block b WHERE b.digest = s.digest) \
         AND NOT EXISTS (SELECT 1 FROM batch_row_key_block b WHERE b.digest = s.digest) LIMIT {most})"
    );
    Ok(diesel::sql_query(delete).execute(connection)?)
}

/// On SQLite, a transaction that writes is alone anyway.
fn lock(connection: &mut Connection, function: &str) -> QueryResult<()> {
    match connection.backend() {
        Backend::Postgres => connection.batch_execute(&format!("SELECT {function}({LOCK})")),
        Backend::Sqlite => Ok(()),
    }
}
