//! HCS plates. Each field is a task of one stage, so that all fields share the threads or the workers.

mod stage;

use crate::input::{Input, Source};
use crate::options::{ClusterOptions, RunOptions, WorkOptions};
use crate::pipeline::StageSpec;
use crate::session::{BlockCounts, Output, Request, Session, from_json, to_json, work_folder};
use crate::table::files::{self, Batches, Format};
use crate::table::plan::TablePlan;
use crate::table::{Column, Kind};
use crate::{Label, LabelReport, Measure, MeasureReport, Table};
use segtools_base::{Result, ensure, error};
use segtools_blockwise::{Engine, Record, Records};
use segtools_grid::{DataType, Space};
use segtools_volume::Volume;
use segtools_volume::image::plate::{Field, fields};
use segtools_volume::store::Node;
use serde_json::{Value, json};
pub(crate) use stage::{PlateSpec, PlateStage};
use stage::{Task, receipt, result};
use std::path::Path;

/// A run on a plate.
struct PlateRun {
    session: Session,
    source: Source,
    plate: Node,
    fields: Vec<Field>,
    name: String,
}

impl PlateRun {
    fn open(plate: &Path, name: &str, run: &RunOptions, cluster: &ClusterOptions) -> Result<Self> {
        ensure!(
            !name.is_empty() && !name.contains('/') && !name.starts_with('.'),
            Usage,
            "--labels-name must be a plain name"
        );
        let mut session = Session::new(run, cluster)?;
        let plate = Node::at(plate, &session.access)?;
        let source =
            Source { path: Some(plate.to_string()), selection: Default::default(), access: session.access.clone() };
        session.inputs.push(plate.clone());
        Ok(Self { fields: fields(&plate)?, session, source, plate, name: name.to_owned() })
    }

    /// Without an output, the work folder lies beside the plate.
    fn place_work(&self, outputs: &[Output], work: &WorkOptions) -> Result<WorkOptions> {
        let beside = Output::table(self.plate.to_string().as_ref(), false, &self.session.access)?
            .beside(&format!(".{}.work", self.name))?;
        Ok(WorkOptions { work: work.work.clone().or(outputs.is_empty().then_some(beside)), ..work.clone() })
    }

    /// `options` are each field's.
    fn begin(&mut self, command: &str, options: Value, outputs: &[Output], work: &WorkOptions) -> Result<()> {
        let mut job = json!({"command": command, "input": self.source.path, "labels_name": self.name});
        for (name, value) in options.as_object().into_iter().flatten() {
            value
                .as_object()
                .into_iter()
                .flatten()
                .chain(Some((name, value)).filter(|_| !value.is_object()))
                .for_each(|(name, value)| job[name] = value.clone());
        }
        self.session.begin::<BlockCounts>(Request { job, finishing: Value::Null, outputs, work }).map(drop)
    }

    fn run(&self, name: &str, task: Task) -> Result<Records> {
        let (spec, engine) =
            (PlateSpec { plate: self.source.clone(), labels_name: self.name.clone(), task }, &self.session.engine);
        let stage = PlateStage::open(&spec, &self.session.work()?, engine.resources.threads, &engine.monitor)?;
        engine.run(
            name,
            &to_json(&StageSpec::Plate(spec.clone())),
            &engine.all_tasks(self.fields.len() as u64)?,
            &stage,
        )
    }

    /// Checks, before any field is labelled, that the labels of the `first` can be measured.
    fn check_table(&mut self, measure: &mut Measure, first: &Volume) -> Result<()> {
        let image = measure.measuring.intensity.as_ref().and_then(Input::path);
        let image = image.map(|path| Node::at(path, &self.session.access)).transpose()?;
        if image.is_some_and(|image| image.to_string() == self.plate.to_string()) {
            // Labels lie voxel for voxel on their own image, also where its coordinates were corrected.
            measure.measuring.align = Some("extent".to_owned());
        }
        let mut options = measure.measuring.clone();
        options.intensity = PlateStage::intensity(measure, &self.fields[0]);
        let place = (&first.space, &first.placement());
        TablePlan::new(&options, measure.properties.as_slice(), place, DataType::Int64, &mut self.session).map(drop)
    }

    /// Measures every field's labels into one table.
    fn measure(&mut self, measure: Measure, format: Format, output: &Output) -> Result<(Option<Node>, MeasureReport)> {
        let first = Input::from(self.plate.child(&self.fields[0].path()).child("labels").child(&self.name).to_string());
        let space = first.open(&measure.select.selection(), &self.session.access)?.0.space;
        let records = self.run("measure", Task::Measure(Box::new(measure)))?;
        let tables = PlateTables {
            fields: &self.fields,
            space: &space,
            empty: with_field(records.at(0), &self.fields[0], 0)?,
            records: &records,
        };
        let (staged, objects) = files::write(&tables, format, output, &mut self.session)?;
        Ok((staged, MeasureReport::new(objects, &tables.empty, &space, BlockCounts::of(&records), output)))
    }
}

struct PlateTables<'a> {
    fields: &'a [Field],
    space: &'a Space,
    empty: Table,
    records: &'a Records,
}

/// At most `rows` rows of a field's table, with the columns that name the field.
fn with_field(record: Record, field: &Field, rows: usize) -> Result<Table> {
    let mut table = Table::from_parts(result(record)?);
    table.columns.iter_mut().for_each(|column| column.cells.truncate(rows));
    let (at, count) =
        (table.columns.iter().take_while(|column| ["label", "t", "c"].contains(&&*column.name)).count(), table.len());
    let named = [("well", &field.well), ("field", &field.name)];
    table.columns.splice(
        at..at,
        named.map(|(name, text)| Column {
            name: name.to_owned(),
            kind: Kind::Text,
            cells: vec![0; count],
            text: text.clone(),
        }),
    );
    Ok(table)
}

