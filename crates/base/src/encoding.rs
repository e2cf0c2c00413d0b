//! The compact binary encoding of records. Reading never trusts the bytes.

use crate::{Error, Result, error};

/// Computes a [`checksum`] piece by piece.
pub use xxhash_rust::xxh3::Xxh3Default as Checksum;

/// A checksum that is the same in every release and on every machine.
pub fn checksum(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

/// A checksum of a few numbers.
pub fn mix<const N: usize>(numbers: [u64; N]) -> u64 {
    checksum(numbers.map(u64::to_le_bytes).as_flattened())
}

/// The error for a record that does not decode.
#[cold]
pub fn damaged() -> Error {
    error!(Input, "a record in the work folder is damaged; run the command again with --restart")
}

/// Appends numbers to a record.
pub trait Put {
    /// Appends a number in seven-bit groups, lowest first.
    fn varint(&mut self, number: u64);
    /// Appends several so, at once where all are short.
    fn varints<const N: usize>(&mut self, numbers: [u64; N]);
    /// Appends a number of up to 128 bits so.
    fn wide_varint(&mut self, number: u128);
    /// Appends a number in eight bytes.
    fn fixed(&mut self, number: u64);
    /// Appends what `write` does, after its length as a varint.
    fn with_length(&mut self, write: impl FnOnce(&mut Self));
}

impl Put for Vec<u8> {
    #[inline]
    fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    #[inline(always)]
    fn varints<const N: usize>(&mut self, numbers: [u64; N]) {
        if numbers.iter().fold(0, |all, number| all | number) < 0x80 {
            return self.extend(numbers.iter().map(|&number| number as u8));
        }
        for number in numbers {
            self.varint(number);
        }
    }

    #[inline]
    fn wide_varint(&mut self, mut number: u128) {
        while number > u64::MAX.into() {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.varint(number as u64);
    }

    #[inline]
    fn fixed(&mut self, number: u64) {
        self.extend_from_slice(&number.to_le_bytes());
    }

    #[inline]
    fn with_length(&mut self, write: impl FnOnce(&mut Self)) {
        // Most lengths take one byte. Room for a longer one is made afterwards.
        self.push(0);
        let start = self.len();
        write(self);
        let len = self.len() - start;
        self[start - 1] = len as u8;
        if len >= 0x80 {
            let mut long = Vec::new();
            long.varint(len as u64);
            self.splice(start - 1..start, long);
        }
    }
}

/// Takes numbers off the front of a record. Each method fails if the record ends too soon.
#[derive(Clone, Copy)]
pub struct Take<'a>(pub &'a [u8]);

impl<'a> Take<'a> {
    /// Takes what [`Put::varint`] wrote.
    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        let mut number = 0;
        for (place, &byte) in self.0.iter().take(10).enumerate() {
            number |= u64::from(byte & 0x7f) << (7 * place);
            if byte < 0x80 {
                self.0 = &self.0[place + 1..];
                return Ok(number);
            }
        }
        Err(damaged())
    }

    /// Takes what [`Put::varints`] wrote.
    #[inline(always)]
    pub fn varints<const N: usize>(&mut self) -> Result<[u64; N]> {
        let mut numbers = [0; N];
        match self.0.split_first_chunk::<N>() {
            Some((bytes, rest)) if bytes.iter().fold(0, |all, byte| all | byte) < 0x80 => {
                for (number, &byte) in numbers.iter_mut().zip(bytes) {
                    *number = byte.into();
                }
                self.0 = rest;
            }
            _ => {
                for number in &mut numbers {
                    *number = self.varint()?;
                }
            }
        }
        Ok(numbers)
    }

    /// Takes what [`Put::wide_varint`] wrote.
    #[inline]
    pub fn wide_varint(&mut self) -> Result<u128> {
        let mut number = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = self.bytes(1)?[0];
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(damaged())
    }

    /// Takes a varint that must be less than `limit`.
    #[inline]
    pub fn below(&mut self, limit: u64) -> Result<u64> {
        self.varint().and_then(|number| if number < limit { Ok(number) } else { Err(damaged()) })
    }

    /// Takes what [`Put::fixed`] wrote.
    #[inline]
    pub fn fixed(&mut self) -> Result<u64> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(damaged)?;
        self.0 = rest;
        Ok(u64::from_le_bytes(*bytes))
    }

    /// Takes `len` bytes.
    #[inline]
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        let (bytes, rest) = self.0.split_at_checked(len).ok_or_else(damaged)?;
        self.0 = rest;
        Ok(bytes)
    }
}
