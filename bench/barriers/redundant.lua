---The sites that no result depends on. Each is named by pieces of code, which end on the lines of
---its chain.

---@class bench.Redundancy
---@field [integer] string
---@field script string? A pattern for the Lua file whose kernels are meant, if only some are.
---@field reason string

---@type bench.Redundancy[]
return {
  {
    "schedule, prefetch);\n  __syncwarp();",
    reason = "It only brings warp 0 together after thread 0's prefetches, which write nothing.",
  },
  {
    "shared.drained[block()].wait(ring.parity ^ 1);\n    __syncwarp();",
    reason = "It only brings the warp together: every lane has waited for the mbarrier itself.",
  },
  {
    "tiles.init(1);\n    lnt::publish_barriers();",
    reason = "No other block uses these mbarriers, and __syncthreads orders them within this one.",
  },
  {
    "fence.mbarrier_init", script = "^examples/.*%.lua",
    reason = "No other block uses these mbarriers, and __syncthreads orders them within this one.",
  },
  {
    "fence.mbarrier_init", script = "workloads%.lua",
    reason = "No other block uses these mbarriers, and __syncthreads orders them within this one.",
  },
  {
    "__syncwarp(); // One lane's arrival", script = "^examples/",
    reason = "Only wgmma reads these stages, and a warp waits for that together.",
  },
  {
    "__syncwarp(); // The other lanes may", script = "^examples/",
    reason = "These results are written by stmatrix, which brings the warp together itself.",
  },
  {
    "__syncwarp(); // Every lane has fenced", script = "^examples/",
    reason = "These results are written by stmatrix, which the emulator counts as the warp's.",
  },
  {
    'asm volatile("wgmma.fence', "void wgmma_skip()",
    reason = "Its group is empty, and is only there to be counted.",
  },
}
