use super::*;

/// Tries every plane through three of the faces' centres, and every pair of faces.
fn by_definition(voxels: &[Point], side: i64, size: [f64; 3]) -> ConvexImage {
    let faces_of = |voxel: &Point| {
        let steps = [[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]];
        steps.map(|step: Point| -> Point { from_fn(|axis| 2 * voxel[axis] + step[axis]) })
    };
    let centres = Vec::from_iter(voxels.iter().flat_map(faces_of));
    let mut inside = Vec::from_iter((0..side.pow(3)).map(|n| [n / side / side, n / side % side, n % side]));
    for (place, &a) in centres.iter().enumerate() {
        for (&b, &c) in centres[place..].iter().flat_map(|b| centres[place..].iter().map(move |c| (b, c))) {
            let height = |point: Point| dot(cross(minus(b, a), minus(c, a)), minus(point, a));
            if centres.iter().all(|&centre| height(centre) <= 0) {
                inside.retain(|voxel| height(voxel.map(|index| 2 * index)) <= 0);
            }
        }
    }
    let faces = Vec::from_iter(inside.iter().flat_map(faces_of));
    let squared =
        |a: &Point, b: &Point| (0..3).map(|axis| ((a[axis] - b[axis]) as f64 / 2.0 * size[axis]).powi(2)).sum();
    let largest = faces.iter().flat_map(|a| faces.iter().map(move |b| squared(a, b))).fold(0.0, f64::max);
    ConvexImage { voxels: inside.len() as u64, diameter: largest.sqrt() }
}

#[test]
fn convex_images_are_those_of_the_definition() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let sides: Point = from_fn(|_| random.i64(1..9));
        let voxels = Vec::from_iter((0..random.usize(1..7)).map(|_| sides.map(|side| random.i64(0..side))));
        let size = from_fn(|_| random.choice([0.5, 1.0, 3.0]).unwrap());
        let mut corners = Corners::default();
        voxels.iter().for_each(|voxel| corners.add_run(voxel.map(|index| index + (1 << 40)), 1));
        assert_eq!(corners.convex_image(size), by_definition(&voxels, 8, size), "{voxels:?}");
    }
}

#[test]
fn a_large_box_keeps_few_points() {
    let mut corners = Corners::default();
    for row in 0..300 * 200 {
        corners.add_run([row / 200, row % 200, 0], 1 << 30);
        assert!(corners.points.len() < 2 * SPARE_POINTS);
    }
    assert_eq!(corners.convex_image([1.0; 3]).voxels, (300 * 200) << 30);
}
