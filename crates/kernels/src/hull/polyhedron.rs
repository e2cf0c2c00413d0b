//! The solid hull of points, by Quickhull: the point that lies farthest outside a face replaces the faces that it sees.

use super::{Point, cross, dot, minus};

/// Ends a list of points.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Face {
    /// Anticlockwise from outside.
    corners: [u32; 3],
    /// The face across the edge that starts at each corner.
    neighbours: [u32; 3],
    normal: Point,
    /// The first of the points that lie outside it, which is the farthest.
    outside: u32,
    /// How far that lies, in lengths of the normal.
    height: i64,
    is_removed: bool,
}

/// An edge between a face that a new point sees and one that it does not.
struct HorizonEdge {
    from: u32,
    to: u32,
    hidden_face: u32,
}

pub(super) struct Polyhedron<'a> {
    points: &'a [Point],
    faces: Vec<Face>,
    /// The removed faces, whose places are used again.
    unused: Vec<u32>,
    /// For a point outside a face, the next in that face's list. For one on the horizon, the new face that starts there.
    links: Vec<u32>,
    /// Faces that may have points outside.
    pending: Vec<u32>,
    seen: Vec<u32>,
    horizon: Vec<HorizonEdge>,
    homeless: Vec<u32>,
    added: Vec<u32>,
}

impl<'a> Polyhedron<'a> {
    /// `None` if the points lie in one plane.
    pub fn of(points: &'a [Point]) -> Option<Self> {
        let [a, b, c, d] = tetrahedron(points)?;
        let mut hull = Self {
            points,
            faces: Vec::with_capacity(2 * points.len()),
            unused: Vec::new(),
            links: vec![NONE; points.len()],
            pending: Vec::new(),
            seen: Vec::new(),
            horizon: Vec::new(),
            homeless: Vec::from_iter(0..points.len() as u32),
            added: Vec::new(),
        };
        hull.add_face([a, b, c], [1, 2, 3]);
        hull.add_face([b, a, d], [0, 3, 2]);
        hull.add_face([c, b, d], [0, 1, 3]);
        hull.add_face([a, c, d], [0, 2, 1]);
        hull.house_points();
        while let Some(place) = hull.pending.pop() {
            let face = hull.faces[place as usize];
            if !face.is_removed && face.outside != NONE {
                hull.remove_faces_seen_from(face.outside, place);
                hull.join_horizon_to(face.outside);
                hull.house_points();
            }
        }
        Some(hull)
    }

    /// The numbers of the faces.
    pub fn faces(&self) -> impl Iterator<Item = u32> {
        (0..self.faces.len() as u32).filter(|&face| !self.faces[face as usize].is_removed)
    }

    /// The places of a face's corners among the points.
    #[inline]
    pub fn places(&self, face: u32) -> [usize; 3] {
        self.faces[face as usize].corners.map(|place| place as usize)
    }

    /// It points outwards.
    #[inline]
    pub fn normal(&self, face: u32) -> Point {
        self.faces[face as usize].normal
    }

    /// The faces' corners, each once.
    pub fn corners(&self) -> Vec<Point> {
        let mut is_corner = vec![false; self.points.len()];
        for place in self.faces().flat_map(|face| self.places(face)) {
            is_corner[place] = true;
        }
        self.points.iter().zip(is_corner).filter(|(_, is_corner)| *is_corner).map(|(point, _)| *point).collect()
    }

    #[inline]
    fn point(&self, place: u32) -> Point {
        self.points[place as usize]
    }

    #[inline]
    fn height_above(&self, face: u32, point: u32) -> i64 {
        let face = &self.faces[face as usize];
        dot(face.normal, minus(self.point(point), self.point(face.corners[0])))
    }

    fn add_face(&mut self, corners: [u32; 3], neighbours: [u32; 3]) -> u32 {
        let [a, b, c] = corners.map(|place| self.point(place));
        let normal = cross(minus(b, a), minus(c, a));
        let face = Face { corners, neighbours, normal, outside: NONE, height: 0, is_removed: false };
        let place = self.unused.pop().unwrap_or(self.faces.len() as u32);
        match self.faces.get_mut(place as usize) {
            Some(unused) => *unused = face,
            None => self.faces.push(face),
        }
        self.added.push(place);
        place
    }

    /// Finds the horizon too. The other points outside those faces become homeless.
    fn remove_faces_seen_from(&mut self, eye: u32, first: u32) {
        self.faces[first as usize].is_removed = true;
        self.seen.push(first);
        while let Some(place) = self.seen.pop() {
            let Face { corners, neighbours, mut outside, .. } = self.faces[place as usize];
            self.unused.push(place);
            while outside != NONE {
                self.homeless.push(outside);
                outside = self.links[outside as usize];
            }
            for (edge, neighbour) in neighbours.into_iter().enumerate() {
                if self.faces[neighbour as usize].is_removed {
                    continue;
                }
                if self.height_above(neighbour, eye) > 0 {
                    self.faces[neighbour as usize].is_removed = true;
                    self.seen.push(neighbour);
                } else {
                    let to = corners[(edge + 1) % 3];
                    self.horizon.push(HorizonEdge { from: corners[edge], to, hidden_face: neighbour });
                }
            }
        }
    }

    fn join_horizon_to(&mut self, eye: u32) {
        while let Some(HorizonEdge { from, to, hidden_face }) = self.horizon.pop() {
            let place = self.add_face([from, to, eye], [hidden_face, NONE, NONE]);
            self.links[from as usize] = place;
            let hidden = &mut self.faces[hidden_face as usize];
            let edge = hidden.corners.iter().position(|&corner| corner == to).unwrap_or(0);
            hidden.neighbours[edge] = place;
        }
        for &place in &self.added {
            let next = self.links[self.faces[place as usize].corners[1] as usize];
            self.faces[place as usize].neighbours[1] = next;
            self.faces[next as usize].neighbours[2] = place;
        }
    }

    /// Gives each homeless point to a new face that it lies outside of. The others are inside the hull.
    fn house_points(&mut self) {
        while let Some(point) = self.homeless.pop() {
            let mut heights = self.added.iter().map(|&place| (place, self.height_above(place, point)));
            let Some((place, height)) = heights.find(|&(_, height)| height > 0) else { continue };
            let face = &mut self.faces[place as usize];
            if height > face.height {
                self.links[point as usize] = face.outside;
                face.outside = point;
                face.height = height;
            } else {
                self.links[point as usize] = std::mem::replace(&mut self.links[face.outside as usize], point);
            }
        }
        self.pending.append(&mut self.added);
    }
}

/// Four points far apart, of which the last lies below the face of the others.
fn tetrahedron(points: &[Point]) -> Option<[u32; 4]> {
    let places = || 0..points.len();
    let a = places().min_by_key(|&place| points[place])?;
    let b = places().max_by_key(|&place| points[place])?;
    let from_a = |place: usize| minus(points[place], points[a]);
    let c = places().max_by_key(|&place| cross(from_a(b), from_a(place)).map(i64::abs).iter().sum::<i64>())?;
    let height = |place: usize| dot(cross(from_a(b), from_a(c)), from_a(place));
    let d = places().max_by_key(|&place| height(place).abs()).filter(|&place| height(place) != 0)?;
    Some(if height(d) < 0 { [a, b, c, d] } else { [a, c, b, d] }.map(|place| place as u32))
}
