---The modules under `lunatile.families` that hold the GPU's families. Where estimates tie, the
---earlier wins.
return {
  "hopper_gemm", "mma_gemm", "simt_gemm", "tiled_copy",
  "generic_contraction", "generic_copy", "generic_fill",
}
