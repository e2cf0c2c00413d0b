//! Formats that are neither read nor written, known so that a message can name them and say what to do.

use crate::formats::{self, has_ending};
use crate::store::{Node, Span};
use segtools_base::{Error, Result, bail, ensure, error};
use segtools_system::shell;
use serde_json::Value;
use std::path::Path;

struct Format {
    name: &'static str,
    /// How its files' names end, in small letters, the longer ones first.
    endings: &'static [&'static str],
    /// How its files start, if that tells.
    signature: &'static [u8],
    remedy: Remedy,
}

/// How to get a volume out of a format.
#[derive(Clone, Copy, PartialEq)]
enum Remedy {
    BioFormats,
    /// A Python function reads it.
    Python(&'static str),
    Unpack,
    /// It holds no volume, but a table.
    Table,
    Other(&'static str),
}

const fn format(name: &'static str, endings: &'static [&str], signature: &'static [u8], remedy: Remedy) -> Format {
    Format { name, endings, signature, remedy }
}

const PICTURE: Remedy = Remedy::Python("skimage.io.imread");
const NAME_IT_TIF: Remedy = Remedy::Other("give it a name that ends in .tif");

/// Those that are built on another come before it.
const FORMATS: &[Format] = &[
    format("Zeiss CZI", &[".czi"], b"ZISRAWFILE", Remedy::BioFormats),
    format("Zeiss LSM", &[".lsm"], b"", Remedy::BioFormats),
    format("Zeiss ZVI", &[".zvi"], b"", Remedy::BioFormats),
    format("Nikon ND2", &[".nd2"], b"\xda\xce\xbe\x0a", Remedy::BioFormats),
    format("Leica LIF", &[".lif", ".lof", ".xlef"], b"", Remedy::BioFormats),
    format("Olympus", &[".oib", ".oif", ".oir", ".vsi"], b"", Remedy::BioFormats),
    format("MetaMorph", &[".stk"], b"", Remedy::BioFormats),
    format("DeltaVision", &[".dv", ".r3d"], b"", Remedy::BioFormats),
    format("Gatan DigitalMicrograph", &[".dm3", ".dm4"], b"", Remedy::BioFormats),
    format("a slide scanner's", &[".svs", ".ndpi", ".scn", ".qptiff", ".mrxs"], b"", Remedy::BioFormats),
    format("Image Cytometry Standard", &[".ics"], b"", Remedy::BioFormats),
    format("AmiraMesh", &[".am"], b"# AmiraMesh", Remedy::BioFormats),
    format("DICOM", &[".dcm", ".dicom"], b"", Remedy::BioFormats),
    format("netCDF-3", &[], b"CDF", Remedy::Other("make netCDF-4 of it with `nccopy -k nc4`")),
    format("MATLAB", &[".mat"], b"MATLAB", Remedy::Python("scipy.io.loadmat")),
    format("HDF4", &[], b"\x0e\x03\x13\x01", Remedy::Other("make HDF5 of it with h4toh5")),
    format("Analyze", &[".hdr", ".img"], b"", Remedy::Other("save it as one .nii file, with nibabel or Fiji")),
    format("NRRD", &[".nrrd", ".nhdr"], b"NRRD", Remedy::Python("nrrd.read")),
    format("MetaImage", &[".mha", ".mhd"], b"", Remedy::Python("SimpleITK.ReadImage")),
    format("NumPy", &[".npy", ".npz"], b"\x93NUMPY", Remedy::Python("numpy.load")),
    format("PNG", &[".png"], b"\x89PNG", PICTURE),
    format("JPEG", &[".jpg", ".jpeg", ".jp2"], b"\xff\xd8\xff", PICTURE),
    format("BMP", &[".bmp"], b"", PICTURE),
    format("GIF", &[".gif"], b"GIF8", PICTURE),
    format("OME-XML", &[".ome", ".ome.xml"], b"", Remedy::Other("name one of the TIFF files that it describes")),
    format("Yokogawa", &[".mlf", ".mrf", ".mes", ".wpi"], b"", Remedy::Other("name the folder that holds it")),
    format("XML", &[".xml"], b"", Remedy::Other("name the N5, Zarr or TIFF that it describes")),
    format("Parquet", &[".parquet", ".pq"], b"PAR1", Remedy::Table),
    format("CSV", &[".csv.gz", ".csv", ".tsv"], b"", Remedy::Table),
    format("Excel", &[".xlsx", ".xls"], b"", Remedy::Table),
    format("tar", &[".tar.gz", ".tgz", ".tar"], b"", Remedy::Unpack),
    format("gzip", &[".gz"], b"\x1f\x8b", Remedy::Unpack),
    format("7-Zip", &[".7z"], b"7z\xbc\xaf", Remedy::Unpack),
    format("TIFF", &[".tif", ".tiff", ".btf", ".tf2", ".tf8"], b"II*\0", NAME_IT_TIF),
    format("TIFF", &[], b"MM\0*", NAME_IT_TIF),
    format("BigTIFF", &[], b"II+\0", NAME_IT_TIF),
    format("BigTIFF", &[], b"MM\0+", NAME_IT_TIF),
];

/// Endings that an output may not have either, though an input's needs no explaining.
const OTHER_ENDINGS: [(&str, &str); 5] =
    [(".n5", "N5"), (".zip", "zip"), (".ozx", "zip"), (".json", "JSON"), (".txt", "text")];
/// Those of the formats in which a path goes on to a dataset.
const CONTAINER_ENDINGS: [&str; 9] = [".n5", ".zip", ".ozx", ".h5", ".hdf5", ".hdf", ".he5", ".nc", ".ims"];

const PAINTERA: &str = "is a Paintera label multiset, which holds a list of ids for each voxel; \
    make plain labels of it with `paintera-convert to-scalar`";

impl Format {
    fn ending_of(&self, name: &str) -> Option<&'static str> {
        self.endings.iter().copied().find(|ending| has_ending(name, ending))
    }

    fn of_name(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.ending_of(name).is_some())
    }

