//! The Gaussian along one axis.
//!
//! The order of every sum here is SciPy's, since another order would round differently.

/// The results that are computed together. Their sums fill four AVX2 registers, which keeps the adders busy.
pub(super) const LANES: usize = 16;

/// The weights of a symmetric filter.
#[derive(Clone, Debug)]
pub(super) struct Filter {
    centre: f64,
    /// The weight of each pair of neighbours, from the outermost pair inwards.
    pairs: Vec<f64>,
}

impl Filter {
    /// A Gaussian that is cut off at four times `sigma`.
    pub fn new(sigma: f64) -> Self {
        let radius = (4.0 * sigma + 0.5) as i64;
        if radius == 0 {
            return Self { centre: 1.0, pairs: Vec::new() };
        }
        let scale = -0.5 / (sigma * sigma);
        // The system's own `exp` may round differently from one machine to the next.
        let bell: Vec<f64> = (-radius..=radius).map(|x| libm::exp(scale * (x * x) as f64)).collect();
        let total = pairwise_sum(&bell);
        let pairs = bell[..radius as usize].iter().map(|height| height / total).collect();
        Self { centre: 1.0 / total, pairs }
    }

    /// How many neighbours count on each side.
    #[inline]
    pub fn radius(&self) -> usize {
        self.pairs.len()
    }

    /// All the weights, from one end to the other.
    #[cfg(test)]
    pub fn weights(&self) -> Vec<f64> {
        self.pairs.iter().chain([&self.centre]).chain(self.pairs.iter().rev()).copied().collect()
    }

    /// The weighted sums of the [`LANES`] values that `under` gives for each tap, from 0 to twice the radius.
    #[inline(always)]
    pub fn apply<'a>(&self, under: impl Fn(usize) -> &'a [f64]) -> [f32; LANES] {
        let radius = self.radius();
        let centres = under(radius);
        let mut sums = [0.0; LANES];
        for lane in 0..LANES {
            sums[lane] = centres[lane] * self.centre;
        }
        for (tap, weight) in self.pairs.iter().enumerate() {
            let before = under(tap);
            let after = under(2 * radius - tap);
            for lane in 0..LANES {
                sums[lane] += (before[lane] + after[lane]) * weight;
            }
        }
        let mut rounded = [0.0; LANES];
        for lane in 0..LANES {
            rounded[lane] = sums[lane] as f32;
        }
        rounded
    }
}

/// Adds in NumPy's order: a long list by halves, and a short one in eight interleaved sums.
fn pairwise_sum(values: &[f64]) -> f64 {
    if values.len() > 128 {
        let (front, back) = values.split_at(values.len() / 16 * 8);
        return pairwise_sum(front) + pairwise_sum(back);
    }
    let (groups, rest) = values.as_chunks::<8>();
    let lane = |lane: usize| groups.iter().fold(0.0, |sum, group| sum + group[lane]);
    let four_lanes = |first: usize| (lane(first) + lane(first + 1)) + (lane(first + 2) + lane(first + 3));
    rest.iter().fold(four_lanes(0) + four_lanes(4), |sum, value| sum + value)
}
