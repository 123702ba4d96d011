---Permutations as the copy suite times them: their layouts, and seeded random ones.
local lt = require "lunatile"

local M = {}

local TYPES = { "u8", "bf16", "f32", "f64" }
local BYTES = 256 << 20

---The layouts of the source and the destination, both over the destination's coordinates.
---@param case {shape: integer[], permutation: integer[], where: string?}
---@return lunatile.Layout source
---@return lunatile.Layout destination
function M.layouts(case)
  local source, modes, shape, used = lt.row_major(case.shape), {}, {}, {}
  for i, axis in ipairs(case.permutation) do
    if #case.permutation ~= #case.shape or axis >= #case.shape or used[axis] then
      error(("%s: the permutation must name each of %d axes once"):format(case.where,
        #case.shape), 0)
    end
    modes[i], shape[i], used[axis] = source:mode(axis), case.shape[axis + 1], true
  end
  return lt.make_layout(table.unpack(modes)), lt.row_major(shape)
end

---A permutation of rank 2 to 8, other than the identity, of about 256 MiB. Each extent takes a
---random share of the logarithm of the size, and is not rounded to anything convenient.
---@param seed integer
---@return table case
function M.random(seed)
  math.randomseed(seed)
  local rank, type = 2 + seed % 7, TYPES[math.random(#TYPES)]
  local weights, total = {}, 0
  for i = 1, rank do
    weights[i] = 0.3 + math.random()
    total = total + weights[i]
  end
  local shape, left = {}, BYTES / lt.types[type].bytes
  for i, weight in ipairs(weights) do
    shape[i] = math.max(2, math.floor(left ^ (weight / total) + 0.5))
    left, total = left / shape[i], total - weight
  end
  local permutation, moved
  repeat
    permutation, moved = {}, false
    for axis = 0, rank - 1 do
      local position = math.random(axis + 1)
      table.insert(permutation, position, axis)
      moved = moved or position <= axis
    end
  until moved
  return { name = "random_" .. seed, type = type, shape = shape, permutation = permutation }
end

return M
