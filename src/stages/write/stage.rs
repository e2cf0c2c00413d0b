//! The tasks of the write stage.

use super::encoding::{ChunkVisitor, Encoding};
use super::files::OpenFiles;
use super::record::WriteRecord;
use super::stored::present_files;
use super::{Briefing, Content, WriteSpec};
use crate::sources::rebuild::to_json;
use crate::stages::blocks;
use rayon::ThreadPool;
use segtools_base::{ErrorKind, Result, error};
use segtools_blockwise::{Needs, Outcome, Record, Resources, Stage, Worker};
use segtools_grid::Region;
use segtools_volume::store::Node;
use segtools_volume::write::ArrayWriter;
use serde_json::Value;
use std::path::Path;
use std::sync::mpsc;

/// What a thread that only stores files takes beside them.
const STORING_THREAD_BYTES: u64 = 256 << 10;

pub(super) struct WriteStage<'a> {
    encoding: Encoding<'a>,
    briefing: &'a Briefing,
    pub writer: ArrayWriter,
}

/// A piece that another thread has encoded.
#[derive(Default)]
struct EncodedPiece {
    chunks: Vec<EncodedChunk>,
    undefined: u64,
}

struct EncodedChunk {
    region: Region,
    bytes: Option<Vec<u8>>,
}

/// Encodes all the pieces of a task's box, in order, and returns the number of its undefined voxels.
type TaskEncoder<'a> = dyn FnMut(&Region, &mut ChunkVisitor) -> Result<u64> + 'a;

impl<'a> WriteStage<'a> {
    pub fn open(spec: &'a WriteSpec, content: Content<'a>, briefing: &'a Briefing) -> Result<Self> {
        let path = Path::new(&spec.root);
        let root = if path.is_absolute() { Node::local(path, path)? } else { Node::writable(path, &spec.access)? };
        let mut writer = ArrayWriter::new(spec.array.clone(), root.child(&spec.path))?;
        writer.is_new = briefing.is_new;
        Ok(Self { encoding: Encoding { spec, content }, briefing, writer })
    }

    fn spec(&self) -> &WriteSpec {
        self.encoding.spec
    }

    fn write(
        &self,
        task: u64,
        encode: &mut TaskEncoder,
        pool: Option<&ThreadPool>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let region = self.spec().grid().region(task);
        let mut files = OpenFiles::new(&self.writer, pool);
        let stamp = self.encoding.content.stamp(&region)?;
        let undefined = encode(&region, &mut |chunk, encoded| files.add(chunk, encoded))?;
        files.store_complete()?;
        WriteRecord::put(stamp, undefined, &mut files.stored.numbers, &mut outcome.record);
        outcome.unsynced = files.stored.unsynced;
        Ok(())
    }

