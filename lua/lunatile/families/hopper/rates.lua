---An H100's rates for the Hopper GEMM's cost model, in cycles unless said otherwise. They are
---fitted together, as docs/hopper-gemm.md describes, so each is only roughly what its name says.
return {
  launch = 2850,
  idle_launch = 714, -- More, for the share of the SMs that get no block,
  uneven_launch = 380, -- and when just over half of them get one.
  early_launch = 137, -- Saved by blocks that prefetch while the kernel before them runs.
  all_prefetched = 612, -- Saved when all the loads were prefetched.
  cluster = 360,
  split = 1760, -- For the kernel that adds the shares,
  partial_byte = 0.000383, -- for each byte of them,
  split_cluster = 299, -- and for clusters to find room behind it.
  first_load = 0.56, -- The share of a stage's loading that nothing hides,
  last_store = 0.493, -- and of a tile's leaving.

  step = 230, -- The least that a stage takes.
  tile = 778, -- The least that a tile takes.
  latency = 946, -- From asking for a stage to having it.
  narrow_mma = 39, -- In columns: a narrow MMA costs this, and half of its own.
  lockstep = 0.0319, -- The share of the MMAs' time that a cluster's blocks wait for each other,
  lone_consumer = 0.0603, -- and that tensor cores wait for a single warpgroup.
  promotion = 0.142, -- A share of the MMAs' time, when another consumer can hide it.

  box = 12.3, -- For the producer to issue one.
  line = 0.322, -- For an SM's TMA to ask for 128 bytes,
  missing_line = 1.08, -- or to fill them with zeros.
  window_line = 0.428, -- More, for a line of a convolution's window,
  transposed_line = 0.106, -- and for one that runs across K.
  off_line = 1.32, -- The share more for lines that start on a sector, but not on 128 bytes,
  off_sector = 3.18, -- and for those that start inside a sector.
  empty_tile = 0.441, -- The weight of the missing rows of a block that has no others.
  all_overhang = 0.882, -- The share more for missing rows when every block has them,
  shared_overhang = 0.797, -- and when they are multicast too.
  busy_fabric = 1.52, -- The share more that asking takes when every SM asks,
  shared_port = 0.739, -- and when both SMs of a pair do.
  arriving_line = 0.783,
  l2_line = 0.0238, -- For L2 to serve a line to any SM.
  crowded_line = 0.735, -- For each SM that asks for the same line at once.
  common_line = 0.0493, -- The share of l2_line that is left when neighbours have it in common,
  common_cluster_line = 0.418, -- or neighbouring clusters.
  multicast_line = 0.374, -- The shares that multicast leaves of l2_line,
  multicast_reader = 0.413, -- of crowded_line,
  multicast_missing = 0.673, -- and of missing_line.
  loaded_power = 0.112, -- For each line that a long kernel loads: its energy lowers the clock,
  read_power = 0.0933, -- as does each that an MMA reads from shared memory.

  epilogue = 170,
  staged_element = 0.0241,
  plain_element = 0.166, -- More, for a type that stmatrix does not take,
  transposed_element = 0.21, -- and more again if it is contiguous along the tile's M.
  stored_byte = 0.0132,
  stored_line = 1.44, -- Of a box, however short.
  stored_column = 14.1, -- Of boxes: the lines of a tall tile lie together in memory.
  stored_off_line = 0.901, -- The share more for lines that do not start on 128 bytes.
  realigned_block = 91.5,
  realigned_chunk = 47, -- For the draining warps to move one each,
  realigned_end = 15.9, -- or the ends of a line.
  interference = 1.14, -- The share of their time that they take from the MMAs.
  scattered_element = 0.435,

  read_byte = 0.00054,
  reread = 0.0643, -- The share more for an operand that several clusters read,
  far_reread = 0.417, -- when those are not neighbours,
  half_read = 0.0919, -- when half the SMs read,
  uneven_read = 0.133, -- when just over half do,
  part_prefetched = 0.0658, -- when half of each row came ahead, so its page opens twice,
  prefetched_off_line = 0.526, -- and for prefetched lines that do not start on 128 bytes.
  written_byte = 0.000569,
  unbuffered = 0.101, -- The share more that writing takes when a tile waits for the one before,
  short_lines = 0.0722, -- when each warpgroup writes only 64 elements of a line,
  narrow = 0.167, -- and when its boxes are narrower than they could be.

  -- The higher, the less the slower of two overlapping things is held up by the other.
  step_sharpness = 3.34,
  sharpness = 3.64,
}
