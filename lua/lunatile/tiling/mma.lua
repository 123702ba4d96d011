---Tiled MMAs: an MMA atom, repeated over groups of threads and over values to cover a tile.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local copies = require "lunatile.tiling.copy"
local core = require "lunatile.core"
local layouts = require "lunatile.tiling.layouts"
local lt = core.algebra
local partitions = require "lunatile.tiling.partition"

local M = {}

---@class lunatile.TiledMmaOptions
---@field atom string|lunatile.Atom
---@field atoms lunatile.Shape? From (m, n) or (m, n, k) to a group of threads; by default one.
---@field tile lunatile.Tiler? For M, N and K: a size, a permutation of one, or lt.all.
---@field type string? For UniversalFMA, whose name gives none.

---For each operand X of A, B and C, it has partition_X, partition_fragment_X and tiled_copy_X.
---@class lunatile.TiledMma
---@field [string] function
---@field atom lunatile.Atom
---@field tile integer[] M, N and K.
---@field threads integer
---@field types table<"A"|"B"|"C", string>
---@field package groups integer[] How many atoms lie along M, N and K.
---@field package permutations lunatile.Layout[]
---@field package places lunatile.Layout From a thread to (thread of the atom, m, n, k).
local TiledMma = {}
local metatable = { __name = "lunatile.TiledMma", __index = TiledMma }

---@param self lunatile.TiledMma
---@return string
function metatable.__tostring(self)
  return ("%s, %s of them in %d threads over %s"):format(self.atom, lt.shape(self.groups),
    self.threads, lt.shape(self.tile))
end

---Which of M, N and K each operand spans.
local AXES = { A = { 1, 3 }, B = { 2, 3 }, C = { 1, 2 } }

---@param atom lunatile.Atom
---@param given any
---@return table<"A"|"B"|"C", string>
local function read_types(atom, given)
  if not atom.types then
    args.expect(given == "f32" or given == "f64" or given == "i32" or given == "i64", given,
      "tiled_mma: the type of " .. atom.name, "f32, f64, i32 or i64")
    return { A = given, B = given, C = given }
  elseif given ~= nil then
    args.fail("tiled_mma: %s fixes its own types, so it takes no `type`", atom)
  end
  return atom.types
end

local check_options = args.options("tiled_mma", { "atom", "atoms", "tile", "type" })

