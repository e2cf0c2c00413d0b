//! A folder to run the command in, and Zarr arrays written and read without segtools.

use ndarray::{ArrayD, Dimension, IxDyn};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

/// How much of the release binary's code is in memory during a run. The tests' binary has over twice that, by an amount
/// that varies with the page cache, and the excess does not count towards a limit. No other file is mapped.
const RELEASE_CODE_KIBIBYTES: u64 = 14 << 10;

pub type Labels = ArrayD<u64>;

pub fn zeros(shape: &[usize]) -> Labels {
    ArrayD::zeros(IxDyn(shape))
}

pub fn array(shape: &[usize], values: &[u64]) -> Labels {
    ArrayD::from_shape_vec(IxDyn(shape), values.to_vec()).unwrap()
}

/// Values from 1 to `top` at a share `density` of the voxels, in stretches of a random mean length.
pub fn random_volume(random: &mut fastrand::Rng, shape: &[usize], density: f64, top: u64) -> Labels {
    let stretch = random.usize(1..4);
    let mut value = 0;
    ArrayD::from_shape_simple_fn(IxDyn(shape), || {
        if random.usize(0..stretch) == 0 {
            value = if random.f64() < density { random.u64(1..=top) } else { 0 };
        }
        value
    })
}

/// A random shape of two or three axes, with chunks and blocks that cut it in different ways.
pub struct Layout {
    pub shape: Vec<usize>,
    pub chunks: Vec<usize>,
    pub blocks: Vec<usize>,
}

impl Layout {
    /// With at most about `voxels`.
    pub fn random(random: &mut fastrand::Rng, voxels: usize) -> Self {
        let rank = random.usize(2..=3);
        let longest = (voxels as f64).powf(1.0 / rank as f64) as usize;
        let shape = Vec::from_iter((0..rank).map(|_| random.usize(1..=longest).max(random.usize(1..=longest))));
        let [chunks, blocks] = [(); 2]
            .map(|()| Vec::from_iter(shape.iter().map(|&len| random.usize(len.div_ceil(5)..=len.div_ceil(2) + 1))));
        Self { shape, chunks, blocks }
    }

    /// One of a few voxel sizes, which are exact in binary.
    pub fn voxel_size(&self, random: &mut fastrand::Rng) -> Vec<f64> {
        random.choice([[1.0; 3], [2.0, 1.0, 1.0], [1.5, 0.5, 1.25]]).unwrap()[3 - self.shape.len()..].to_vec()
    }
}

/// Overlapping boxes of values from 1 to `top`.
pub fn random_boxes(random: &mut fastrand::Rng, shape: &[usize], top: u64) -> Labels {
    let mut voxels = zeros(shape);
    for _ in 0..random.usize(1..12) {
        let ranges = Vec::from_iter(shape.iter().map(|&len| {
            let start = random.usize(0..len);
            start..len.min(start + random.usize(1..=len.div_ceil(2) + 1))
        }));
        voxels.slice_each_axis_mut(|axis| ranges[axis.axis.0].clone().into()).fill(random.u64(1..=top));
    }
    voxels
}

