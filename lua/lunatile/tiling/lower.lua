---Writes partitions and fragments as types of kernels/lunatile/view.cuh.
local args = require "lunatile.support.args"
local layouts = require "lunatile.tiling.layouts"
local lt = require("lunatile.core").algebra
local pairing = require "lunatile.tiling.pairing"
local partitions = require "lunatile.tiling.partition"
local runtime_layout = require "lunatile.tiling.runtime_layout"

local M = {}

local TYPE = [[
// $name $summary
namespace lnt_$name_layouts {
$functions}
struct $name_t : lnt::Partition<$name_t, lnt::$type, lnt::$instruction, $numbers> {
$members};]]

local ADDRESS = [[
  template <class T>
  __device__ T *address(T *data, const lnt::Place<rank> &p) const {
    return data + %s;
  }
]]

local COORDINATE = [[
  template <int AXIS>
  __device__ auto coordinate(const lnt::Place<rank> &p) const {
    static_assert(AXIS >= 0 && AXIS < %d, "the array has no such mode");
%s  }
]]

local INSIDE = "  __device__ bool inside(const lnt::Place<rank> &p) const { return %s; }\n"

---What calling the object gives, for each kind of memory.
local OPEN = {
  read = "  __device__ auto operator()(const Element *data) const { return over(data); }\n",
  write = "  __device__ auto operator()(Element *data) const { return over(data); }\n",
  shared = [[
  __device__ auto operator()() const { return over(reinterpret_cast<Element *>(lnt_shared + %d)); }
]],
  registers = "  __device__ auto operator()() const { return lnt::Registers<%s_t>{}; }\n",
  retiled = [[
  template <class Of>
  __device__ auto operator()(lnt::Registers<Of> &fragment) const {
    static_assert(lnt::is_same<typename Of::Element, Element> &&
                  lnt::is_same<typename Of::Holding, %s>,
                  "not the fragment that was retiled");
    return over(fragment.values);
  }
]],
}

---Collects the functions and members of one type.
---@class lunatile.TypeWriter
---@field name string
---@field functions string[]
---@field members string[]
local Writer = {}
Writer.__index = Writer

---Lowers a layout, and gives the expression that calls it.
---@param label string
---@param layout lunatile.Layout
---@return fun(indices: string[]): string
function Writer:layout(label, layout)
  table.insert(self.functions, lt.lower(layout, label))
  return function(indices)
    return ("lnt_%s_layouts::%s(%s)"):format(self.name, label, table.concat(indices, ", "))
  end
end

---@param format string
---@param ... any
function Writer:member(format, ...)
  table.insert(self.members, format:format(...))
end

---@param subject lunatile.Partition|lunatile.Fragment
---@param summary string
---@param type string
---@param vector integer
---@param sizes integer[]
---@return string
function Writer:finish(subject, summary, type, vector, sizes)
  return (TYPE:gsub("%$(%a+)", {
    name = self.name, summary = summary, type = type, instruction = subject.instruction or "Plain",
    numbers = table.concat({ subject.threads, vector, table.unpack(sizes) }, ", "),
    functions = table.concat(self.functions), members = table.concat(self.members),
  }))
end

---@param name string
---@return lunatile.TypeWriter
local function new_writer(name)
  return setmetatable({ name = name, functions = {}, members = {} }, Writer)
end

---The indices of (thread, modes..., block).
---@param rank integer
---@return string[]
local function place(rank)
  local indices = { "p.thread" }
  for mode = 1, rank do
    indices[mode + 1] = ("p.at[%d]"):format(mode - 1)
  end
  indices[rank + 2] = "p.block"
  return indices
end

