---An H100's rates for the Hopper GEMM's cost model, in cycles unless said otherwise. They are
---fitted together, as docs/hopper-gemm.md describes, so each is only roughly what its name says.
return {
  launch = 2850,
  idle_launch = 716, -- More, for the share of the SMs that get no block,
  uneven_launch = 387, -- and when just over half of them get one.
  early_launch = 138, -- Saved by blocks that prefetch while the kernel before them runs.
  all_prefetched = 614, -- Saved when all the loads were prefetched.
  cluster = 361,
  split = 1760, -- For the kernel that adds the shares,
  partial_byte = 0.0004, -- for each byte of them,
  split_cluster = 288, -- and for clusters to find room behind it.
  first_load = 0.554, -- The share of a stage's loading that nothing hides,
  last_store = 0.526, -- and of a tile's leaving.

  step = 230, -- The least that a stage takes.
  tile = 775, -- The least that a tile takes.
  latency = 919, -- From asking for a stage to having it.
  narrow_mma = 38.9, -- In columns: a narrow MMA costs this, and half of its own.
  lockstep = 0.014, -- The share of the MMAs' time that a cluster's blocks wait for each other,
  lone_consumer = 0.0792, -- and that tensor cores wait for a single warpgroup.
  promotion = 0.142, -- A share of the MMAs' time, when another consumer can hide it.

  box = 12.4, -- For the producer to issue one.
  line = 0.319, -- For an SM's TMA to ask for 128 bytes,
  missing_line = 1.1, -- or to fill them with zeros.
  window_line = 0.492, -- More, for a line of a convolution's window,
  transposed_line = 0.102, -- and for one that runs across K.
  off_line = 1.4, -- The share more for lines that start on a sector, but not on 128 bytes,
  off_sector = 3.28, -- and for those that start inside a sector.
  empty_tile = 0.485, -- The weight of the missing rows of a block that has no others.
  all_overhang = 0.832, -- The share more for missing rows when every block has them,
  shared_overhang = 0.794, -- and when they are multicast too.
  busy_fabric = 1.47, -- The share more that asking takes when every SM asks,
  shared_port = 0.718, -- and when both SMs of a pair do.
  arriving_line = 0.847,
  l2_line = 0.0249, -- For L2 to serve a line to any SM.
  crowded_line = 0.709, -- For each SM that asks for the same line at once.
  common_line = 0.041, -- The share of l2_line that is left when neighbours have it in common,
  common_cluster_line = 0.378, -- or neighbouring clusters.
  multicast_line = 0.403, -- The shares that multicast leaves of l2_line,
  multicast_reader = 0.404, -- of crowded_line,
  multicast_missing = 0.67, -- and of missing_line.
  loaded_power = 0.0758, -- For each line that a long kernel loads: its energy lowers the clock,
  read_power = 0.0966, -- as does each that an MMA reads from shared memory.

  epilogue = 190,
  staged_element = 0.0216,
  plain_element = 0.166, -- More, for a type that stmatrix does not take,
  transposed_element = 0.211, -- and more again if it is contiguous along the tile's M.
  stored_byte = 0.0126,
  stored_line = 1.43, -- Of a box, however short.
  stored_column = 12.5, -- Of boxes: the lines of a tall tile lie together in memory.
  stored_off_line = 0.85, -- The share more for lines that do not start on 128 bytes.
  realigned_block = 105,
  realigned_chunk = 46.1, -- For the draining warps to move one each,
  realigned_end = 14.3, -- or the ends of a line.
  interference = 1.1, -- The share of their time that they take from the MMAs.
  scattered_element = 0.435,

  read_byte = 0.000524,
  reread = 0.0587, -- The share more for an operand that several clusters read,
  far_reread = 0.458, -- when those are not neighbours,
  half_read = 0.0945, -- when half the SMs read,
  uneven_read = 0.148, -- when just over half do,
  part_prefetched = 0.0725, -- when half of each row came ahead, so its page opens twice,
  prefetched_off_line = 0.546, -- and for prefetched lines that do not start on 128 bytes.
  written_byte = 0.000592,
  unbuffered = 0.129, -- The share more that writing takes when a tile waits for the one before,
  narrow = 0.129, -- and when its boxes are narrower than they could be.

  -- The higher, the less the slower of two overlapping things is held up by the other.
  step_sharpness = 3.44,
  sharpness = 3.35,
}