pub fn list(values: &[impl ToString]) -> String {
    values.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

/// How a test array is stored. Its chunks are not compressed, and those that hold only 0 are left out.
#[derive(Clone)]
pub struct Stored {
    pub chunks: Vec<usize>,
    /// NumPy's spelling, such as `<u2`. The array's values are the voxels' bits.
    pub dtype: &'static str,
    pub version: u8,
    /// What keys begin with (`c` or nothing), and their separator.
    pub keys: (&'static str, &'static str),
    pub order: Option<Vec<usize>>,
    /// Replaces entries of the metadata.
    pub metadata: Value,
}

impl Stored {
    pub fn v3(chunks: &[usize]) -> Self {
        Self { chunks: chunks.to_vec(), dtype: "|u1", version: 3, keys: ("c", "/"), order: None, metadata: json!({}) }
    }

    pub fn v2(chunks: &[usize]) -> Self {
        Self { version: 2, keys: ("", "."), ..Self::v3(chunks) }
    }

    pub fn dtype(self, dtype: &'static str) -> Self {
        Self { dtype, ..self }
    }

    pub fn keys(self, prefix: &'static str, separator: &'static str) -> Self {
        Self { keys: (prefix, separator), ..self }
    }

    pub fn order(self, order: &[usize]) -> Self {
        Self { order: Some(order.to_vec()), ..self }
    }

    pub fn with(mut self, key: &str, value: Value) -> Self {
        self.metadata[key] = value;
        self
    }

    fn describe(&self, shape: &[usize], size: usize) -> Value {
        if self.version == 2 {
            let order = if self.order.is_some() { "F" } else { "C" };
            return json!({"zarr_format": 2, "shape": shape, "chunks": self.chunks, "dtype": self.dtype, "fill_value": 0,
                "order": order, "compressor": null, "filters": null, "dimension_separator": self.keys.1});
        }
        let kind = BTreeMap::from([("u", "uint"), ("i", "int"), ("f", "float")])[&self.dtype[1..2]];
        let mut codecs = Vec::from_iter(
            self.order.iter().map(|order| json!({"name": "transpose", "configuration": {"order": order}})),
        );
        codecs.push(json!({"name": "bytes", "configuration": {"endian": if self.dtype.starts_with('>') { "big" } else { "little" }}}));
        let encoding = if self.keys.0.is_empty() { "v2" } else { "default" };
        json!({"zarr_format": 3, "node_type": "array", "shape": shape, "data_type": format!("{kind}{}", 8 * size),
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunks}}, "fill_value": 0,
            "chunk_key_encoding": {"name": encoding, "configuration": {"separator": self.keys.1}}, "codecs": codecs})
    }
}

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_segtools");

