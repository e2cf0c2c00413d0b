//! `contacts`: one row for each pair of objects that touch, or come near.

use crate::builder::table_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::{Contents, ImageTarget, Template};
use crate::job::report::{OperationReport, Report, Seconds, coordinates, effort, unit_of};
use crate::job::table::Batches;
use crate::job::{Job, OpenedInput, Operation, Setup, Stages, intensity};
use crate::options::{ImageOptions, Setting, SizeRange, TableOptions, VolumePath, voxels_along_axes};
use crate::sources::aligned::{Alignment, Intensity};
use crate::sources::gaps::Gaps;
use crate::sources::pairing::{Pairing, Side};
use crate::sources::rebuild::Part;
use crate::sources::runs::SharedRuns;
use crate::stages::blocks::BlockCounts;
use crate::stages::components::{Grouping, MergedLabels};
use crate::stages::contacts::{self, ContactBatch, ContactSearch, Sought};
use crate::stages::write::Content;
use segtools_base::text::plural;
use segtools_base::{Result, ensure};
use segtools_blockwise::Engine;
use segtools_grid::{Connectivity, Space};
use segtools_kernels::pairs::{ContactTotals, ContactsWanted, Reach};
use segtools_macros::options;
use segtools_table::Table;
use segtools_table::pairs::{PairColumns, PairRequest};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::Arc;

/// Finds the pairs of objects that share a face, or with `distance` those that come that close.
///
/// ```
/// let labels = ndarray::array![[1_u8, 2, 0, 3], [1, 2, 0, 3]];
/// let touching = segtools::Contacts::new().to_table(&labels)?;
/// assert_eq!(touching.rows().next().unwrap().get("contact_length"), Some(2.0));
/// assert_eq!(segtools::Contacts::new().distance(2).to_table(&labels)?.len(), 2);
/// # Ok::<(), segtools::Error>(())
/// ```
#[options(Contacts)]
#[command(mut_arg("condition", |flag| flag.help("Keep only the pairs that match, such as `intensity_mean < 0.3`")))]
#[command(mut_arg("intensity", |flag| flag.help("The image whose mean is taken on both sides of the shared faces")))]
#[command(mut_arg("out_name", |flag| flag.help("For an HCS plate: write the sites as every field's `labels/NAME`")))]
pub struct ContactsOptions {
    /// List the pairs whose voxels' centres come this close: physical (`30nm`) or in voxels (`2`).
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    distance: Option<Setting>,
    /// Pair each object with those of this volume, and not with the others of its own.
    #[arg(long, value_name = "B")]
    with: Option<VolumePath>,
    /// Also write the contact sites: the pieces of the space where the distances to both volumes add up to at most
    /// --distance.
    #[arg(long, value_name = "OUT")]
    #[serde(serialize_with = "crate::options::absolute_if_given")]
    sites: Option<PathBuf>,
    #[command(flatten)]
    measuring: TableOptions,
    #[command(flatten)]
    image: ImageOptions,
}

table_methods!(ContactsOptions => ContactsReport, labels);

/// What [`Contacts`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ContactsReport {
    /// The number of rows.
    pub pairs: u64,
    /// The columns' names.
    pub columns: Vec<String>,
    /// The number of contact sites, if they were written.
    pub sites: Option<u64>,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the table, or `-`.
    pub table: String,
    /// That of the image of the sites.
    pub output: Option<String>,
    /// The size of the voxels that were used along each spatial axis, in `unit`; `None` without coordinates.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of length.
    pub unit: Option<String>,
}

impl Report for ContactsReport {
    fn summary(&self) -> String {
        let mut lines = vec![format!("{} in {}", plural(self.pairs, "pair"), self.table)];
        let sites = self.sites.zip(self.output.as_ref());
        lines.extend(sites.map(|(sites, output)| format!("{} in {output}", plural(sites, "contact site"))));
        lines.push(coordinates(self.voxel_size.as_deref(), self.unit.as_deref()));
        lines.push(effort(self.blocks, &self.seconds));
        lines.join("\n")
    }
}

impl OperationReport for ContactsReport {
    const COUNTS: &[&str] = &["pairs", "sites"];
}

impl Operation for ContactsOptions {
    const SIGNATURE: Signature = Signature {
        name: "contacts",
        about: "Write a table with one row for each pair of objects that touch, or come near",
        examples: &[
            "neurons.zarr touching.parquet",
            "fragments.zarr merges.csv --intensity boundaries.zarr --where 'intensity_mean < 0.3'",
            "mito.zarr contacts.csv --with er.zarr --distance 30nm --sites sites.zarr",
        ],
        inputs: &[Operand::LABELS],
        product: Product::Table,
    };

    type Report = ContactsReport;

