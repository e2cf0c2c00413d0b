//! The vector steps in NEON, for 64-bit Arm.

use crate::scan::Flags;
use std::arch::aarch64::*;

/// Whether this CPU has the features that the functions of [`super`] enable.
pub(super) fn is_present() -> bool {
    std::arch::is_aarch64_feature_detected!("neon")
}

/// Has the CPU fetch an address that will soon be read.
#[inline]
#[target_feature(enable = "neon")]
pub(super) fn prefetch(address: *const u8) {
    // SAFETY: this is only a hint. It changes nothing, and faults at no address.
    unsafe { std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly)) }
}

/// Packs the flags into one bit each.
#[inline]
#[target_feature(enable = "neon")]
pub(super) fn pack(flags: &Flags) -> u64 {
    // Each flag keeps the bit of its place among eight, so three rounds of adding neighbours gather them in a byte.
    let places = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
    let [a, b, c, d]: [uint8x16_t; 4] = bytemuck::cast(*flags);
    let first_twos = vpaddq_u8(vandq_u8(a, places), vandq_u8(b, places));
    let last_twos = vpaddq_u8(vandq_u8(c, places), vandq_u8(d, places));
    let fours = vpaddq_u8(first_twos, last_twos);
    vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
}

/// Eight numbers. In a mask, each is all ones or all zeros.
#[derive(Clone, Copy)]
pub(super) struct Lanes(pub [uint32x4_t; 2]);

impl Lanes {
    #[inline(always)]
    fn with(self, other: Self, combine: impl Fn(uint32x4_t, uint32x4_t) -> uint32x4_t) -> Self {
        Self([combine(self.0[0], other.0[0]), combine(self.0[1], other.0[1])])
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn splat(value: u32) -> Self {
        Self([vdupq_n_u32(value); 2])
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn plus(self, other: Self) -> Self {
        self.with(other, |a, b| vaddq_u32(a, b))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn minus(self, other: Self) -> Self {
        self.with(other, |a, b| vsubq_u32(a, b))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn max(self, other: Self) -> Self {
        self.with(other, |a, b| vmaxq_u32(a, b))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn and(self, other: Self) -> Self {
        self.with(other, |a, b| vandq_u32(a, b))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn and_not(self, other: Self) -> Self {
        self.with(other, |a, b| vbicq_u32(a, b))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn equals(self, other: Self) -> Self {
        self.with(other, |a, b| vceqq_u32(a, b))
    }

    /// Compares them as signed numbers.
    #[inline]
    #[target_feature(enable = "neon")]
    pub fn exceeds(self, other: Self) -> Self {
        self.with(other, |a, b| vcgtq_s32(vreinterpretq_s32_u32(a), vreinterpretq_s32_u32(b)))
    }

    /// The lanes of `set` where this mask is set, and of `unset` elsewhere.
    #[inline]
    #[target_feature(enable = "neon")]
    pub fn select(self, set: Self, unset: Self) -> Self {
        Self([vbslq_u32(self.0[0], set.0[0], unset.0[0]), vbslq_u32(self.0[1], set.0[1], unset.0[1])])
    }

    /// One bit for each lane of a mask.
    #[inline]
    #[target_feature(enable = "neon")]
    pub fn bits(self) -> u32 {
        let [low, high] = self.and(Self::of([1, 2, 4, 8, 16, 32, 64, 128])).0;
        vaddvq_u32(vorrq_u32(low, high))
    }

    /// The least of the numbers, in every lane.
    #[inline]
    #[target_feature(enable = "neon")]
    pub fn least(self) -> Self {
        Self::splat(vminvq_u32(vminq_u32(self.0[0], self.0[1])))
    }
}
