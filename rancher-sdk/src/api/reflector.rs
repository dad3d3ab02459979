//! An in-memory cache that a watch keeps up to date.

use std::collections::BTreeMap;
use std::fmt;
use std::future::ready;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use futures::StreamExt;
use tokio::sync::watch;

use super::{Event, ResourceStream};
use crate::{Error, ErrorKind, Resource, Result};

type ObjectsById<K> = BTreeMap<String, Arc<K>>;

/// Returns a [`Store`] for the objects of `watch`, and the stream of events that updates it.
///
/// The store changes only while the stream is polled, and already reflects each event that the stream returns.
/// `watch` must be a new watch, from which no event has been read.
///
/// ```no_run
/// use rancher_sdk::models::Project;
/// use rancher_sdk::{StoreEvent, reflector};
///
/// # async fn example(client: rancher_sdk::Client) -> rancher_sdk::Result<()> {
/// let (store, mut events) = reflector(client.api::<Project>().watch());
/// while let Some(event) = events.try_next().await? {
///     if let StoreEvent::Deleted(project) = event {
///         println!("{:?} was deleted; {} projects remain", project.name, store.len());
///     }
/// }
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// The stream ends with the permanent error of the [watch](crate::Api::watch).
pub fn reflector<K: Resource>(watch: ResourceStream<Event<K>>) -> (Store<K>, ResourceStream<StoreEvent<K>>) {
    let (sender, receiver) = watch::channel(None);
    let store = Store { objects: Arc::default(), initial_sync: receiver };
    let writer = StoreWriter { objects: store.objects.clone(), initial_sync: sender };
    (store, ResourceStream(watch.filter_map(move |event| ready(writer.apply_event(event).transpose())).boxed()))
}

/// An event of a [`reflector()`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StoreEvent<K> {
    /// The object was added to the store, or replaced its previous version.
    Changed(Arc<K>),
    /// The object was deleted, or no longer matches the watch's filters. This is the last version that the store had.
    Deleted(Arc<K>),
    /// The store reflects the server's current state. Emitted once per connection, after its initial list.
    Synced,
    /// The connection failed or was lost. The store keeps its objects, and the watch reconnects automatically.
    Interrupted(Error),
}

/// The objects of a watch, by ID. [`reflector()`] creates it, and clones share the objects.
///
/// Reads send no request, and can lag behind the server. The store is incomplete until it [is ready](Self::is_ready).
#[derive(Clone)]
pub struct Store<K> {
    objects: Arc<RwLock<ObjectsById<K>>>,
    /// The result of the initial list, or `None` while it is in progress.
    initial_sync: watch::Receiver<Option<Result<()>>>,
}

impl<K> Store<K> {
    /// Returns the object whose [ID](Resource::id) is `id`, such as `c-abc12:p-def34` or `namespace/name`.
    pub fn get(&self, id: &str) -> Option<Arc<K>> {
        self.read_objects().get(id).cloned()
    }

    /// Returns all objects, ordered by ID.
    #[doc(alias = "state")]
    pub fn list(&self) -> Vec<Arc<K>> {
        self.read_objects().values().cloned().collect()
    }

    /// Returns the first object, in the order of IDs, for which `predicate` returns `true`.
    pub fn find(&self, predicate: impl Fn(&K) -> bool) -> Option<Arc<K>> {
        // `predicate` runs without the lock, so that it can read the store too.
        self.list().into_iter().find(|object| predicate(object))
    }

    /// Returns the number of objects.
    pub fn len(&self) -> usize {
        self.read_objects().len()
    }

    /// Returns whether the store has no objects.
    pub fn is_empty(&self) -> bool {
        self.read_objects().is_empty()
    }

    /// Returns whether the store has received the complete initial list.
    pub fn is_ready(&self) -> bool {
        matches!(*self.initial_sync.borrow(), Some(Ok(())))
    }

    /// Waits until the store [is ready](Self::is_ready). Another task must poll the reflector's stream meanwhile.
    ///
    /// # Errors
    ///
    /// The watch's error if it fails permanently before then, or [`Failed`](ErrorKind::Failed) if the stream is dropped.
    pub async fn wait_until_ready(&self) -> Result<()> {
        let mut initial_sync = self.initial_sync.clone();
        let result = initial_sync.wait_for(Option::is_some).await.ok().and_then(|result| result.clone());
        result.unwrap_or_else(|| {
            Err(Error::new(ErrorKind::Failed, "the reflector's stream was dropped before the store was ready"))
        })
    }

    fn read_objects(&self) -> RwLockReadGuard<'_, ObjectsById<K>> {
        self.objects.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K> fmt::Debug for Store<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Store").field("len", &self.len()).field("is_ready", &self.is_ready()).finish()
    }
}

struct StoreWriter<K> {
    objects: Arc<RwLock<ObjectsById<K>>>,
    initial_sync: watch::Sender<Option<Result<()>>>,
}

impl<K: Resource> StoreWriter<K> {
    /// Returns `None` for the deletion of an object that is not in the store.
    fn apply_event(&self, event: Result<Event<K>>) -> Result<Option<StoreEvent<K>>> {
        let lock_objects = || self.objects.write().unwrap_or_else(PoisonError::into_inner);
        Ok(match event.inspect_err(|error| self.finish_initial_sync(Err(error.clone())))? {
            Event::Changed(object) => {
                let object = Arc::new(object);
                lock_objects().insert(object.id().unwrap_or_default().to_owned(), object.clone());
                Some(StoreEvent::Changed(object))
            }
            Event::Deleted(id) => lock_objects().remove(&id).map(StoreEvent::Deleted),
            Event::Synced => {
                self.finish_initial_sync(Ok(()));
                Some(StoreEvent::Synced)
            }
            Event::Interrupted(error) => Some(StoreEvent::Interrupted(error)),
        })
    }

    fn finish_initial_sync(&self, result: Result<()>) {
        self.initial_sync.send_modify(|stored| _ = stored.get_or_insert(result));
    }
}