    fn parts() -> Vec<Part> {
        vec![contacts::part(), Gaps::part()]
    }

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, ContactsReport>> {
        let target = setup.plan_table()?;
        let input = setup.open_labels()?;
        let OtherVolumes { pairing, intensity } = self.open_others(&input, setup)?;
        let template = pairing.as_ref().map_or(input.template.clone(), |pairing| input.template.on_grid_of(pairing));
        let reach = self.reach(&template.space, setup)?;
        let mut sites = self.plan_sites(&template, setup)?;

        let dtypes = Vec::from_iter([input.dtype()].into_iter().chain(pairing.as_ref().map(Pairing::second_dtype)));
        let suffixes = intensity.as_ref().map(|image| intensity::describe(image).suffixes).unwrap_or_default();
        let columns = PairColumns::of_contacts(
            PairRequest {
                space: &template.space,
                ids: [dtypes[0], dtypes[dtypes.len() - 1]],
                condition: self.measuring.condition.as_deref(),
            },
            ContactsWanted { channels: suffixes.len(), nearness: reach.is_some() },
            &suffixes,
        )?;
        let sought = Sought { dtypes, finer: pairing.as_ref().map_or(0, |pairing| pairing.finer as usize), reach };

        Ok(Box::new(move |job| {
            let resources = job.engine.task_resources();
            let labels: SharedRuns = Arc::new(input.labels());
            let sides = pairing.as_ref().map(|pairing| pairing.sides(labels.clone(), resources));
            let search =
                ContactSearch::new(sides.clone().map_or(vec![labels], Vec::from), sought, intensity, resources);
            let chunks = sites.as_ref().and_then(ImageTarget::stored_chunks);
            let contacts =
                job.in_blocks(&**search.finer(), chunks, |block, job| search.run(block, &job.engine))?.result;
            drop(search);
            let table = ContactTable { columns, contacts };
            let mut report = ContactsReport {
                pairs: job.write_table(&table, &target)?,
                columns: table.empty().names(),
                blocks: table.contacts.blocks(),
                voxel_size: template.space.stated_voxel_size(),
                unit: unit_of(&template.space),
                ..ContactsReport::default()
            };
            drop(table);
            if let (Some(target), Some(sides), Some(reach)) = (&mut sites, sides, reach) {
                report.sites = Some(write_sites(&Gaps::new(sides, reach.ball, resources), target, job)?);
            }
            Ok(report)
        }))
    }
}

/// The volumes beside the labels.
struct OtherVolumes<'a> {
    pairing: Option<Pairing<'a>>,
    /// On the grid that the contacts are found on.
    intensity: Option<Intensity<'a>>,
}

impl ContactsOptions {
    fn open_others<'a>(&self, input: &OpenedInput, setup: &mut Setup<'a>) -> Result<OtherVolumes<'a>> {
        let count = usize::from(self.with.is_some()) + usize::from(self.measuring.intensity.is_some());
        // Runs are kept for the halo too.
        let shares = count.max(1) * if self.distance.is_some() { 2 } else { 1 };
        let alignment = Alignment::new(&input.template.placement, self.measuring.align.as_deref())?.one_of(shares);
        setup.blocks_depend_on("with", &());
        let open = |VolumePath(path): &VolumePath| setup.open_pairing("with", path, &input.template, alignment.clone());
        let pairing = self.with.as_ref().map(open).transpose()?;
        let mut intensity = setup.open_intensity(&self.measuring, alignment)?;
        if let Some(pairing) = &pairing {
            let within = if pairing.finer == Side::First { "the input" } else { "the former" };
            setup.warn_of_extents(pairing, &format!("contacts are sought only within {within}"));
            intensity.iter_mut().for_each(|image| image.overlay = pairing.on_grid(&image.overlay));
        }
        intensity.iter().for_each(|image| setup.warn_of_cover(image));
        setup.blocks_depend_on_intensity(intensity.as_ref());
        Ok(OtherVolumes { pairing, intensity })
    }

    fn reach(&self, space: &Space, setup: &mut Setup) -> Result<Option<Reach>> {
        setup.blocks_depend_on("distance", &self.distance);
        let Some(Setting(distance)) = &self.distance else { return Ok(None) };
        let reach = Reach::new(voxels_along_axes("--distance", distance, space)?, space);
        if reach.ball.reach() == [0; 3] && self.with.is_none() {
            setup.warn(format!("--distance {distance} reaches no other voxel's centre, so there are no pairs"));
        }
        Ok(Some(reach))
    }

    fn plan_sites(&self, template: &Template, setup: &mut Setup) -> Result<Option<ImageTarget>> {
        ensure!(
            self.sites.is_none() || !setup.is_on_field(),
            Usage,
            "on a plate, the sites go to every field's labels/NAME; pass --out-name NAME in place of --sites"
        );
        let Some(path) = self.sites.clone().or(setup.image_of_field()) else {
            let output = &setup.settings.output;
            let flag = output.storage_flags().first().copied().or(output.dtype.as_ref().map(|_| "--dtype"));
            ensure!(
                flag.is_none(),
                Usage,
                "{} describes the image of the sites; pass --sites OUT",
                flag.unwrap_or_default()
            );
            return Ok(None);
        };
        ensure!(self.with.is_some() && self.distance.is_some(), Usage, "contact sites need --with and --distance");
        setup.plan_image_at(Some(&path), template, Contents::NewIds).map(Some)
    }
}

/// Returns their number.
fn write_sites(gaps: &Gaps, target: &mut ImageTarget, job: &mut Job) -> Result<u64> {
    let blocks = job.label_blocks(gaps, Grouping::Connected(Connectivity::FULL), target.stored_chunks())?;
    let sites = MergedLabels::merge(blocks, SizeRange::ALL, &job.engine)?;
    target.make_room_for(sites.objects())?;
    job.write_image(Content::Runs(&sites), sites.block_shape(), target)?;
    Ok(sites.objects())
}

struct ContactTable {
    columns: PairColumns<ContactTotals>,
    contacts: contacts::Contacts,
}

impl Batches for ContactTable {
    fn empty(&self) -> Table {
        self.columns.empty()
    }

    fn for_each<T: Send>(
        &self,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let to_rows = |batch: ContactBatch| {
            let mut rows = self.columns.rows(batch.most());
            batch.for_each(|pair, totals| rows.add(pair, totals))?;
            prepare(rows.finish())
        };
        self.contacts.reduce(engine, self.empty().bytes_per_row(), to_rows, consume)
    }
}