---An MMA atom, repeated over groups of threads and over values.
---@param options lunatile.TiledMmaOptions
---@return lunatile.TiledMma
function M.new(options)
  options = check_options(options)
  local atom = copies.read_atom(options.atom, "mma", "tiled_mma")
  local atoms = layouts.read(options.atoms or 1, "tiled_mma: atoms")
  args.expect(args.class(atoms) == "Layout" and atoms:rank() <= 3 and atoms:size() > 0
    and atoms:is_contiguous(), atoms, "tiled_mma: atoms",
    "a layout of up to three modes that numbers its places from 0 with no gap or repeat")
  local numbering = lt.logical_product(lt.make_layout(atom.threads), lt.make_layout(atoms))
  if not numbering:is_contiguous() then
    args.fail("tiled_mma: %d of %s leave gaps among the threads: %s", atoms:size(), atom, numbering)
  end

  local given = type(options.tile) == "string" and lt.parse(options.tile) or options.tile
  given = check.list(given, "tiled_mma: tile")
  args.expect(#given <= 3, given, "tiled_mma: tile", "a list for M, N and K")
  local groups, tile, permutations = lt.product_each(atoms), {}, {}
  for axis, name in ipairs { "M", "N", "K" } do
    groups[axis] = groups[axis] or 1
    local least = atom.shape_mnk[axis] * groups[axis]
    local is_least = given[axis] == nil or given[axis] == lt.all or given[axis] == "_"
    local order = layouts.read(is_least and least or given[axis], "tiled_mma: the tile's " .. name)
    args.expect(args.class(order) == "Layout" and order:size() > 0 and order:size() % least == 0
      and order:is_contiguous(), given[axis], "tiled_mma: the tile's " .. name,
      ("a multiple of the atoms' %d, or a permutation of one"):format(least))
    tile[axis], permutations[axis] = order:size(), order
  end
  return setmetatable({
    atom = atom, tile = tile, threads = numbering:size(), types = read_types(atom, options.type),
    groups = groups, permutations = permutations, places = lt.right_inverse(numbering),
  }, metatable)
end

---@param self lunatile.TiledMma
---@param operand "A"|"B"|"C"
---@param subject any An array or a shape; by default the MMA's own tile.
---@param what string
---@return lunatile.Layout pattern From (thread, value, repeat, repeat) to a 1-D index of the tile.
---@return integer[] tile
local function pattern(self, operand, subject, what)
  local axes = AXES[operand]
  local own = { self.tile[axes[1]], self.tile[axes[2]] }
  local tile = partitions.tile_sizes(subject or own, own, what)

  -- Along each axis the permuted indices count through an atom, the groups, and then the repeats.
  local within, across, repeats = {}, {}, {}
  for axis = 1, 3 do
    across[axis] = lt.layout(self.groups[axis], 0)
  end
  for i, axis in ipairs(axes) do
    local line = lt.layout(tile[i], i == 1 and 1 or tile[1])
    local permuted = lt.logical_divide(line, lt.make_layout(self.permutations[axis]))
    local extent, groups = self.atom.shape_mnk[axis], self.groups[axis]
    within[i], across[axis], repeats[i] = table.unpack(layouts.modes(
      lt.composition(permuted, lt.col_major { extent, groups, tile[i] // (extent * groups) })))
  end
  local tv = lt.composition(layouts.join(within), self.atom[operand])
  local threads = -- One mode, even if the groups split it.
    lt.composition(lt.make_layout(tv:mode(0), table.unpack(across)), lt.make_layout(self.places))
  return layouts.tidy(lt.make_layout(threads, tv:mode(1), repeats[1], repeats[2])), tile
end

for operand in pairs(AXES) do
  ---What each thread has of an array: (values, repeats along each axis, its other modes...).
  ---@param self lunatile.TiledMma
  ---@param array lunatile.Array
  ---@param access "read"|"write"|nil "write" by default.
  ---@return lunatile.Partition
  local function partition(self, array, access)
    local what, atom = "partition_" .. operand, self.atom
    args.expect(args.class(array) == "Array", array, what .. ": the argument",
      "an array from lt.global or lt.shared")
    access = access or "write"
    args.expect(access == "read" or access == "write", access, what .. ": the access",
      '"read" or "write"')
    local ptx = atom.instruction --[[@as string]]
    return partitions.new {
      array = array, access = access, atom = atom, pattern = pattern(self, operand, array, what),
      by_tensor_core = ptx:find "^tcgen05" ~= nil
        or ptx:find "^wgmma" ~= nil and atom[operand]:mode(0):cosize() == 1,
    }
  end
  TiledMma["partition_" .. operand] = operand == "C" and partition
    or function(self, array) return partition(self, array, "read") end

  ---Registers for a thread's values of a tile.
  ---@param self lunatile.TiledMma
  ---@param subject lunatile.Array|lunatile.Shape
  ---@return lunatile.Fragment
  TiledMma["partition_fragment_" .. operand] = function(self, subject)
    local held, tile = pattern(self, operand, subject, "partition_fragment_" .. operand)
    local ptx = self.atom.instruction --[[@as string]]
    return partitions.fragment {
      type = self.types[operand], tile = tile, pattern = held, atom = self.atom,
      instruction = ptx:find "^fma" and ("mma::UniversalFMA<lnt::%s>"):format(self.types.C)
        or ptx:find "^mma" and "mma::" .. self.atom.name or nil,
      accumulates = operand == "C" and self or nil,
      over = args.class(subject) == "Array" and subject or nil,
    }
  end

  ---The copy in which each thread holds what it holds of the operand.
  ---@param self lunatile.TiledMma
  ---@param atom string|lunatile.Atom|nil
  ---@param type string? The type in memory; by default the operand's.
  ---@return lunatile.TiledCopy
  TiledMma["tiled_copy_" .. operand] = function(self, atom, type)
    local held, tile = pattern(self, operand, nil, "tiled_copy_" .. operand)
    return copies.new { atom = atom, type = type or atom and self.types[operand], tile = tile,
      tv = layouts.tidy(held:group(1, 4)) }
  end
end

core.guard(TiledMma, "TiledMma")

return M
