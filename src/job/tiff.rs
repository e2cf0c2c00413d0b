//! An image that goes to one OME-TIFF. Its blocks go to a temporary array, like any others, and that is packed here.

use super::Job;
use super::output::Output;
use super::publishing::Staged;
use crate::options::OutputOptions;
use crate::sources::voxels::{Reading, VoxelSource};
use crate::stages::blocks;
use segtools_base::{IoContext, Result, ensure};
use segtools_blockwise::Needs;
use segtools_blockwise::rehearsal::{Cost, Rehearsal, Stored};
use segtools_grid::{DataType, Index, Region, Space, Voxels};
use segtools_system::syncing;
use segtools_volume::store::Node;
use segtools_volume::write::ome::ImageKind;
use segtools_volume::write::tiff::{self, Slab, TiffWriter};
use segtools_volume::write::{ArraySpec, Codec};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek};
use std::path::Path;
use std::time::Instant;

const STAGE: &str = "tiff";
const BUFFER_BYTES: usize = 1 << 20;

/// The array that a TIFF is made from, with the TIFF's own compression.
pub(super) fn plan_array(
    options: &OutputOptions,
    space: &Space,
    dtype: DataType,
    codec: Option<Codec>,
) -> Result<ArraySpec> {
    let is_one_level = options.num_levels.as_ref().is_none_or(|count| count.0 == "1");
    for flag in options.storage_flags() {
        let applies = matches!(flag, "--codec" | "--ome-axes") || flag == "--num-levels" && is_one_level;
        ensure!(
            applies,
            Usage,
            "{flag} is for OME-Zarr, and the output is a TIFF; leave it out, or write to NAME.zarr"
        );
    }
    ensure!(codec != Some(Codec::Blosc), Usage, "a TIFF cannot hold blosc; pass --codec gzip, zstd or none");
    let fits = space.lens().iter().all(|len| (1..1 << 31).contains(len));
    ensure!(fits, Usage, "a TIFF has from 1 to 2^31 - 1 voxels along each axis; write to NAME.zarr");
    let space = space.in_ome_order();
    // Every program that reads TIFF reads deflate.
    Ok(ArraySpec {
        codec: codec.unwrap_or(Codec::Gzip),
        ..ArraySpec::temporary(&space, dtype, tiff::chunks_for(&space, dtype))
    })
}

