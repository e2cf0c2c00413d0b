//! OME-Zarr's coordinate transformations, as far as they only scale, shift, flip and permute axes.

use crate::json;
use serde_json::Value;

/// A matrix's entry this much smaller than the largest in its row is rounding, as the cosine of 90° is.
const ROUNDING: f64 = 1e-12;

/// One coordinate of a transformation's result: `scale` times the input's `source`, plus `shift`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coordinate {
    /// `None` if it is constant, as the z of a plane that is placed in a volume.
    pub source: Option<usize>,
    pub scale: f64,
    pub shift: f64,
}

impl Coordinate {
    const ZERO: Self = Self { source: None, scale: 0.0, shift: 0.0 };

    fn copy_of(source: usize) -> Self {
        Self { source: Some(source), scale: 1.0, shift: 0.0 }
    }
}

/// A transformation. What cannot be read or followed of it is NaN.
#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    pub coordinates: Vec<Coordinate>,
    /// The cause of the first NaN.
    pub fault: Option<String>,
}

/// Why a transformation cannot be followed at all.
type Cause = &'static str;

const MALFORMED: Cause = "is malformed, or does not suit the axes";

impl Mapping {
    pub fn identity(rank: usize) -> Self {
        Self::from((0..rank).map(Coordinate::copy_of))
    }

    fn from(coordinates: impl IntoIterator<Item = Coordinate>) -> Self {
        Self { coordinates: coordinates.into_iter().collect(), fault: None }
    }

    /// A transformation of which nothing is known.
    pub fn unknown(rank: usize, fault: String) -> Self {
        let unknown = |source| Coordinate { source: Some(source), scale: f64::NAN, shift: f64::NAN };
        Self { fault: Some(fault), ..Self::from((0..rank).map(unknown)) }
    }

    pub fn rank(&self) -> usize {
        self.coordinates.len()
    }

