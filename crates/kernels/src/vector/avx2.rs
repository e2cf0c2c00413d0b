//! The vector steps in AVX2, for x86-64.

use crate::scan::Flags;
use std::arch::x86_64::*;

/// Whether this CPU has the features that the functions of [`super`] enable.
pub(super) fn is_present() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

/// Has the CPU fetch an address that will soon be read.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn prefetch(address: *const u8) {
    _mm_prefetch::<_MM_HINT_T1>(address.cast());
}

/// Packs the flags into one bit each.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn pack(flags: &Flags) -> u64 {
    let [low, high]: [__m256i; 2] = bytemuck::cast(*flags);
    u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
}

/// Eight numbers. In a mask, each is all ones or all zeros.
#[derive(Clone, Copy)]
pub(super) struct Lanes(pub __m256i);

impl Lanes {
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn splat(value: u32) -> Self {
        Self(_mm256_set1_epi32(value as i32))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn plus(self, other: Self) -> Self {
        Self(_mm256_add_epi32(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn minus(self, other: Self) -> Self {
        Self(_mm256_sub_epi32(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn max(self, other: Self) -> Self {
        Self(_mm256_max_epu32(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn and(self, other: Self) -> Self {
        Self(_mm256_and_si256(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn and_not(self, other: Self) -> Self {
        Self(_mm256_andnot_si256(other.0, self.0))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn equals(self, other: Self) -> Self {
        Self(_mm256_cmpeq_epi32(self.0, other.0))
    }

    /// Compares them as signed numbers.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn exceeds(self, other: Self) -> Self {
        Self(_mm256_cmpgt_epi32(self.0, other.0))
    }

    /// The lanes of `set` where this mask is set, and of `unset` elsewhere.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn select(self, set: Self, unset: Self) -> Self {
        Self(_mm256_blendv_epi8(unset.0, set.0, self.0))
    }

    /// One bit for each lane of a mask.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn bits(self) -> u32 {
        _mm256_movemask_ps(_mm256_castsi256_ps(self.0)) as u32
    }

    /// The least of the numbers, in every lane.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn least(self) -> Self {
        let of_two = _mm256_min_epu32(self.0, _mm256_permute2x128_si256::<1>(self.0, self.0));
        let of_four = _mm256_min_epu32(of_two, _mm256_shuffle_epi32::<0b01_00_11_10>(of_two));
        Self(_mm256_min_epu32(of_four, _mm256_shuffle_epi32::<0b10_11_00_01>(of_four)))
    }
}