impl Job<'_> {
    /// Packs the voxels of a planned `array` into a TIFF, which is published when the stages have ended.
    pub(super) fn stage_tiff(
        &mut self,
        source: &dyn VoxelSource,
        array: &ArraySpec,
        kind: &ImageKind,
        output: &Output,
    ) -> Result<()> {
        if !tiff::is_known_to_ome(array.dtype) {
            let dtype = array.dtype;
            self.warn(format!(
                "OME-TIFF has no {dtype}, so Fiji will not open the output; `convert` it with a --dtype of 32 bits"
            ));
        }
        let node = self.staging(output, STAGE)?;
        // The header is written last, which an upload does not allow.
        let path = node.local_path().unwrap_or(self.folder()?.path().join("upload.tif"));
        let file =
            File::options().read(true).write(true).create(true).truncate(true).open(&path).cannot("create", &path)?;
        if let Some(rehearsal) = self.rehearsal().filter(|rehearsal| rehearsal.is_partial()) {
            let bytes = rehearsal.aside(|| self.pack_sample(source, array, &path, rehearsal))?;
            return file.set_len(bytes).cannot("write", &path);
        }
        let mut writer =
            TiffWriter::new(BufWriter::with_capacity(BUFFER_BYTES, &file), array).cannot("write", &path)?;
        let [planes, rows, _] = array.chunks;
        let slabs = array.space.grid([planes, rows, array.space.shape()[2]]);
        let regions = (0..slabs.count() as usize).map(|number| slabs.region(number as u64));
        self.for_each_slab(source, array, slabs.cell, regions, &path, |slab| writer.add(slab).cannot("write", &path))?;
        let kind = ImageKind { provenance: self.provenance_of(output), ..kind.clone() };
        writer.finish(output.name(), &kind).cannot("write", &path)?;
        match node.local_path() {
            Some(_) => syncing::open_file(&file).cannot("write", &path)?,
            None => self.upload(&file, &path, &node)?,
        }
        self.staged.push(Staged { output: output.clone(), node });
        Ok(())
    }

    /// Packs only a dry run's sample, and returns the size that that would have in the file at `path`.
    fn pack_sample(
        &self,
        source: &dyn VoxelSource,
        array: &ArraySpec,
        path: &Path,
        rehearsal: &Rehearsal,
    ) -> Result<u64> {
        let grid = array.space.grid(array.chunks);
        let cells =
            blocks::those_to_run(self.engine.all_tasks(grid.count())?, Cost::Voxels, &grid, false, &self.engine);
        let started = Instant::now();
        let mut bytes = 0;
        self.for_each_slab(source, array, grid.cell, cells.iter().map(|&cell| grid.region(cell)), path, |slab| {
            bytes += slab.bytes();
            Ok(())
        })?;
        rehearsal.add_seconds(started.elapsed().as_secs_f64() * (rehearsal.work_factor() - 1.0));
        // Unlike an array, a TIFF holds the empty space too.
        let first = grid.region(0);
        let zeros = vec![0; first.voxels() as usize * array.dtype.size()];
        let blank = Slab::encode(first, Voxels::packed(&zeros, array.dtype, first.dims()), array.codec);
        let per_voxel = blank.cannot("write", path)?.bytes() as f64 / first.voxels() as f64;
        let if_blank = |voxels: u64| voxels as f64 * per_voxel;
        let sampled = bytes.max(1) as f64;
        let of_contents = sampled - if_blank(cells.iter().map(|&cell| grid.region(cell).voxels()).sum());
        let whole = of_contents.max(0.0) * rehearsal.factor() + if_blank(array.space.lens().iter().product());
        rehearsal.note_stored(Stored { path: path.to_owned(), factor: whole / sampled, most_files: 1.0 });
        Ok(bytes)
    }

    /// Encodes some `regions`, of which none is larger than `shape`.
    fn for_each_slab(
        &self,
        source: &dyn VoxelSource,
        array: &ArraySpec,
        shape: Index,
        regions: impl ExactSizeIterator<Item = Region>,
        path: &Path,
        mut consume: impl FnMut(Slab) -> Result<()>,
    ) -> Result<()> {
        let reading = Reading::whole(shape);
        let own = Needs {
            per_task: 2 * reading.bytes(&array.space, array.dtype),
            shared: tiff::writer_memory(array),
            is_slow: false,
        };
        let resources = self.engine.resources;
        let (at_once, _) = resources.share(STAGE, source.needs(reading) + own, regions.len())?;
        let progress = self.engine.monitor.stage(STAGE, Some(regions.len() as u64));
        let encode = |region: Region| {
            Slab::encode(region, source.reader(reading).read(&region)?, array.codec).cannot("write", path)
        };
        resources.map_in_order(regions, at_once, encode, |slab| consume(slab).and_then(|()| progress.advance(1)))
    }

    fn upload(&self, mut file: &File, path: &Path, target: &Node) -> Result<()> {
        let size = file.metadata().cannot("read", path)?.len();
        let progress = self.engine.monitor.stage("upload", Some(size.div_ceil(BUFFER_BYTES as u64)));
        file.rewind().cannot("read", path)?;
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
        let mut upload = target.create()?;
        upload.expect(size);
        while let bytes @ [_, ..] = reader.fill_buf().cannot("read", path)? {
            upload.write(bytes)?;
            let len = bytes.len();
            reader.consume(len);
            progress.advance(1)?;
        }
        upload.commit()?;
        std::fs::remove_file(path).cannot("delete", path)
    }
}