    /// Encodes on this thread.
    fn plain_encoder(&self, memory: u64) -> Result<Box<TaskEncoder<'_>>> {
        let mut encode = self.encoding.encoder(memory)?;
        Ok(Box::new(move |region, visit| region.tiles(self.spec().piece).map(|piece| encode(&piece, visit)).sum()))
    }

    /// Encodes on threads that take the pieces in turn, each with `memory`. The chunks still come in order.
    fn encode_on_threads(&self, region: &Region, threads: usize, memory: u64, visit: &mut ChunkVisitor) -> Result<u64> {
        let pieces = || region.tiles(self.spec().piece);
        std::thread::scope(|scope| {
            let mut results = Vec::new();
            for first in 0..threads {
                let (sender, receiver) = mpsc::sync_channel(0);
                let own_pieces = pieces().skip(first).step_by(threads);
                let work =
                    move || self.encode_for(own_pieces, memory, &sender).map_err(|cause| sender.send(Err(cause))).ok();
                let started = std::thread::Builder::new().spawn_scoped(scope, work);
                started.map_err(|cause| error!(Io, "cannot start a thread: {cause}; pass a lower --threads"))?;
                results.push(receiver);
            }
            let mut undefined = 0;
            for (_, result) in pieces().zip(results.iter().cycle()) {
                // A sender is dropped unused only by a panic, which the scope passes on.
                let Ok(piece) = result.recv() else { break };
                let piece: EncodedPiece = piece?;
                undefined += piece.undefined;
                piece.chunks.iter().try_for_each(|chunk| visit(&chunk.region, chunk.bytes.as_deref()))?;
            }
            Ok(undefined)
        })
    }

    /// Encodes pieces for another thread, as long as that takes them.
    fn encode_for(
        &self,
        pieces: impl Iterator<Item = Region>,
        memory: u64,
        taker: &mpsc::SyncSender<Result<EncodedPiece>>,
    ) -> Result<()> {
        let mut encode = self.encoding.encoder(memory)?;
        for piece in pieces {
            let mut encoded = EncodedPiece::default();
            encoded.undefined = encode(&piece, &mut |&region, bytes| {
                encoded.chunks.push(EncodedChunk { region, bytes: bytes.map(<[u8]>::to_vec) });
                Ok(())
            })?;
            if taker.send(Ok(encoded)).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// A worker for tasks that have several pieces, such as large shards.
    fn worker_for_pieces(&self, memory: u64, threads: usize) -> Result<Worker<'_>> {
        let piece_bytes = self.encoding.piece_voxels() * self.spec().array.dtype.size() as u64;
        let for_threads = memory.saturating_sub(self.writer.memory() + piece_bytes);
        let threads = threads.min((for_threads / (self.encoding.needs().per_task + piece_bytes)) as usize);
        if threads < 2 {
            return self.worker(memory);
        }
        let share = for_threads / threads as u64 - piece_bytes;
        Ok(Box::new(move |task, outcome| {
            let mut encode =
                |region: &Region, visit: &mut ChunkVisitor| self.encode_on_threads(region, threads, share, visit);
            match self.write(task, &mut encode, None, outcome) {
                Err(cause) if cause.kind() == ErrorKind::Memory => self.worker(memory)?(task, outcome),
                other => other,
            }
        }))
    }

    /// A worker that stores up to so many of a task's files at once.
    fn worker_for_files(&self, memory: u64, threads: usize) -> Result<Worker<'_>> {
        let per_file = self.writer.memory() + STORING_THREAD_BYTES;
        let threads = threads.min((memory.saturating_sub(self.needs().per_task) / 2 / per_file) as usize);
        let pool = (threads > 1).then(|| Resources::pool(threads)).transpose()?;
        let for_files = if threads > 1 { threads as u64 * per_file } else { self.writer.memory() };
        let mut encode = self.plain_encoder(memory.saturating_sub(for_files))?;
        Ok(Box::new(move |task, outcome| self.write(task, &mut *encode, pool.as_ref(), outcome)))
    }
}

impl Stage for WriteStage<'_> {
    fn needs(&self) -> Needs {
        self.encoding.needs() + Needs { per_task: self.writer.memory(), shared: 0, is_slow: self.writer.is_slow() }
    }

    fn worker(&self, memory: u64) -> Result<Worker<'_>> {
        self.worker_for_files(memory, 1)
    }

    fn worker_on_threads(&self, memory: u64, threads: usize) -> Result<Worker<'_>> {
        let first_task = self.spec().grid().region(0);
        match first_task.cells(self.spec().piece).voxels() as usize {
            pieces @ 2.. => self.worker_for_pieces(memory, threads.min(pieces)),
            _ if self.writer.is_slow() => {
                let files = first_task.cells(self.spec().array.files().cell).voxels() as usize;
                self.worker_for_files(memory, threads.min(files))
            }
            _ => self.worker(memory),
        }
    }

    fn is_current(&self, record: Record) -> Result<bool> {
        let Ok(recorded) = WriteRecord::read(record) else { return Ok(false) };
        let region = self.spec().grid().region(record.task());
        if recorded.stamp != self.encoding.content.stamp(&region)? {
            return Ok(false);
        }
        let present = present_files(&self.writer, &region)?;
        Ok(present.len() as u64 == recorded.file_count && recorded.files.is_none_or(|files| files == present))
    }

    fn briefing(&self) -> Value {
        to_json(self.briefing)
    }

    fn schedule(&self, tasks: &mut [u64]) -> usize {
        blocks::schedule(tasks, &self.spec().grid(), self.encoding.content.locality())
    }
}
