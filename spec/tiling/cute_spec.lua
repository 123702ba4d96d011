local lt = require "lunatile"

---The partition or fragment that a line of cute.tsv describes.
local function build(mma_atom, atoms, tile, copy_atom, type, first, second, method, layout)
  local array = lt.shared("s", type, layout)
  if mma_atom == "-" then
    local copy = lt.tiled_copy { atom = copy_atom, type = type, threads = first, values = second }
    local is_async = copy_atom:find "ASYNC"
    return copy[method](copy, is_async and lt.global("g", type, layout) or array)
  end
  local mma = lt.tiled_mma { atom = mma_atom, atoms = atoms, tile = { tile:match "(.+) (.+) (.+)" },
    type = mma_atom == "UniversalFMA" and type or nil }
  if copy_atom == "-" then
    return mma[method](mma, array)
  end
  local copy = mma["tiled_copy_" .. first](mma, copy_atom, type)
  return copy[method](copy,
    method:find "^retile" and mma["partition_fragment_" .. first](mma, array) or array)
end

describe("a tiling partitions as CuTe does:", function()
  local number = 0
  for line in io.lines "spec/tiling/cute.tsv" do
    number = number + 1
    local fields = {}
    for field in line:gmatch "[^\t]+" do
      fields[#fields + 1] = field
    end
    if not line:find "^#" then
      it(("line %d, %s"):format(number, fields[8]), function()
        local ours, slice = build(table.unpack(fields, 1, 9)), lt.layout(fields[10])
        for mode, size in ipairs(ours.sizes) do
          assert.equal(slice:mode(mode - 1):size(), size)
        end
        for value = 0, slice:size() - 1 do
          assert.equal(slice(value), ours.layout(ours.threads * value))
        end
        local thread = 1
        for start in fields[11]:gmatch "%d+" do
          assert.equal(tonumber(start), ours.layout(thread), "thread " .. thread)
          thread = 2 * thread
        end
        assert.equal(ours.threads, thread)
      end)
    end
  end
end)
