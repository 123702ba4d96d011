---An H100's rates for the Hopper GEMM's cost model, in cycles unless said otherwise. They are
---fitted together, as docs/hopper-gemm.md describes, so each is only roughly what its name says.
return {
  launch = 3230, -- With the first load.
  early_launch = 508, -- Saved when half the SMs are idle, so that the next kernel starts early.
  cluster = 133,
  split = 2460, -- For the kernel that adds the shares,
  partial_byte = 0.000648, -- and for each byte of them.

  step = 189, -- The least that a stage takes.
  tile = 873, -- The least that a tile takes.
  latency = 489, -- From asking for a stage to having it.
  lockstep = 0.03, -- The share of the MMAs' time that a cluster's blocks wait for each other.
  promotion = 0.142, -- A share of the MMAs' time, when another consumer can hide it.

  box = 18.8, -- For the producer to issue one.
  line = 0.0861, -- For an SM's TMA to ask for 128 bytes,
  missing_line = 1.2, -- or to fill them with zeros.
  window_line = 1.8, -- More, for a line of a convolution's window.
  shared_port = 0.577, -- The share more when both SMs of a pair are asking.
  arriving_line = 1.33,
  l2_line = 0.00245, -- For L2 to serve a line to any SM.
  crowded_line = 0.23, -- For each SM that asks for the same line at once.
  off_line = 5.93, -- The share more for lines that start on a sector, but not on 128 bytes,
  off_sector = 12.7, -- and for those that start inside a sector.
  power = 0.000928, -- For each line: moving data lowers the clock, even behind the MMAs.
  idle_refund = 0.514, -- The share of the last wave's idle SMs that comes back as a faster clock.

  epilogue = 479,
  staged_element = 0.00439,
  transposed_element = 0.0108, -- More, for a result that is contiguous along the tile's M.
  stored_byte = 0.0369,
  stored_line = 1.98, -- Of a box, however short.
  stored_column = 120, -- Of boxes: the lines of a tall tile lie together in memory.
  realigned_block = 165,
  realigned_chunk = 167, -- For the draining warps to move one each,
  realigned_end = 188, -- or the ends of a line.
  interference = 0.246, -- The share of their time that they take from the MMAs.
  scattered_element = 0.435,

  read_byte = 0.000595,
  written_byte = 0.000626,
  unbuffered = 0.102, -- The share more that writing takes when a tile waits for the one before,
  narrow = 0.06, -- and when its boxes are narrower than they could be.

  -- The higher, the less the slower of two overlapping things is held up by the other.
  step_sharpness = 2.64,
  sharpness = 2.63,
}
