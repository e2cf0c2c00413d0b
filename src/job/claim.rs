//! The sole right to write an output on an object store, which cannot publish by renaming.
//!
//! The claim is a small file, which is changed only by conditional writes. Its holder renews it while it runs. Others
//! may take it over once it is given up, its holder is known to be dead, or it has lapsed.

use crate::sources::rebuild::to_json;
use segtools_base::{IoContext, Result, bail, ensure};
use segtools_blockwise::{Lease, Marker, WorkFolder};
use segtools_system::files::random_name;
use segtools_volume::store::{Node, Span};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

/// The name of an image's claim, in its folder. A single file's claim lies beside it, and ends in this.
pub(super) const CLAIM_FILE: &str = "segtools-unfinished";

const RENEWAL_SECONDS: u64 = 30;
/// Longer than a renewal can be throttled, with room for clocks that differ.
const LAPSE_SECONDS: u64 = 300;

/// What the file holds.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Note {
    holder: Option<Holder>,
    /// When the holder last gave a sign of life, in seconds since 1970. `None` once it has given up.
    renewed: Option<u64>,
    /// The key of the unfinished content; empty while other content is being deleted. `None` while nothing has been
    /// touched, so that what lies there is still somebody's result.
    content: Option<String>,
    /// The levels of the result that was given up for it, of which some may be left.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    replaced: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Holder {
    /// A random name for this one claim.
    name: String,
    machine: String,
    work: PathBuf,
    work_id: String,
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Note {
    fn read(file: &Node) -> Result<Option<Self>> {
        let mut bytes = Vec::new();
        if !file.read(Span::Whole { limit: 1 << 16 }, &mut bytes)? {
            return Ok(None);
        }
        // Release 0.1.0 wrote just the key.
        let only_key = |_| Self { content: Some(String::from_utf8_lossy(&bytes).into_owned()), ..Self::default() };
        Ok(Some(serde_json::from_slice(&bytes).unwrap_or_else(only_key)))
    }

    fn write(&self, file: &Node) -> Result<()> {
        file.write(to_json(self).to_string().as_bytes()).map(drop)
    }

    /// Describes the holder, unless `successor` may take its place.
    fn live_holder(&self, successor: &Holder) -> Result<Option<String>> {
        let Some((holder, renewed)) = self.holder.as_ref().zip(self.renewed) else { return Ok(None) };
        let is_on_this_machine = holder.machine == successor.machine;
        // The successor has the lease on its own work folder, so no other run is using that.
        if holder.work == successor.work && (is_on_this_machine || holder.work_id == successor.work_id) {
            return Ok(None);
        }
        let work = holder.work.display();
        match Marker::read(&holder.work) {
            Ok(Some(marker)) if marker.id == holder.work_id => {
                if let Some(process) = WorkFolder::holder(&holder.work)? {
                    return Ok(Some(format!("{process}, with the work folder {work}")));
                }
                // Claiming the folder stops the workers that the dead run left. Another user's may not allow it.
                let _ = WorkFolder::claim(&holder.work, false);
                Ok(None)
            }
            Ok(_) if is_on_this_machine => Ok(None),
            _ => Ok(renewed.saturating_add(LAPSE_SECONDS).checked_sub(now()).map(|left| {
                format!(
                    "with the work folder {work} on another machine; if it is dead, its hold ends in {} s",
                    left + 1
                )
            })),
        }
    }

    /// The content as `successor` may count on it: its records speak only for what its own work folder wrote.
    fn content_for(&self, successor: &Holder) -> Option<String> {
        let is_foreign = self.holder.as_ref().is_some_and(|holder| holder.work_id != successor.work_id);
        self.content.clone().map(|key| if is_foreign { String::new() } else { key })
    }
}

/// What a claim says of the content that some run has begun to write.
pub(super) struct Unfinished {
    /// The id of that run's work folder, once it has deleted what was there before.
    pub writer: Option<String>,
    /// The levels of what was there before.
    pub replaced: Vec<String>,
}

impl Unfinished {
    /// `None` if there is no claim, or its holder has touched nothing.
    pub fn read(file: &Node) -> Result<Option<Self>> {
        let Some(Note { holder, content: Some(key), replaced, .. }) = Note::read(file)? else { return Ok(None) };
        Ok(Some(Self { writer: holder.filter(|_| !key.is_empty()).map(|holder| holder.work_id), replaced }))
    }
}

/// What the claim shares with its heartbeat and with the writers.
struct Held {
    file: Node,
    output: String,
    note: Mutex<Note>,
}