pub struct Sandbox(tempfile::TempDir);

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        // The command resolves links, and on macOS the temporary folder lies behind one.
        Self(tempfile::tempdir_in(segtools_system::paths::absolute(&std::env::temp_dir()).unwrap()).unwrap())
    }

    /// Makes a symbolic link to a file or a folder.
    pub fn link(&self, target: &str, link: &str, is_to_folder: bool) {
        #[cfg(unix)]
        let [to_file, to_folder] = [std::os::unix::fs::symlink; 2];
        #[cfg(windows)]
        let [to_file, to_folder] = [std::os::windows::fs::symlink_file, std::os::windows::fs::symlink_dir];
        (if is_to_folder { to_folder } else { to_file })(self.path(target), self.path(link)).unwrap();
    }

    /// A sandbox at a fixed place, which must be free.
    #[cfg(target_os = "linux")]
    pub fn at(parent: &Path, name: &str) -> Self {
        Self(tempfile::Builder::new().prefix(name).rand_bytes(0).tempdir_in(parent).unwrap())
    }

    /// A sandbox that holds `in.zarr`.
    pub fn with(voxels: &Labels, stored: &Stored) -> Self {
        let sandbox = Self::new();
        sandbox.save("in.zarr", voxels, stored);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name.replace('/', std::path::MAIN_SEPARATOR_STR))
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    pub fn save(&self, name: &str, voxels: &Labels, stored: &Stored) {
        let size: usize = stored.dtype[2..].parse().unwrap();
        let mut metadata = stored.describe(voxels.shape(), size);
        stored.metadata.as_object().unwrap().iter().for_each(|(key, value)| metadata[key] = value.clone());
        self.write(
            &format!("{name}/{}", if stored.version == 2 { ".zarray" } else { "zarr.json" }),
            metadata.to_string(),
        );
        let mut chunks = BTreeMap::new();
        for (index, &value) in voxels.indexed_iter().filter(|(_, value)| **value != 0) {
            let (chunk, inner): (Vec<_>, Vec<_>) =
                index.slice().iter().zip(&stored.chunks).map(|(at, len)| (at / len, at % len)).unzip();
            chunks.entry(chunk).or_insert_with(|| zeros(&stored.chunks))[&inner[..]] = value;
        }
        for (position, chunk) in chunks {
            let chunk = chunk.permuted_axes(stored.order.clone().unwrap_or_else(|| (0..position.len()).collect()));
            let encode = |value: &u64| match stored.dtype.starts_with('>') {
                true => value.to_be_bytes()[8 - size..].to_vec(),
                false => value.to_le_bytes()[..size].to_vec(),
            };
            let parts = Some(stored.keys.0.to_owned()).filter(|prefix| !prefix.is_empty()).into_iter();
            let key = parts.chain(position.iter().map(usize::to_string)).collect::<Vec<_>>().join(stored.keys.1);
            self.write(&format!("{name}/{key}"), chunk.iter().flat_map(encode).collect::<Vec<_>>());
        }
    }

    /// Saves an OME-Zarr 0.5 image in nanometres, whose array is `s0`.
    pub fn save_image(&self, name: &str, voxels: &Labels, stored: &Stored, axes: &str, scale: &[f64], origin: &[f64]) {
        self.save(&format!("{name}/s0"), voxels, stored);
        let axes = axes.chars().map(|axis| match axis {
            't' => json!({"name": "t", "type": "time"}),
            'c' => json!({"name": "c", "type": "channel"}),
            _ => json!({"name": axis, "type": "space", "unit": "nanometer"}),
        });
        let transforms = json!([{"type": "scale", "scale": scale}, {"type": "translation", "translation": origin}]);
        let multiscale = json!({"axes": Vec::from_iter(axes), "datasets": [{"path": "s0", "coordinateTransformations": transforms}]});
        let attributes = json!({"ome": {"version": "0.5", "multiscales": [multiscale]}});
        self.write(
            &format!("{name}/zarr.json"),
            json!({"zarr_format": 3, "node_type": "group", "attributes": attributes}).to_string(),
        );
    }

    /// Gives an image of [`Self::save_image`] another origin, and leaves its chunks alone.
    pub fn move_image(&self, name: &str, origin: [f64; 3]) {
        let file = format!("{name}/zarr.json");
        let mut metadata = self.json(&file);
        let transforms =
            &mut metadata["attributes"]["ome"]["multiscales"][0]["datasets"][0]["coordinateTransformations"];
        transforms[1]["translation"] = json!(origin);
        self.write(&file, metadata.to_string());
    }

    /// Saves the groups of a plate with one well. Its fields are to be saved as `A/1/0` and so on.
    pub fn save_plate(&self, name: &str, fields: u64) {
        let group =
            |ome: Value| json!({"zarr_format": 3, "node_type": "group", "attributes": {"ome": ome}}).to_string();
        let images = Vec::from_iter((0..fields).map(|field| json!({"path": field.to_string()})));
        self.write(&format!("{name}/zarr.json"), group(json!({"plate": {"wells": [{"path": "A/1"}]}})));
        self.write(&format!("{name}/A/1/zarr.json"), group(json!({"well": {"images": images}})));
    }

    /// Reads an array's bits with zarrs alone.
    pub fn load(&self, name: &str) -> Labels {
        let store = Arc::new(zarrs_filesystem::FilesystemStore::new(self.path(name)).unwrap());
        let stored = zarrs::array::Array::open(store, "/").unwrap();
        let bytes: zarrs::array::ArrayBytes = stored.retrieve_array_subset(&stored.subset_all()).unwrap();
        let bytes = bytes.into_fixed().unwrap();
        let size = stored.data_type().fixed_size().unwrap();
        let values =
            bytes.chunks(size).map(|voxel| voxel.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        array(&Vec::from_iter(stored.shape().iter().map(|&len| len as usize)), &Vec::from_iter(values))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = match std::env::var_os("SEGTOOLS_EMULATOR") {
            Some(emulator) => {
                let mut command = Command::new(emulator);
                command.arg(PROGRAM);
                command
            }
            None => Command::new(PROGRAM),
        };
        // Words are split at spaces, except between single quotes.
        let words = arguments.split('\'').enumerate();
        command.args(
            words.flat_map(|(place, part)| if place % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }),
        );
        command.current_dir(self.0.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{arguments}: {stderr}");
        let stderr = with_slashes(stderr);
        Outcome { status: output.status.code().unwrap(), stdout, stderr }
    }

    /// With the signal ignored, passing a limit on the size of files fails as a full disk does.
    #[cfg(unix)]
    pub fn run_on_full_disk(&self, arguments: &str, sectors: u32) -> std::process::Output {
        let script = format!("trap '' XFSZ; ulimit -f {sectors}; exec '{PROGRAM}' {arguments}");
        Command::new("sh").args(["-c", &script]).current_dir(self.0.path()).output().unwrap()
    }

    /// Runs a command that must succeed, and returns its JSON.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Value {
        let outcome = self.run(&format!("{arguments} --json"));
        assert_eq!(outcome.status, 0, "{arguments}: {}", outcome.stderr);
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// Likewise with a `--memory` in MiB, which its peak must not pass. Only Linux shows that.
    #[track_caller]
    pub fn ok_within(&self, arguments: &str, mebibytes: u64) -> Value {
        let mut command = self.command(&format!("{arguments} --memory {mebibytes}M --json --quiet"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut peak = 0;
        let mut code = 0;
        while child.try_wait().unwrap().is_none() {
            peak = status_kibibytes(child.id(), "VmHWM:").unwrap_or(peak);
            code = status_kibibytes(child.id(), "RssFile:").unwrap_or(0).max(code);
            std::thread::sleep(Duration::from_millis(1));
        }
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(peak > 0, cfg!(target_os = "linux"));
        if cfg!(debug_assertions) {
            peak = peak.saturating_sub(code.saturating_sub(RELEASE_CODE_KIBIBYTES));
        }
        assert!(peak <= mebibytes << 10, "{arguments} took {} MiB of {mebibytes}", peak >> 10);
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Runs a command that must fail with a status and a message.
    #[track_caller]
    pub fn fails(&self, arguments: &str, status: i32, message: &str) {
        let outcome = self.run(arguments);
        assert!(
            outcome.status == status && outcome.stderr.contains(message),
            "{arguments}: {} {}",
            outcome.status,
            outcome.stderr
        );
    }

    /// Likewise, and the command must change no file.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, message: &str) {
        let before = self.snapshot();
        self.fails(arguments, status, message);
        assert!(before == self.snapshot(), "{arguments} changed files");
    }

    /// Everything under the sandbox, with each file's contents.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = walkdir::WalkDir::new(self.0.path()).into_iter().map(|entry| entry.unwrap().into_path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    /// The files under a folder, sorted.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let is_wanted =
            |(path, contents): &(PathBuf, Option<_>)| contents.is_some() && path.starts_with(self.path(folder));
        self.snapshot().into_iter().filter(is_wanted).map(|(path, _)| path).collect()
    }

    /// The bytes of those files.
    pub fn bytes(&self, folder: &str) -> u64 {
        self.files(folder).iter().map(|file| file.metadata().unwrap().len()).sum()
    }

    /// Runs the commands in a record again, the earliest first, so that the last writes to `place`.
    pub fn replay(&self, record: &Value, place: &str) {
        for input in record["inputs"].as_array().unwrap() {
            let path = input["path"].as_str().unwrap();
            if input["record"].is_object() && !Path::new(path).exists() {
                self.replay(&input["record"], path);
            }
        }
        let words = record["arguments"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        // From another folder, where no relative path holds.
        let words = words.map(|word| if word == "OUT" { self.path(place) } else { word.into() });
        let output = self.command("").args(words).current_dir("/").output().unwrap();
        assert!(output.status.success(), "{record}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// The names at the top of the sandbox, sorted.
    pub fn names(&self) -> Vec<String> {
        let is_top = |path: &PathBuf| path.parent() == Some(self.0.path());
        self.snapshot().into_keys().filter(is_top).map(|path| name_of(&path)).collect()
    }
}

/// A message with its paths as the tests spell them.
pub fn with_slashes(message: impl std::fmt::Display) -> String {
    message.to_string().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Words that the command has quoted for this system's shell, as [`Sandbox::command`] takes them.
pub fn requoted(words: &str) -> String {
    if cfg!(windows) { words.replace('"', "'") } else { words.to_owned() }
}

/// The command for this system's shell.
pub fn for_shell<'a>(sh: &'a str, cmd: &'a str) -> &'a str {
    if cfg!(windows) { cmd } else { sh }
}

/// An amount of memory in the status of a live process.
fn status_kibibytes(process: u32, name: &str) -> Option<u64> {
    // Under Wine this would be some other process.
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok().filter(|_| cfg!(target_os = "linux"))?;
    status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().to_owned()
}