---Splits a layout into a plain part and a staged one, whose sum it is. A step that is a multiple of
---a swizzle's period passes through it unchanged, so the compiler can add it as a constant.
---@param layout lunatile.Layout
---@return lunatile.Layout? plain
---@return lunatile.Layout? staged
local function split(layout)
  if args.class(layout) == "Layout" then
    return layout, nil
  end
  local outer, _, inner = (layout --[[@as lunatile.Composed]]):parts()
  if args.class(outer) ~= "Swizzle" or args.class(inner) ~= "Layout" then
    return nil, layout
  end
  local bits, base, shift = (outer --[[@as lunatile.Swizzle]]):parts()
  local period, plain, staged = 1 << (base + math.abs(shift) + bits), {}, {}
  for i, mode in ipairs(layouts.modes(inner)) do
    local extents, outside, inside = { 1 }, { 0 }, { 0 }
    for _, leaf in ipairs(layouts.leaves(mode)) do
      local stride = leaf.stride
      local lap = stride % period == 0 and 1 or period // (stride & -stride)
      lap = leaf.extent % lap == 0 and lap or leaf.extent
      table.move({ lap, leaf.extent // lap }, 1, 2, #extents + 1, extents)
      table.move({ 0, lap * stride }, 1, 2, #outside + 1, outside)
      table.move({ stride, 0 }, 1, 2, #inside + 1, inside)
    end
    plain[i] = lt.layout(extents, outside):coalesce()
    staged[i] = lt.layout(extents, inside):coalesce()
  end
  return layouts.join(plain), layout:with_inner(layouts.join(staged))
end

---@param writer lunatile.TypeWriter
---@param along string[] The index along each axis.
---@param limits table<integer, string|integer> By axis, counting from 1, for those to be tested.
local function add_bounds(writer, along, limits)
  local cases, tests = {}, {}
  for i, expression in ipairs(along) do
    cases[i] = ("    if constexpr (AXIS == %d) return %s;\n"):format(i - 1, expression)
    tests[#tests + 1] = limits[i] and ("coordinate<%d>(p) < %s"):format(i - 1, limits[i])
  end
  writer:member(COORDINATE, #along, table.concat(cases))
  if #tests > 0 then
    writer:member(INSIDE, table.concat(tests, " && "))
  end
end

---lt.check judges the writes of a partition that is declared to write. One that is not may still be
---written if it lies in shared memory, where no two elements may then share an offset.
---@param writer lunatile.TypeWriter
---@param partition lunatile.Partition
local function add_access(writer, partition)
  local array = partition.array
  if partition.access == "read"
    and (array.memory == "global" or array.layout:is_injective() == false) then
    writer:member "  static constexpr bool writable = false;\n"
  end
end

---@param name string
---@param partition lunatile.Partition
---@param picks integer[] As pairing.pick_numbers gives them.
---@param shared_offset integer? Where its array starts in shared memory, in bytes.
---@return string
function M.partition(name, partition, picks, shared_offset)
  local writer, array, all = new_writer(name), partition.array, place(#partition.sizes)
  local plain, staged = split(partition.layout)
  local terms = { staged and writer:layout("staged", staged)(all) }
  if plain then
    -- What depends on the thread and the block is added first, and so only once.
    local corner, step, offset = {}, {}, writer:layout("offset", plain)
    for i, index in ipairs(all) do
      local is_corner = i == 1 or i == #all
      corner[i], step[i] = is_corner and index or "0", is_corner and "0" or index
    end
    table.insert(terms, 1, offset(corner))
    table.insert(terms, offset(step))
  end
  writer:member(ADDRESS, table.concat(terms, "\n        + "))

  local sizes, along, limits = layouts.sizes(array.layout), {}, {}
  for mode = 1, #sizes do
    along[mode] = writer:layout("axis" .. mode - 1, partition:coordinate(mode - 1))(all)
  end
  for _, axis in ipairs(partition.guarded) do
    limits[axis + 1] = sizes[axis + 1]
  end
  add_bounds(writer, along, limits)
  add_access(writer, partition)
  writer:member("%s", pairing.of_partition(partition, picks, false))
  writer:member(OPEN[shared_offset and "shared" or partition.access], shared_offset)
  return writer:finish(partition, tostring(partition), array.type, partition.vector,
    partition.sizes)
end

---A partition whose array's layout and tile counts are data, so that its type serves every size.
---@param name string
---@param partition lunatile.Partition
---@param picks integer[]
---@return string code
---@return string bytes The argument.
function M.at_launch(name, partition, picks)
  local writer, array, all = new_writer(name), partition.array, place(#partition.sizes)
  local fixed = #all - 1 - array.loops -- The thread, and the modes within a tile.
  local whole_type, bytes = runtime_layout.pack(array.layout)
  writer:member("  %s whole;\n", whole_type)

  local along, limits, coordinates = {}, {}, {}
  for mode = 1, array.layout:rank() do
    local axis = mode - 1
    local corner_type, corner = runtime_layout.pack(array.corners[mode])
    writer:member("  %s corner%d;\n", corner_type, axis)
    bytes = bytes .. corner
    local within = writer:layout("axis" .. axis,
      layouts.along(partition.index:take(0, fixed), layouts.sizes(partition.array.padded), axis))
    along[mode] = ("corner%d(%s) + %s"):format(axis, table.concat(all, ", ", fixed + 1),
      within { table.unpack(all, 1, fixed) })
    limits[mode] = ("whole.size<%d>()"):format(axis)
    coordinates[mode] = ("coordinate<%d>(p)"):format(axis)
  end
  add_bounds(writer, along, limits)
  add_access(writer, partition)
  writer:member(ADDRESS, ("whole(%s)"):format(table.concat(coordinates, ", ")))
  writer:member("  template <int MODE>\n"
    .. "  __device__ int size() const { return corner0.size<MODE - %d>(); }\n", fixed - 1)
  writer:member("%s", pairing.of_partition(partition, picks, true))
  writer:member(OPEN[partition.access])

  local sizes = {}
  for mode, size in ipairs(partition.sizes) do
    sizes[mode] = mode < fixed and size or 0
  end
  local summary = ("%ss %s, whose layout arrives at launch"):format(partition.access, array.name)
  return writer:finish(partition, summary, array.type, partition.vector, sizes), bytes
end

---A type that fragments share if each of their registers holds the same element.
---@param fragment lunatile.Fragment
---@return string
local function holding(fragment)
  local extents, strides = fragment.pattern:coalesce():leaves()
  return ("lnt::Holding<%s, %s>"):format(table.concat(extents, ", "), table.concat(strides, ", "))
end

---@param name string
---@param fragment lunatile.Fragment
---@param picks integer[]
---@return string
function M.fragment(name, fragment, picks)
  local writer, rank = new_writer(name), #fragment.sizes
  local register = writer:layout("offset", fragment.layout:take(1, rank + 1))
  writer:member(ADDRESS, register { table.unpack(place(rank), 2, rank + 1) })
  writer:member("%s", pairing.of_fragment(fragment, picks))
  if fragment.retiled then
    writer:member(OPEN.retiled, holding(fragment.retiled))
  else
    writer:member("  using Holding = %s;\n", holding(fragment))
    writer:member(OPEN.registers, name)
  end
  return writer:finish(fragment, "is " .. tostring(fragment), fragment.type,
    partitions.register_run(fragment), fragment.sizes)
end

return M