impl Held {
    fn note(&self) -> MutexGuard<'_, Note> {
        self.note.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails if another run has taken the claim over.
    fn check(&self, file: &Node, own: &Note) -> Result<()> {
        let is_held = Note::read(file)?.is_some_and(|found| found.holder == own.holder);
        ensure!(is_held, Refused, "{} was taken over by another run while this one wrote it", self.output);
        Ok(())
    }

    fn replace(&self, note: &mut Note, new: Note) -> Result<()> {
        self.file.transact(|file| self.check(file, &new).and_then(|()| new.write(file)))?;
        *note = new;
        Ok(())
    }

    /// Makes sure of the claim, unless that was done in the last `seconds`.
    fn renew_after(&self, seconds: u64) -> Result<()> {
        let mut note = self.note();
        if note.renewed.is_none_or(|renewed| now().abs_diff(renewed) < seconds) {
            return Ok(());
        }
        let renewed = Note { renewed: Some(now()), ..note.clone() };
        self.replace(&mut note, renewed)
    }
}

/// The thread that renews a claim.
struct Heartbeat {
    /// Dropping this ends the thread.
    stop: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

/// Dropping it gives it up, and leaves the content marked as unfinished.
pub(super) struct Claim {
    held: Arc<Held>,
    heartbeat: Option<Heartbeat>,
}

impl Claim {
    /// Takes the claim in `file` for the run in a work folder. Fails if a live run holds it.
    pub fn take(file: Node, output: &Node, work: &WorkFolder) -> Result<Self> {
        let own = Holder {
            name: random_name(),
            machine: Lease::machine(),
            work: work.path().to_owned(),
            work_id: work.marker.id.clone(),
        };
        let note = file.transact(|file| {
            let found = Note::read(file)?.unwrap_or_default();
            if let Some(holder) = found.live_holder(&own)? {
                bail!(Refused, "{output} is being written by another run ({holder}); wait for it to end, or stop it");
            }
            let note =
                Note { holder: Some(own.clone()), renewed: Some(now()), content: found.content_for(&own), ..found };
            note.write(file).map(|()| note)
        })?;
        let held = Arc::new(Held { file, output: output.to_string(), note: Mutex::new(note) });
        let (stop, stopped) = mpsc::channel();
        let beating = held.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(Duration::from_secs(RENEWAL_SECONDS)) == Err(RecvTimeoutError::Timeout) {
                // If this fails, the next write tries again, and reports it.
                let _ = beating.renew_after(0);
            }
        });
        let thread = thread.cannot("start a thread for", work.path())?;
        Ok(Self { held, heartbeat: Some(Heartbeat { stop, thread }) })
    }

    /// The same node, through which nothing is written once the claim is lost, as it can be by a process that slept.
    pub fn guard(&self, node: &Node) -> Node {
        let held = self.held.clone();
        node.with_permit(move || held.renew_after(2 * RENEWAL_SECONDS))
    }

    /// Whether the unfinished content has this key.
    pub fn has_content(&self, key: &str) -> bool {
        self.held.note().content.as_deref() == Some(key)
    }

    /// Notes that what lies there is being deleted, which has these levels if it is a result.
    pub fn begin_deleting(&self, levels: Vec<String>) -> Result<()> {
        self.change(|note| {
            note.content = Some(String::new());
            note.replaced.extend(levels);
        })
    }

    /// Notes that nothing lies there but content with this key.
    pub fn set_content(&self, key: &str) -> Result<()> {
        self.change(|note| {
            note.content = Some(key.to_owned());
            note.replaced.clear();
        })
    }

    fn change(&self, edit: impl FnOnce(&mut Note)) -> Result<()> {
        let mut note = self.held.note();
        let mut changed = Note { renewed: Some(now()), ..note.clone() };
        edit(&mut changed);
        self.held.replace(&mut note, changed)
    }

    /// Marks the output as finished. Fails if the claim was lost meanwhile.
    pub fn release(mut self) -> Result<()> {
        self.stop_heartbeat();
        self.remove()
    }

    fn remove(&self) -> Result<()> {
        let mut note = self.held.note();
        self.held.check(&self.held.file, &note)?;
        note.renewed = None;
        self.held.file.remove()
    }

    fn stop_heartbeat(&mut self) {
        if let Some(Heartbeat { stop, thread }) = self.heartbeat.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.stop_heartbeat();
        let note = self.held.note().clone();
        // If these fail, the claim ends as a killed run's does.
        let _ = match (&note.renewed, &note.content) {
            (None, _) => Ok(()),
            (_, None) => self.remove(),
            _ => self.held.replace(&mut self.held.note(), Note { renewed: None, ..note }),
        };
    }
}
