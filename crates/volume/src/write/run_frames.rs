//! temp
#![allow(unsafe_code)]
use segtools_grid::Runs;
use zstd_sys::*;
pub struct RunFrames { cctx: *mut ZSTD_CCtx, seqs: Vec<ZSTD_Sequence>, lits: Vec<u8>, room: usize, pending: u32 }
impl Default for RunFrames { fn default() -> Self { unsafe { let cctx = ZSTD_createCCtx();
 ZSTD_CCtx_setParameter(cctx, ZSTD_cParameter::ZSTD_c_compressionLevel, 1);
 ZSTD_CCtx_setParameter(cctx, ZSTD_cParameter::ZSTD_c_experimentalParam11, 1);
 Self { cctx, seqs: vec![], lits: vec![], room: 0, pending: 0 } } } }
impl RunFrames {
 #[inline(always)]
 fn put(&mut self, value: u64, mut bytes: usize) {
   while bytes > 0 { let n = bytes.min(self.room); bytes -= n; self.room -= n;
     self.lits.extend_from_slice(&(value as u32).to_le_bytes()); self.pending += 4;
     if n > 4 { self.seqs.push(ZSTD_Sequence{offset:4, litLength:self.pending, matchLength:n as u32-4, rep:0}); self.pending=0; }
     if self.room == 0 { self.seqs.push(ZSTD_Sequence{offset:0, litLength:self.pending, matchLength:0, rep:0}); self.pending=0; self.room = 1<<17; }
   }
 }
 pub fn encode(&mut self, runs:&Runs, offset:[usize;3], chunk:[usize;3], size:usize, out:&mut Vec<u8>) -> bool {
   if size != 4 || offset != [0;3] || chunk != runs.dims || chunk != [128;3] { return false }
   self.seqs.clear(); self.lits.clear(); self.room = 1<<17; self.pending = 0;
   let mut at = 0;
   for row in 0..runs.row_count() { for (s,e,v) in runs.slice(runs.rows[row] as usize..runs.rows[row+1] as usize) {
     let s = row*chunk[2] + s as usize; let e = row*chunk[2] + e as usize;
     self.put(0, (s-at)*4); self.put(v, (e-s)*4); at = e; } }
   let total = chunk.iter().product::<usize>();
   self.put(0, (total-at)*4);
   self.lits.reserve(64); out.clear(); out.reserve(total*5);
   unsafe { let n = ZSTD_compressSequencesAndLiterals(self.cctx, out.as_mut_ptr().cast(), out.capacity(), self.seqs.as_ptr(), self.seqs.len(), self.lits.as_ptr().cast(), self.lits.len(), self.lits.capacity(), total*4);
   if ZSTD_isError(n) != 0 { return false } out.set_len(n); }
   true
 }
}
