//! Each object's parent in another volume, or its children there.

mod centroids;

use super::overlap::{Listing, Lookout, Overlaps};
use super::reduce::{FrameNumbers, NumberLookup, NumberWriter, ObjectNumbers, Scratch, Sorter};
use crate::sources::pairing::Side;
use segtools_base::Result;
use segtools_blockwise::Engine;
use segtools_grid::{DataType, Frame};
use segtools_kernels::foreground::{bits_of, key};
use segtools_table::objects::{ObjectKey, Related};
use segtools_table::pairs::PairKey;

pub(crate) use centroids::{Centroids, IdsAtCentroids};

/// Which of two volumes has the children. The table is of the first.
#[derive(Clone, Copy)]
pub(crate) struct Family {
    pub children: Side,
    pub dtypes: [DataType; 2],
    pub frames: Frame,
}

/// How a child's parent is found.
pub(crate) enum Parentage {
    /// It is the object that the child overlaps most.
    Overlap,
    Centroid(IdsAtCentroids),
}

/// What every object has of one relative.
pub(crate) struct Relation {
    /// Its parent and the voxels that they share, or its number of children.
    pub kin: ObjectNumbers,
    /// Its voxels, and those that the other volume's objects have.
    pub sizes: ObjectNumbers,
    is_of_parents: bool,
}

impl Relation {
    /// One thread's way to look objects up.
    pub fn lookup(&self) -> RelationLookup<'_> {
        RelationLookup { kin: self.kin.lookup(), sizes: self.sizes.lookup(), is_of_parents: self.is_of_parents }
    }
}

pub(crate) struct RelationLookup<'a> {
    kin: NumberLookup<'a>,
    sizes: NumberLookup<'a>,
    is_of_parents: bool,
}

impl RelationLookup<'_> {
    pub fn get(&mut self, object: ObjectKey) -> Result<Related> {
        let [number, with_parent] = self.kin.get(object)?;
        let [voxels, covered] = self.sizes.get(object)?;
        Ok(Related { number, shared: if self.is_of_parents { with_parent } else { covered }, voxels })
    }
}

/// A child, and its parent's id in the form that sorts.
#[derive(Clone, Copy)]
struct Link {
    child: ObjectKey,
    parent: u64,
    /// The voxels that they share, where that is known.
    voxels: u64,
}

impl Link {
    fn of(pair: PairKey, voxels: u64) -> Self {
        Self { child: ObjectKey { frame: pair.frame, key: pair.keys[0] }, parent: pair.keys[1], voxels }
    }
}

type LinkVisitor<'a> = dyn FnMut(Link) -> Result<()> + 'a;

impl Family {
    /// What the blocks must list.
    pub fn lookout(&self) -> Lookout {
        let listings = vec![Listing::Sizes(Side::First), Listing::Pairs(self.children)];
        Lookout { dtypes: self.dtypes, listings, with_background: false }
    }

    pub fn relate(&self, overlaps: &Overlaps, parentage: &Parentage, engine: &Engine) -> Result<Relation> {
        let kin = match self.children {
            Side::First => self.parents(overlaps, parentage, engine)?,
            Side::Second => self.count_children(overlaps, parentage, engine)?,
        };
        Ok(Relation { kin, sizes: overlaps.sizes(Side::First, engine)?, is_of_parents: self.children == Side::First })
    }

    /// Visits each child that has a parent, in order.
    fn for_each_link(
        &self,
        overlaps: &Overlaps,
        parentage: &Parentage,
        engine: &Engine,
        visit: &mut LinkVisitor,
    ) -> Result<()> {
        let Parentage::Centroid(at_centroids) = parentage else {
            return self.for_each_largest(overlaps, engine, visit);
        };
        let [_, of_parents] = self.children.leading(self.dtypes);
        at_centroids.for_each(engine, |child, id| visit(Link { child, parent: key(of_parents, id), voxels: 0 }))
    }

    fn for_each_largest(&self, overlaps: &Overlaps, engine: &Engine, visit: &mut LinkVisitor) -> Result<()> {
        let mut largest: Option<Link> = None;
        overlaps.for_each_pair(self.children, &overlaps.scratch(&[], engine), |pair, voxels| {
            let link = Link::of(pair, voxels);
            largest.take_if(|largest| largest.child != link.child).map_or(Ok(()), &mut *visit)?;
            // Smaller ids come first, and so win a tie.
            largest = largest.filter(|largest| largest.voxels >= voxels).or(Some(link));
            Ok(())
        })?;
        largest.map_or(Ok(()), visit)
    }

    fn parents(&self, overlaps: &Overlaps, parentage: &Parentage, engine: &Engine) -> Result<ObjectNumbers> {
        let mut parents = NumberWriter::new(self.frames, engine)?;
        let mut note = |link: Link| parents.push(link.child, [bits_of(self.dtypes[1], link.parent), link.voxels]);
        self.for_each_link(overlaps, parentage, engine, &mut note)?;
        let parents = parents.finish()?;
        match parentage {
            Parentage::Overlap => Ok(parents),
            Parentage::Centroid(_) => self.with_shared_voxels(&parents, overlaps, engine),
        }
    }

    /// The same parents, with the voxels that each shares with its child. A hollow child may have none.
    fn with_shared_voxels(
        &self,
        parents: &ObjectNumbers,
        overlaps: &Overlaps,
        engine: &Engine,
    ) -> Result<ObjectNumbers> {
        let mut shares = NumberWriter::new(self.frames, engine)?;
        let mut lookup = parents.lookup();
        overlaps.for_each_pair(Side::First, &overlaps.scratch(&[parents], engine), |pair, voxels| {
            let Link { child, parent, .. } = Link::of(pair, voxels);
            let [chosen, _] = lookup.get(child)?;
            if bits_of(self.dtypes[1], parent) == chosen { shares.push(child, [chosen, voxels]) } else { Ok(()) }
        })?;
        let shares = shares.finish()?;
        let mut lookup = shares.lookup();
        let mut joined = NumberWriter::new(self.frames, engine)?;
        parents.for_each(|child, [parent, _]| joined.push(child, [parent, lookup.get(child)?[1]]))?;
        joined.finish()
    }

    fn count_children(&self, overlaps: &Overlaps, parentage: &Parentage, engine: &Engine) -> Result<ObjectNumbers> {
        let frames = FrameNumbers::new(self.frames);
        let mut by_parent = Sorter::new(Scratch::of(engine));
        let mut note = |link: Link| by_parent.push([frames.number(link.child.frame), link.parent, link.child.key]);
        self.for_each_link(overlaps, parentage, engine, &mut note)?;

        let mut counts = NumberWriter::new(self.frames, engine)?;
        let mut current = None;
        let mut count = 0;
        by_parent.for_each(|[frame, key, _]| {
            let parent = ObjectKey { frame: frames.frame(frame), key };
            if let Some(ended) = current.replace(parent).filter(|&ended| ended != parent) {
                counts.push(ended, [std::mem::take(&mut count), 0])?;
            }
            count += 1;
            Ok(())
        })?;
        current.map_or(Ok(()), |ended| counts.push(ended, [count, 0]))?;
        counts.finish()
    }
}
