---Atoms: the layouts that the hardware fixes for its instructions, under CuTe's names. The modules
---of atoms/ define them from their parameters; this one finds them by name.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local spelling = require "lunatile.tiling.atoms.spelling"
local templates = require "lunatile.tiling.atoms.templates"

local M = {}

---@alias lunatile.AtomKind "mma"|"copy"|"smem"|"scales"

---@class lunatile.Atom
---@field name string
---@field kind lunatile.AtomKind
---@field instruction string? The PTX.
---@field why_not_lowered string? Set if dev:kernel refuses its partitions and fragments.
---@field threads lunatile.Layout? From a logical thread to a thread of the warp or warpgroup.
---@field shape_mnk integer[]?
---@field types table<"A"|"B"|"C", string>?
---@field A lunatile.Layout? From (thread, value) to m + M * k.
---@field B lunatile.Layout? From (thread, value) to n + N * k.
---@field C lunatile.Layout? From (thread, value) to m + M * n.
---@field SFA lunatile.Layout? As A, for the elements whose block scales a thread holds.
---@field SFB lunatile.Layout?
---@field src_bits lunatile.Layout? From (thread, bit held) to a bit of the data moved.
---@field dst_bits lunatile.Layout?
---@field ref_bits lunatile.Layout? The side in tensor memory, or else that in registers.
---@field tmem_bits lunatile.Layout? From a bit of the data moved to a bit of tensor memory.
---@field src_16 lunatile.Layout? src_bits in 16-bit elements, if the atom moves that much.
---@field dst_16 lunatile.Layout?
---@field layout lunatile.Layout? From (mn, k) to an offset: unswizzled, or that of a scale.
---@field swizzle_elements lunatile.Swizzle?
---@field swizzle_bytes lunatile.Swizzle?
---@field swizzled lunatile.Composed? The layout under swizzle_elements.
local Atom = { __name = "lunatile.Atom" }

function Atom:__tostring()
  return self.name
end

---@param other any
---@return boolean
function Atom:__eq(other)
  return getmetatable(other) == getmetatable(self) and self.name == other.name
end

---`build` takes the template's arguments by name. It gives a new table each time, so that no
---caller can change another's.
---@alias lunatile.DefineAtom
---| fun(kind: lunatile.AtomKind, name: string, build: (fun(given: table): table), template: table?)

local KINDS = { mma = true, copy = true, smem = true, scales = true }

---What to say of an unknown name that matches each pattern.
local REASONS = {
  { "SPARSE", "Lunatile has no sparse MMAs" },
  { "_TMA_", "lt.tma and lt.tma_tile describe TMA's copies" },
  { "^SM90_%d+x%d+x%d+_%w+_[RS]S", "wgmma's M is 64, its K is 32 bytes, and its N is a multiple of "
    .. "8 up to 256, or of 16 for integers above 24" },
  { "_TMEM_", "tensor memory's copies repeat a power of two times, for up to 128 registers" },
}

local entries = {} -- Both a list and a map by name.

---@type lunatile.DefineAtom
local function define(kind, name, build, template)
  local entry = { kind = kind, name = name, build = build, template = template or {} }
  if not entries[name] then -- An interruption may have left its group half defined.
    entries[#entries + 1] = entry
    entries[name] = entry
  end
end

local GROUPS = {
  (require "lunatile.tiling.atoms.mma_sync"), (require "lunatile.tiling.atoms.copies"),
  (require "lunatile.tiling.atoms.wgmma"), (require "lunatile.tiling.atoms.tcgen05"),
}
local defined = 0

---Defines groups until one has the name, or else all of them. The later ones have thousands.
---@param name string?
---@return table? entry
local function entry_of(name)
  while not entries[name] and defined < #GROUPS do
    GROUPS[defined + 1](define)
    defined = defined + 1
  end
  return entries[name]
end

---How many characters two texts share at their starts and at their ends.
---@param a string
---@param b string
---@return integer
local function shared_ends(a, b)
  local most, first, last = math.min(#a, #b), 0, 0
  while first < most and a:byte(first + 1) == b:byte(first + 1) do
    first = first + 1
  end
  while first + last < most and a:byte(-1 - last) == b:byte(-1 - last) do
    last = last + 1
  end
  return first + last
end

---The names that hold the most of an unknown one, if that is over half of it.
---@param name string
---@return string[]
local function nearest(name)
  local wanted, near, best = name:lower(), {}, #name // 2 + 1
  for _, entry in ipairs(entries) do
    local known = entry.name:lower()
    local score = known == wanted and #wanted + 1 or known:find(wanted, 1, true) and #wanted
      or shared_ends(known, wanted)
    if score > best then
      near, best = {}, score
    end
    near[#near + 1] = score == best and #near < 4 and entry.name or nil
  end
  return near
end

---@param text string
---@param name string
local function refuse(text, name)
  local near, why = nearest(name), ""
  for _, reason in ipairs(REASONS) do
    why = why == "" and (name:find(reason[1]) or text:find(reason[1])) and "; " .. reason[2] or why
  end
  args.fail("atom: lt.atoms() does not list %s%s%s", core.describe(name),
    #near > 0 and ", but has names such as " .. table.concat(near, " or ") or "", why)
end

---The layouts of one hardware instruction or shared-memory tile.
---@param text string
---@return lunatile.Atom
function M.atom(text)
  local name, arguments = spelling.read(text)
  local entry = entry_of(name) or refuse(text, name) --[[@as table]]
  local given, full_name = templates.bind(name, entry.template, arguments)
  local atom = entry.build(given)
  atom.name, atom.kind = atom.name or full_name, entry.kind
  return setmetatable(atom, Atom)
end

---The names of all atoms, or of those of one kind.
---@param kind string?
---@return string[]
function M.names(kind)
  args.expect(kind == nil or KINDS[kind], kind, "atoms: the kind",
    '"mma", "copy", "smem" or "scales"')
  local list = {}
  entry_of(nil)
  for _, entry in ipairs(entries) do
    if kind == nil or entry.kind == kind then
      templates.list(list, entry.name, entry.template)
    end
  end
  return list
end

return M