    /// This, followed by each transformation of a list.
    pub fn then_all<'a>(self, transforms: impl IntoIterator<Item = &'a Value>) -> Self {
        transforms.into_iter().fold(self, |all, transform| {
            let next = Self::parse(transform, all.rank());
            all.then(next)
        })
    }

    pub fn then(self, next: Self) -> Self {
        let follow = |outer: &Coordinate| {
            let inner = outer.source.map_or(Coordinate::ZERO, |source| self.coordinates[source]);
            // A scale that cannot be read still leaves 0 where it is.
            let moved = if inner.shift == 0.0 { 0.0 } else { inner.shift * outer.scale };
            Coordinate { source: inner.source, scale: inner.scale * outer.scale, shift: moved + outer.shift }
        };
        Self { coordinates: next.coordinates.iter().map(follow).collect(), fault: self.fault.or(next.fault) }
    }

    /// The way back through a transformation that leads to `rank` coordinates from as many.
    pub fn parse_inverse(transform: &Value, rank: usize) -> Self {
        let forward = Self::parse(transform, rank);
        let invert = |input: usize| {
            let output = forward.coordinates.iter().position(|coordinate| coordinate.source == Some(input))?;
            let Coordinate { scale, shift, .. } = forward.coordinates[output];
            Some(Coordinate { source: Some(output), scale: 1.0 / scale, shift: 0.0 - shift / scale })
        };
        match (0..rank).map(invert).collect::<Option<Vec<_>>>().filter(|_| forward.rank() == rank) {
            Some(coordinates) => Self { coordinates, fault: forward.fault },
            None => Self::unknown(rank, describe(transform, "cannot be followed backwards")),
        }
    }

    /// Reads a transformation of `rank` coordinates.
    pub fn parse(transform: &Value, rank: usize) -> Self {
        let kind = transform["type"].as_str().unwrap_or_default();
        let parsed = match kind {
            "identity" => Ok(Self::identity(rank)),
            "scale" => Ok(Self::for_each_axis(transform, kind, rank, |coordinate| &mut coordinate.scale)),
            "translation" => Ok(Self::for_each_axis(transform, kind, rank, |coordinate| &mut coordinate.shift)),
            "sequence" => list(&transform["transformations"]).map(|steps| Self::identity(rank).then_all(steps)),
            "bijection" => Ok(Self::parse(&transform["forward"], rank)),
            "affine" | "rotation" if transform["path"].is_string() => Err("is kept in an array, which is not read"),
            "affine" | "rotation" => Self::matrix(&transform[kind], rank, kind == "affine"),
            "mapAxis" => Self::permutation(transform, rank),
            "projectAxis" => Self::projection(transform, rank),
            "byDimension" => Self::by_dimension(transform, rank),
            _ => Err("is not one that only scales, shifts or permutes axes"),
        };
        parsed.unwrap_or_else(|cause| Self::unknown(rank, describe(transform, cause)))
    }

    /// A scale or a translation. If it cannot be read, the other of the two is still known.
    fn for_each_axis(transform: &Value, kind: &str, rank: usize, part: fn(&mut Coordinate) -> &mut f64) -> Self {
        let mut mapping = Self::identity(rank);
        let listed = json::items(&transform[kind]);
        for (axis, coordinate) in mapping.coordinates.iter_mut().enumerate() {
            let number = listed.get(axis).filter(|_| listed.len() == rank).and_then(json::stated_number);
            *part(coordinate) = number.unwrap_or(f64::NAN);
            if part(coordinate).is_nan() {
                mapping.fault = Some(describe(transform, &format!("does not hold a number for each of {rank} axes")));
            }
        }
        mapping
    }

    /// A row for each output. An affine one has the shift at its end.
    fn matrix(rows: &Value, rank: usize, is_affine: bool) -> Result<Self, Cause> {
        let mut coordinates = Vec::new();
        for row in list(rows)? {
            let row = json::numbers(row).filter(|row| row.len() == rank + usize::from(is_affine)).ok_or(MALFORMED)?;
            let largest = row[..rank].iter().fold(0.0, |largest, entry| entry.abs().max(largest));
            let mut sources = (0..rank).filter(|&column| row[column].abs() > ROUNDING * largest);
            let source = sources.next();
            if sources.next().is_some() {
                return Err("is a rotation or shear, so the voxels do not lie along its axes");
            }
            let scale = source.map_or(0.0, |source| row[source]);
            coordinates.push(Coordinate { source, scale, shift: row.get(rank).copied().unwrap_or(0.0) });
        }
        // Some writers keep the last row of a homogeneous matrix.
        coordinates.pop_if(|last| is_affine && last.source.is_none() && last.shift == 1.0 && rows[rank].is_array());
        Ok(Self::from(coordinates))
    }

    /// The input of each output: by its place, or in spatialdata by its name.
    fn permutation(transform: &Value, rank: usize) -> Result<Self, Cause> {
        let map = &transform["mapAxis"];
        if map.is_array() {
            return Ok(Self::from(places(map, rank)?.into_iter().map(Coordinate::copy_of)));
        }
        let inputs = list(&transform["input"]["axes"])?;
        let coordinate = |output: &Value| {
            let name = map.get(output["name"].as_str()?).unwrap_or(&output["name"]);
            inputs.iter().take(rank).position(|input| input["name"] == *name).map(Coordinate::copy_of)
        };
        let coordinates = list(&transform["output"]["axes"])?.iter().map(coordinate).collect::<Option<Vec<_>>>();
        coordinates.map(Self::from).ok_or(MALFORMED)
    }

    fn projection(transform: &Value, rank: usize) -> Result<Self, Cause> {
        let optional = |key: &str, end| transform.get(key).map_or(Ok(Vec::new()), |listed| places(listed, end));
        let dropped = optional("droppedInputs", rank)?;
        let mut coordinates =
            Vec::from_iter((0..rank).filter(|input| !dropped.contains(input)).map(Coordinate::copy_of));
        let mut created =
            optional("createdOutputs", coordinates.len() + json::items(&transform["createdOutputs"]).len())?;
        created.sort_unstable();
        for output in created {
            coordinates.insert(output.min(coordinates.len()), Coordinate::ZERO);
        }
        Ok(Self::from(coordinates))
    }

    /// Parts that each lead from some of the inputs to some of the outputs.
    fn by_dimension(transform: &Value, rank: usize) -> Result<Self, Cause> {
        let mut whole = Self::identity(rank);
        for part in list(&transform["transformations"])? {
            let inputs = places(part.get("inputAxes").unwrap_or(&part["input_axes"]), rank)?;
            let outputs = places(part.get("outputAxes").unwrap_or(&part["output_axes"]), rank)?;
            let picked = Self::from(inputs.into_iter().map(Coordinate::copy_of));
            let mapped = picked.then_all([part.get("transformation").unwrap_or(part)]);
            if mapped.rank() != outputs.len() {
                return Err(MALFORMED);
            }
            for (output, coordinate) in outputs.into_iter().zip(mapped.coordinates) {
                whole.coordinates[output] = coordinate;
            }
            whole.fault = whole.fault.or(mapped.fault);
        }
        Ok(whole)
    }
}

fn list(value: &Value) -> Result<&[Value], Cause> {
    value.as_array().map(Vec::as_slice).ok_or(MALFORMED)
}

/// A list of places among `count` axes.
fn places(value: &Value, count: usize) -> Result<Vec<usize>, Cause> {
    let place = |item: &Value| item.as_u64().filter(|&place| place < count as u64).map(|place| place as usize);
    list(value)?.iter().map(place).collect::<Option<_>>().ok_or(MALFORMED)
}

fn describe(transform: &Value, cause: &str) -> String {
    let kind = transform["type"].as_str().unwrap_or("without a type");
    let numbers = transform.get(kind).map(|numbers| format!(" {:.150}", numbers.to_string())).unwrap_or_default();
    format!("the coordinate transformation {kind:.40}{numbers} {cause}")
}