    fn of_contents(file: &Node) -> Option<&'static Self> {
        let mut start = Vec::new();
        file.read(Span::Range { start: 0, len: 16 }, &mut start).ok()?;
        FORMATS.iter().find(|format| !format.signature.is_empty() && start.starts_with(format.signature))
    }

    /// `subject` is the start of a sentence, such as "x is".
    fn refusal(&self, subject: &str) -> Error {
        let remedy = match self.remedy {
            Remedy::BioFormats => "convert it to OME-Zarr with bioformats2raw, or save it as TIFF from Fiji".to_owned(),
            Remedy::Python(reader) => format!(
                "in Python, read the voxels with {reader} and save them with zarr.save_array, which keeps neither \
                 axes nor voxel size"
            ),
            Remedy::Unpack => "unpack it first".to_owned(),
            Remedy::Table => "a volume is expected here, not a table, so check the order of the arguments".to_owned(),
            Remedy::Other(remedy) => return error!(Input, "{subject} in {} format; {remedy}", self.name),
        };
        error!(Input, "{subject} in {} format, which segtools does not read; {remedy}", self.name)
    }
}

/// Says what is at a node that is no array or image, if it is a file, lies in one, or is a folder of a known format.
pub(crate) fn explain(node: &Node) -> Option<Error> {
    let is_file = |node: &Node| node.local_path().map_or_else(|| node.is_visible(), |path| path.is_file());
    if is_file(node) {
        let unknown = || match node.name() {
            "info" => error!(Input, "{node} only describes a volume; name the folder that holds it"),
            _ => error!(Input, "{node} is a file of an unknown format; convert it to Zarr or TIFF"),
        };
        let format = Format::of_name(node.name()).or_else(|| Format::of_contents(node));
        return Some(format.map_or_else(unknown, |format| format.refusal(&format!("{node} is"))));
    }
    // The path may go on into a file, as `x.h5/volume` does.
    for holder in std::iter::successors(node.parent(), Node::parent) {
        if let Some(format) = Format::of_name(holder.name()).filter(|_| is_file(&holder)) {
            return Some(format.refusal(&format!("{holder} is")));
        }
    }
    let entries = node.entries(200).ok()?;
    if let Some(file) = entries.iter().find(|entry| !entry.is_folder && formats::ending_of(&entry.name).is_some()) {
        let example = shell::quote(&node.child(&file.name).to_string());
        return Some(error!(
            Input,
            "{node} is a folder of files that are read one at a time; name one, such as {example}"
        ));
    }
    let holds_volume = |format: &&Format| matches!(format.remedy, Remedy::BioFormats | Remedy::Python(_));
    let format = entries.iter().find_map(|entry| Format::of_name(&entry.name).filter(holds_volume))?;
    let has_folders = entries.iter().any(|entry| entry.is_folder);
    (!has_folders).then(|| format.refusal(&format!("the files in {node} are")))
}

/// The same for a file that is not what its name or a pattern promises.
pub(crate) fn explain_contents(file: &Node) -> Option<Error> {
    Some(Format::of_contents(file)?.refusal(&format!("{file} is")))
}

/// Fails if an array's attributes say that its chunks hold something other than voxels.
pub(crate) fn check_attributes(array: &Node, attributes: &Value) -> Result<()> {
    ensure!(attributes["isLabelMultiset"] != true, Input, "{array} {PAINTERA}");
    Ok(())
}

/// The error for an N5 block that does not hold one element for each voxel. Older multisets show only so.
pub(crate) fn block_of_lists(block: &Node) -> Error {
    error!(Input, "the size of {block} does not follow from its shape, so it is damaged or {PAINTERA}")
}

/// Fails if the path for an image promises another format than OME-Zarr or TIFF.
pub fn check_output_name(path: &Path) -> Result<()> {
    for (depth, place) in path.ancestors().enumerate() {
        let name = place.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        if has_ending(name, ".zarr") {
            break;
        }
        let format = Format::of_name(name);
        // Those that are read come first, since `.nii.gz` says more than `.gz`.
        let known = formats::ending_of(name);
        let known = known.or(format.and_then(|format| Some((format.ending_of(name)?, format.name))));
        let known = known.or(OTHER_ENDINGS.into_iter().find(|(ending, _)| has_ending(name, ending)));
        let Some((ending, format_name)) = known else { continue };
        if (depth > 0 && !CONTAINER_ENDINGS.contains(&ending)) || crate::write::tiff::is_named(place) {
            continue;
        }
        let stem = &name[..name.len() - ending.len()];
        let suited = if format_name == "TIFF" { "tif" } else { "zarr" };
        let renamed = place.with_file_name(format!("{}.{suited}", stem.strip_suffix(".zarr").unwrap_or(stem)));
        let renamed = if depth > 0 { renamed.join(path.strip_prefix(place).unwrap_or(path)) } else { renamed };
        let is_table = format.is_some_and(|format| format.remedy == Remedy::Table);
        bail!(
            Usage,
            "the output {} is named as {format_name}, but volumes are written only as OME-Zarr or .tif; name it {}{}",
            path.display(),
            shell::quote(&renamed.to_string_lossy()),
            if is_table { " and make a table of that with `segtools measure`" } else { "" }
        );
    }
    Ok(())
}
