---The peer of kernels that memory bounds: it copies each set's input to its output, in order.
local THREADS, VECTOR_BYTES = 512, 16

---@return bench.Contender
return function(dev, root, type, load)
  local bytes = load.bytes // 2
  local kernel = dev:kernel {
    name = "stream_copy", file = root .. "/bench/stream_copy.cu",
    params = {
      { name = "src", type = type, access = "read", align = VECTOR_BYTES },
      { name = "out", type = type, access = "write", align = VECTOR_BYTES },
      { name = "bytes", type = "i64" },
    },
  }
  local blocks = math.ceil(bytes / (THREADS * VECTOR_BYTES))
  local plan = kernel:plan({ grid = blocks, block = THREADS }, { bytes = bytes })
  return { name = "plain copy", launch = function(set) plan(load.sets[set]) end }
end
