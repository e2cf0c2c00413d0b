//! Changing an object store that others may be changing too.

use super::transport::has_status;
use super::{Remote, stamp};
use crate::store::{Node, Stamp};
use http::StatusCode;
use object_store::Error::{AlreadyExists, NotImplemented, Precondition};
use object_store::{ObjectMeta, PutMode, PutPayload, UpdateVersion};
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_base::encoding::mix;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// Each time that an attempt is outrun another writer has got through, so this is about how many may meet.
const MOST_ATTEMPTS: u64 = 200;

/// Fails if this process may no longer write.
pub(super) type Permit = Arc<dyn Fn() -> Result<()> + Send + Sync>;

/// One attempt at a change.
#[derive(Default)]
pub(super) struct Transaction {
    /// For each key that was read, the way to write it only if it is still the same.
    conditions: Mutex<FxHashMap<String, PutMode>>,
    is_outrun: AtomicBool,
}

fn version(object: &ObjectMeta) -> UpdateVersion {
    UpdateVersion { e_tag: object.e_tag.clone(), version: object.version.clone() }
}

impl Transaction {
    pub fn note_read(&self, key: &str, found: Option<&ObjectMeta>) {
        let condition = found.map_or(PutMode::Create, |object| PutMode::Update(version(object)));
        self.conditions.lock().unwrap_or_else(PoisonError::into_inner).insert(key.to_owned(), condition);
    }

    fn take_condition(&self, key: &str) -> Option<PutMode> {
        self.conditions.lock().unwrap_or_else(PoisonError::into_inner).remove(key)
    }
}

impl Remote {
    pub(super) fn ask_permit(&self) -> Result<()> {
        self.permit.as_ref().map_or(Ok(()), |permit| permit())
    }

    /// Writes a value in one request.
    pub(super) fn put(&self, key: &str, value: &PutPayload) -> object_store::Result<()> {
        let put = |mode: &PutMode| {
            self.send(key, async |client, path| client.objects.put_opts(path, value.clone(), mode.clone().into()).await)
        };
        let Some(transaction) = &self.transaction else { return put(&PutMode::Overwrite).map(drop) };
        let Some(condition) = transaction.take_condition(key) else { return put(&PutMode::Overwrite).map(drop) };
        let Err(cause) = put(&condition) else { return Ok(()) };
        if self.lacks_conditions(key, &condition, &cause) {
            return put(&PutMode::Overwrite).map(drop);
        }
        transaction.is_outrun.store(matches!(cause, AlreadyExists { .. } | Precondition { .. }), Ordering::Relaxed);
        Err(cause)
    }

    /// Whether a write failed only because the server does not know conditions, or refuses one that holds.
    fn lacks_conditions(&self, key: &str, condition: &PutMode, cause: &object_store::Error) -> bool {
        match (cause, condition) {
            (NotImplemented { .. }, _) => true,
            (Precondition { .. }, PutMode::Update(read)) => {
                self.describe(key).is_ok_and(|now| now.as_ref().map(version).as_ref() == Some(read))
            }
            _ => has_status(cause, StatusCode::NOT_IMPLEMENTED),
        }
    }
}

impl Node {
    fn in_store(&self, store: Remote) -> Self {
        Self { store: Arc::new(store), key: self.key.clone() }
    }

    /// Runs `change`, which reads and writes small files through the node that it is given. On an object store, a file
    /// is written only if it is still as it was read; if not, `change` runs again. A local folder needs a lock instead.
    pub fn transact<T>(&self, mut change: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        let Some(remote) = self.store.as_remote() else { return change(self) };
        let mut attempts = 0;
        loop {
            let transaction = Arc::new(Transaction::default());
            let result = change(&self.in_store(Remote { transaction: Some(transaction.clone()), ..remote.clone() }));
            attempts += 1;
            if !transaction.is_outrun.load(Ordering::Relaxed) || attempts == MOST_ATTEMPTS {
                return result;
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(..20 * attempts.min(25))));
        }
    }

    /// The same node of an object store, at and below which nothing is written or deleted once `permit` fails.
    pub fn with_permit(&self, permit: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        let Some(remote) = self.store.as_remote() else { return self.clone() };
        self.in_store(Remote { permit: Some(Arc::new(permit)), ..remote.clone() })
    }

    /// Like the file's stamp, but it also changes when the same bytes are written again.
    pub fn revision(&self) -> Result<Option<Stamp>> {
        let Some(remote) = self.store.as_remote() else { return self.stamp() };
        Ok(remote.describe(&self.key)?.map(|object| mix([stamp(&object), object.last_modified.timestamp() as u64])))
    }
}
