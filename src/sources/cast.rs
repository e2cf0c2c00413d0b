//! An input in another type, with the same values. This is how whole-numbered floats become ids.

use super::rebuild::{Named, Part};
use super::voxels::{BoxedReader, LayerVisitor, Reading, Transform, VoxelReader, VoxelSource};
use segtools_base::{Error, Result, error};
use segtools_blockwise::Needs;
use segtools_grid::{DataType, Frame, Grid, Index, Region, Space, Voxels};
use segtools_kernels::cast::{Misfit, cast, cast_bits};
use segtools_volume::Volume;
use serde::{Deserialize, Serialize};
use std::array::from_fn;

const NAME: &str = "cast";

/// The type of the ids that floats stand for. Any narrower one would refuse some that a float32 holds.
pub(crate) const IDS_OF_FLOATS: DataType = DataType::Int64;

/// The bits of an id of one type in another, which must hold it.
pub(crate) fn convert_id(bits: u64, [from, to]: [DataType; 2]) -> Result<u64> {
    id_bits(from.integer(bits), to)
}

/// The bits of an id in a type, which must hold it.
pub(crate) fn id_bits(id: i128, dtype: DataType) -> Result<u64> {
    let unfit = || error!(Refused, "{dtype} cannot hold the id {id}; pass a wider integer --dtype, or none");
    dtype.exact_bits(id).ok_or_else(unfit)
}

/// A value that the type cannot hold is an error, which says where it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cast {
    from: DataType,
    to: DataType,
    /// Whether the type is that of ids, and not one that the user has asked for.
    is_to_ids: bool,
    input_name: String,
    /// Where the input's selected part starts in time, channel, z, y and x.
    offset: [u64; 5],
}

impl Cast {
    pub fn new(input: &Volume, to: DataType) -> Self {
        Self { from: input.dtype(), to, is_to_ids: false, input_name: input.name(), offset: input.offset }
    }

    /// The cast that an input needs to be read as ids, if any.
    pub fn to_ids(input: &Volume) -> Option<Self> {
        input.dtype().is_float().then(|| Self { is_to_ids: true, ..Self::new(input, IDS_OF_FLOATS) })
    }

    pub fn part() -> Part {
        Part::transform(NAME, |cast: Self, _| Ok(cast))
    }

    /// Calls `put` with each row of some of the input's voxels. `index` gives the input's for theirs along an axis.
    pub fn apply(
        &self,
        voxels: Voxels,
        (space, frame): (&Space, Frame),
        index: impl Fn(usize, usize) -> u64,
        put: &mut dyn FnMut(&[u8]),
    ) -> Result<()> {
        cast(voxels, self.to, put).map_err(|Misfit { position, bits }| {
            self.refusal(bits, &self.spell_place(space, frame, from_fn(|axis| index(axis, position[axis]))))
        })
    }

    /// A place in the whole input, as `z=1, y=20, x=3`.
    fn spell_place(&self, space: &Space, frame: Frame, voxel: Index) -> String {
        let frame = from_fn(|slot| frame[slot] + self.offset[slot]);
        let indices = space.to_axes(frame, from_fn(|axis| voxel[axis] + self.offset[axis + 2]));
        let named = space.axes().iter().zip(indices).map(|(axis, index)| format!("{}={index}", axis.name));
        Vec::from_iter(named).join(", ")
    }

    fn refusal(&self, bits: u64, place: &str) -> Error {
        let Self { from, to, input_name, .. } = self;
        let number = from.float(bits);
        let value = match from {
            DataType::Float64 => format!("{number:?}"),
            DataType::Float16 | DataType::Float32 => format!("{:?}", number as f32),
            _ => from.integer(bits).to_string(),
        };
        let problem = if !self.is_to_ids {
            format!("which does not fit in {to}; pass a --dtype that holds it, such as {from}")
        } else if number.is_finite() && number.fract() != 0.0 {
            "but ids are whole numbers; if it holds probabilities or intensities, make labels with \
             `segtools label --threshold T`"
                .to_owned()
        } else {
            "but ids are whole numbers below 2^63; set such voxels to 0".to_owned()
        };
        error!(Input, "{input_name} holds {value} at {place}, {problem}")
    }
}

impl Transform for Cast {
    fn spec(&self) -> Named {
        Named::new(NAME, self)
    }

    fn dtype(&self, _input: DataType) -> DataType {
        self.to
    }

    fn needs(&self, input: &dyn VoxelSource, reading: Reading) -> Needs {
        let [depth, height, width] = reading.shape(input.space());
        let planes = if reading.in_layers { 1 } else { depth };
        let result = planes.saturating_mul(height * width).saturating_mul(self.to.size() as u64);
        let row = width * 2 * size_of::<i128>() as u64;
        input.needs(reading) + Needs { per_task: result + row, shared: 0, is_slow: false }
    }

    fn reader<'a>(&'a self, input: &'a dyn VoxelSource, reading: Reading) -> BoxedReader<'a> {
        let converter = Converter { cast: self, space: input.space(), result: Vec::new() };
        Box::new(CastReader { input: input.reader(reading), converter })
    }

    fn fill(&self, input: &dyn VoxelSource) -> u64 {
        cast_bits(input.fill(), self.from, self.to).unwrap_or(0)
    }

    fn occupied(&self, input: &dyn VoxelSource, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        // A fill value that does not fit has to be read, to be found.
        cast_bits(input.fill(), self.from, self.to).map_or(Ok(None), |_| input.occupied(grid, most))
    }
}

struct CastReader<'a> {
    input: BoxedReader<'a>,
    converter: Converter<'a>,
}

impl VoxelReader for CastReader<'_> {
    fn read(&mut self, region: &Region) -> Result<Voxels<'_>> {
        self.converter.convert(region, self.input.read(region)?)
    }

    /// One plane at a time takes little memory, however much wider the new type is.
    fn read_layers(&mut self, region: &Region, visit: &mut LayerVisitor) -> Result<()> {
        self.input.read_layers(region, &mut |layer, voxels| {
            for (depth, z) in (layer.start[0]..layer.end[0]).enumerate() {
                let plane = layer.with(0, z, z + 1);
                visit(&plane, self.converter.convert(&plane, voxels.crop([depth, 0, 0], plane.dims()))?)?;
            }
            Ok(())
        })
    }
}

struct Converter<'a> {
    cast: &'a Cast,
    space: &'a Space,
    result: Vec<u8>,
}

impl Converter<'_> {
    fn convert(&mut self, region: &Region, voxels: Voxels) -> Result<Voxels<'_>> {
        self.result.clear();
        self.result.reserve_exact(region.voxels() as usize * self.cast.to.size());
        let index = |axis: usize, within: usize| region.start[axis] + within as u64;
        self.cast.apply(voxels, (self.space, region.frame), index, &mut |row| self.result.extend_from_slice(row))?;
        Ok(Voxels::packed(&self.result, self.cast.to, region.dims()))
    }
}