impl Batches for PlateTables<'_> {
    fn empty(&self) -> Table {
        self.empty.clone()
    }

    fn space(&self) -> &Space {
        self.space
    }

    fn for_each<T: Send>(
        &self,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let table = |&(place, field): &(usize, &Field)| {
            let table = with_field(self.records.at(place), field, usize::MAX)?;
            let is_alike = table.columns.iter().map(|column| (&column.name, column.kind)).eq(self
                .empty
                .columns
                .iter()
                .map(|column| (&column.name, column.kind)));
            ensure!(
                is_alike && table.unit == self.empty.unit,
                Input,
                "{} has other axes, channels or units than the first field; measure it alone",
                field.path()
            );
            prepare(table)
        };
        engine.resources.map_in_order(
            &Vec::from_iter(self.fields.iter().enumerate()),
            engine.resources.threads,
            table,
            consume,
        )
    }
}

impl Label {
    /// Labels every field of an HCS plate into that field's `labels/NAME`.
    ///
    /// # Errors
    /// As [`Self::run`], and if this is no plate.
    pub fn run_plate(&self, plate: impl AsRef<Path>, labels_name: &str) -> Result<LabelReport> {
        let mut run = PlateRun::open(plate.as_ref(), labels_name, &self.run, &self.cluster)?;
        let table = self.table.table.as_ref().map(|path| {
            Ok::<_, crate::Error>((Format::of(path)?, Output::table(path, self.output.overwrite, &run.session.access)?))
        });
        let (format, outputs): (Vec<_>, Vec<_>) = table.transpose()?.into_iter().unzip();
        let mut each: Label =
            from_json(&to_json(self)).map_err(|_| error!(Usage, "a plate's masks must be stored, not in memory"))?;
        let mut measure = Measure::new();
        (measure.properties, measure.measuring.align) = (each.table.properties.take(), each.measuring.align.clone());
        (measure.measuring.intensity, each.table.table) = (each.measuring.intensity.take(), None);
        measure.measuring.intensity_channel = std::mem::take(&mut each.measuring.intensity_channel);
        self.finishing().check_table_options()?;
        let (first, selection) =
            (Input::from(run.plate.child(&run.fields[0].path()).to_string()), self.select.selection());
        let first = first.open(&selection, &run.session.access)?.0;
        if !outputs.is_empty() {
            run.check_table(&mut measure, &first)?;
        }
        let work = run.place_work(&outputs, &self.work)?;
        let (folder, mut replaced) = (work_folder(&work, &outputs)?, Vec::new());
        for (task, field) in (0..).zip(&run.fields) {
            let labels = run.plate.child(&field.path()).child("labels").child(labels_name).to_string();
            let labels = Output::image(labels.as_ref(), self.output.overwrite, &run.session.access)?;
            let is_own = !work.restart && receipt(&folder, task).names(&labels)?;
            if labels.check_free(is_own)? {
                replaced.push((task, labels.stamp()?));
            }
        }
        run.begin("label", to_json(&each), &outputs, &work)?;
        replaced.into_iter().try_for_each(|(task, stamp)| receipt(&folder, task).write(stamp))?;
        let records = run.run("fields", Task::Label(Box::new(each)))?;
        let objects = Some(records.iter().map(result::<u64>).sum::<Result<u64>>()?);
        let output = Some(run.plate.child("*/*/*/labels").child(labels_name).to_string());
        let mut report = LabelReport {
            objects,
            output,
            blocks: BlockCounts::of(&records),
            table: outputs.first().map(Output::location),
            ..LabelReport::default()
        };
        (report.voxel_size, report.unit) = (first.space.stated_voxel_size(), first.space.unit().map(str::to_owned));
        let staged = format
            .first()
            .map(|&format| run.measure(measure, format, &outputs[0]))
            .transpose()?
            .and_then(|(staged, _)| staged);
        run.session.finish(&Vec::from_iter(outputs.iter().zip(staged)), &Value::Null)?;
        Ok(LabelReport { seconds: run.session.seconds(), ..report })
    }
}

impl Measure {
    /// Measures every field's `labels/NAME` into one table with `well` and `field` columns. An `intensity` image is a
    /// plate too, usually the same one.
    ///
    /// # Errors
    /// As [`Self::run`], and if this is no plate.
    pub fn run_plate(
        &self,
        plate: impl AsRef<Path>,
        labels_name: &str,
        table: impl AsRef<Path>,
    ) -> Result<MeasureReport> {
        let mut run = PlateRun::open(plate.as_ref(), labels_name, &self.run, &self.cluster)?;
        let (format, outputs) =
            (Format::of(table.as_ref())?, [Output::table(table.as_ref(), self.overwrite, &run.session.access)?]);
        let each: Measure =
            from_json(&to_json(self)).map_err(|_| error!(Usage, "a plate's intensity image must be a plate"))?;
        run.begin("measure", to_json(&each), &outputs, &self.work)?;
        let (staged, report) = run.measure(each, format, &outputs[0])?;
        run.session.finish(&Vec::from_iter(outputs.iter().zip(staged)), &Value::Null)?;
        Ok(MeasureReport { seconds: run.session.seconds(), ..report })
    }
}
