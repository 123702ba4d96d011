---Shapes and modes, as scripts give them. A shape is a flat list of sizes.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local extent = require "lunatile.algebra.extent"

local M = {}

M.MOST_MODES, M.MOST_ELEMENTS = 16, 1 << 22

---Whether a value is a list or a table of options, and not a tile, an extent or the like.
---@param value any
---@return boolean
function M.is_plain(value) return type(value) == "table" and not args.class(value) end

---@param shape lunatile.Size[]
---@return string
function M.text(shape)
  local parts = {}
  for i, size in ipairs(shape) do
    parts[i] = tostring(size)
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---@param a lunatile.Size[]
---@param b lunatile.Size[]
---@return boolean
function M.same(a, b)
  for i = 1, math.max(#a, #b) do
    if a[i] ~= b[i] then
      return false
    end
  end
  return true
end

---@param shape lunatile.Size[]
---@return lunatile.Size
function M.size(shape)
  local size, estimate = 1, 1.0
  for _, part in ipairs(shape) do
    size, estimate = size * part, estimate * extent.high(part)
  end
  if estimate >= 0x1p62 then
    args.fail("the shape %s has 2^62 elements or more", M.text(shape))
  end
  return size
end

---Raises unless a block can hold a tile of this shape.
---@param shape lunatile.Size[]
function M.check_tile(shape)
  local elements = 1.0
  for _, size in ipairs(shape) do
    if type(size) == "table" then
      args.fail("a tile of shape %s is known only at launch, so it can only be viewed: take a "
        .. "part of fixed size, with local_tile", M.text(shape))
    end
    elements = elements * size
  end
  if elements > M.MOST_ELEMENTS then
    args.fail("a tile of shape %s is too large: one that is read, written or computed may have at "
      .. "most %d elements, so take a part with local_tile", M.text(shape), M.MOST_ELEMENTS)
  elseif elements == 0 then
    args.fail("a tile of shape %s has no elements to read, write or compute", M.text(shape))
  end
end

---@param value any A size, or a list of them.
---@param what string
---@param least integer
---@return lunatile.Size[]
function M.read(value, what, least)
  local shape = {}
  local is_list = M.is_plain(value)
  args.expect(value ~= nil, value, what, "a list of sizes")
  for i, size in ipairs(is_list and check.list(value, what) or { value }) do
    if args.class(size) == "Tile" then
      args.fail("%s cannot be a traced value, which is known only when the kernel runs; a number "
        .. "among the arguments is one, but a number in a table is a constant", what)
    end
    shape[i] = extent.is(size) and size.low >= least and size
      or args.integer(size, is_list and what .. ": each size" or what, least)
    args.expect(extent.high(shape[i]) < 1 << 60, size, what .. ": each size", "below 2^60")
  end
  if #shape > M.MOST_MODES then
    args.fail("%s has %d modes, but may have at most %d", what, #shape, M.MOST_MODES)
  end
  return shape
end

---@param value any From 0, or from the end if it is negative.
---@param rank integer
---@param what string
---@return integer place In a shape, from 1.
function M.mode(value, rank, what)
  if rank == 0 then
    args.fail("%s: a scalar has no modes", what)
  end
  return args.integer(value, what .. ": the mode", -rank, rank - 1) % rank + 1
end

---The shape that both broadcast to.
---@param a lunatile.Size[]
---@param b lunatile.Size[]
---@param what string
---@return lunatile.Size[]
function M.broadcast(a, b, what)
  if a == b or not a[1] or not b[1] then
    return a[1] and a or b
  end
  local shape, rank = {}, math.max(#a, #b)
  for i = 1, rank do
    local x, y = a[i - rank + #a] or 1, b[i - rank + #b] or 1
    if x ~= y and x ~= 1 and y ~= 1 then
      args.fail("%s: the shapes %s and %s do not broadcast%s", what, M.text(a), M.text(b),
        #a == #b and "" or ": their last modes are paired, so a reduction may need {keep = true}")
    end
    shape[i] = x == 1 and y or x
  end
  return shape
end

---@param ... any A list, or its entries.
---@return any list
local function listed(...) return select("#", ...) == 1 and M.is_plain(...) and ... or { ... } end

---Reads the arguments of reshape, in which one size may be -1.
---@param old lunatile.Size[]
---@param ... any
---@return lunatile.Size[]
function M.reshaped(old, ...)
  local new, total = M.read(listed(...), "reshape: the shape", -1), M.size(old)
  for i, size in ipairs(new) do
    if size == -1 then
      new[i] = 1
      local others = M.size(new)
      args.expect(extent.low(others) > 0, -1, "reshape: beside 0 or another -1, a size", "given")
      new[i] = total // others
    end
  end
  if M.size(new) ~= total then
    args.fail("reshape: the shapes %s and %s differ in size", M.text(old), M.text(new))
  end
  return new
end

---Reads the arguments of permute.
---@param shape lunatile.Size[]
---@param ... any
---@return integer[] order For each mode of the result, which of the shape's it is, from 1.
function M.order(shape, ...)
  local order, seen = {}, {}
  for i, mode in ipairs(check.list(listed(...), "permute: the order")) do
    order[i] = M.mode(mode, #shape, "permute")
    if seen[order[i]] then
      args.fail("permute: the mode %d is given twice", order[i] - 1)
    end
    seen[order[i]] = true
  end
  if #order ~= #shape then
    args.fail("permute: the order has %d modes, but the shape is %s", #order, M.text(shape))
  end
  return order
end

---Reads the arguments of broadcast.
---@param old lunatile.Size[]
---@param ... any
---@return lunatile.Size[]
function M.stretched(old, ...)
  local new = M.read(listed(...), "broadcast: the shape", 0)
  if not M.same(M.broadcast(old, new, "broadcast"), new) then
    args.fail("broadcast: the shape %s does not stretch to %s", M.text(old), M.text(new))
  end
  return new
end

---The shape that a store spans: the destination's, with any leading modes of one element.
---@param dst lunatile.Size[]
---@param src lunatile.Size[]
---@param name string
---@return lunatile.Size[]
function M.stored(dst, src, name)
  local shape = M.broadcast(dst, src, name)
  if not (#src > #dst and M.size(shape) == M.size(dst) or M.same(shape, dst)) then
    args.fail("%s: a source of shape %s does not fit a destination of shape %s", name, M.text(src),
      M.text(dst))
  end
  return shape
end

---Reads the arguments of concat.
---@param parts {shape: lunatile.Size[]}[]
---@param mode any
---@return lunatile.Size[] shape
---@return integer mode From 1.
function M.joined(parts, mode)
  local shape, length = { table.unpack(parts[1].shape) }, 0
  mode = M.mode(args.default(mode, 0), #shape, "concat")
  for _, part in ipairs(parts) do
    shape[mode] = part.shape[mode] or 1
    if not M.same(part.shape, shape) then
      args.fail("concat: the shapes %s and %s may differ only in mode %d", M.text(parts[1].shape),
        M.text(part.shape), mode - 1)
    end
    length = length + shape[mode]
  end
  shape[mode] = length
  return shape, mode
end

return M
