---Reads a request's `dynamic`, and gives the same request at any other extents.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local new_spec = require("lunatile.tensor.spec").new
local requests = require "lunatile.plan.request"

local M = {}

local MOST_INDICES = 4

---Where a request has each tensor.
local KEYS = {
  a = 2, b = 3, out = "out", c = "c", scale_a = "scale_a", scale_b = "scale_b", bias = "bias",
}

---@class lunatile.Range
---@field name string
---@field low integer
---@field high integer
---@field fixed_strides boolean
---@field summed boolean?

---A tensor that has some dynamic index.
---@class lunatile.Varying
---@field spec lunatile.Spec As the request gives it.
---@field ranges table<integer, integer> For each leaf that varies, its place among the ranges.
---@field order integer[] The leaves, by rising stride.

---@class lunatile.Shapes
---@field request table Without `dynamic`.
---@field ranges lunatile.Range[] By name.
---@field varying table<string, lunatile.Varying> By slot.
local Shapes = {}
Shapes.__index = Shapes

local check_range = args.options("dynamic: a range", { 1, 2, "strides" })

---@param given any
---@return lunatile.Range[]
local function read_ranges(given)
  args.expect(type(given) == "table" and next(given), given, "dynamic",
    "a table such as {m = {1, 4096}}")
  local ranges = {}
  for i, name in ipairs(args.sorted_keys(given)) do
    args.expect(type(name) == "string" and name:find "^[A-Za-z]$", name, "dynamic: a key",
      "the letter of an index")
    local range, what = given[name], "dynamic: " .. name
    args.expect(type(range) == "table", range, what, "a range such as {1, 4096}")
    local strides = check_range(range).strides
    args.expect(strides == nil or strides == "fixed", strides, what .. ": strides", '"fixed"')
    local low = args.integer(range[1], what .. ": the lowest extent", 1)
    ranges[i] = {
      name = name, low = low, high = args.integer(range[2], what .. ": the highest extent", low),
      fixed_strides = strides ~= nil,
    }
  end
  if #ranges > MOST_INDICES then
    args.fail("dynamic: %d indices pass the limit of %d", #ranges, MOST_INDICES)
  end
  return ranges
end

---The index of each mode. Those of "..." are numbers, which count from its right.
---@param subscript string
---@param rank integer
---@return (string|integer)[]
local function indices_of(subscript, rank)
  local indices, spread = {}, rank - #subscript:gsub("%A", "")
  for letter in subscript:gsub("%.%.%.", "."):gmatch "[%a.]" do
    for place = letter == "." and spread or 1, 1, -1 do
      indices[#indices + 1] = letter == "." and place or letter
    end
  end
  return indices
end

---NumPy's rule: "..." and then the letters that occur once, in order.
---@param inputs string
---@return string
local function implicit_output(inputs)
  local once = {}
  for letter in inputs:gmatch "%a" do
    once[letter] = once[letter] == nil
  end
  local output = "..."
  for code = ("A"):byte(), ("z"):byte() do
    output = output .. (once[string.char(code)] and string.char(code) or "")
  end
  return output
end

---@param text string An einsum that is known to be valid, "matmul" or "conv".
---@param specs table<string, lunatile.Spec>
---@return table<string, (string|integer)[]>
local function index_modes(text, specs)
  local function rank(name) return specs[name] and specs[name]:layout():rank() or 0 end
  if text == "conv" then
    text = "n...,...->n..."
  elseif text == "matmul" then
    local rows, columns = rank "a" > 1, rank "b" > 1
    text = ("%s,%s->...%s%s"):format(rows and "...mk" or "k", columns and "...kn" or "k",
      rows and "m" or "", columns and "n" or "")
  end
  local inputs, output = text:match "^(.*)%-%s*>(.*)$"
  local a, b = (inputs or text):match "^([^,]*),?(.*)$"
  local indices = {
    a = indices_of(a, rank "a"), b = indices_of(b, rank "b"),
    out = indices_of(output or implicit_output(text), rank "out"),
  }

  -- The others line up with out's last modes; a scale of lower rank with those that its input has.
  for _, name in ipairs { "c", "bias", "scale_a", "scale_b" } do
    local input, faced = rank(name) < rank "out" and indices[name:match "^scale_(.)"], {}
    for _, index in ipairs(indices.out) do
      local shared = not input
      for _, own in ipairs(input or {}) do
        shared = shared or own == index
      end
      faced[#faced + 1] = shared and index or nil
    end
    indices[name] = table.move(faced, #faced - rank(name) + 1, #faced, 1, {})
  end
  return indices
end

---@param spec lunatile.Spec
---@param mode integer From 1.
---@return integer
local function mode_size(spec, mode)
  return spec:layout():inner():mode(mode - 1):size()
end

---The extent that the operands give an index. Any other must be 1, and is broadcast.
---@param range lunatile.Range
---@param specs table<string, lunatile.Spec>
---@param indices table<string, (string|integer)[]>
---@param text string
---@return integer
local function stated_extent(range, specs, indices, text)
  local extent
  range.summed = true
  for _, name in ipairs { "a", "b", "out" } do
    for mode, index in ipairs(indices[name]) do
      if index == range.name then
        local size = mode_size(specs[name], mode)
        extent = (extent == nil or extent == 1) and size or extent
        range.summed = range.summed and name ~= "out"
      end
    end
  end
  if not extent then
    args.fail("dynamic: %s has no index %s", core.describe(text), range.name)
  elseif extent < 2 and extent ~= range.high then
    args.fail("dynamic: the operands have %s = %d, which does not show how their strides grow: "
      .. "describe them for a larger extent, such as %d", range.name, extent, range.high)
  end
  return extent
end

---@param name string
---@param spec lunatile.Spec
---@param modes table<integer, integer> The range of each dynamic mode.
---@return lunatile.Varying
local function read_varying(name, spec, modes)
  local layout = spec:layout()
  if args.class(layout) == "Composed" then
    args.fail("dynamic: %s must have a plain layout, but has %s", name, layout)
  end
  ---@cast layout lunatile.Layout
  local ranges, leaf = {}, 0
  for mode = 1, layout:rank() do
    local count = #layout:mode(mode - 1):leaves()
    if modes[mode] and count > 1 then
      args.fail("dynamic: mode %d of %s, %s, must be a single extent and stride", mode - 1, name,
        layout)
    end
    leaf = leaf + count
    ranges[leaf] = modes[mode]
  end
  local extents, strides = layout:leaves()
  local order = {}
  for i = 1, #extents do
    order[i] = i
  end
  table.sort(order, function(i, j)
    local x, y = math.abs(strides[i]), math.abs(strides[j])
    return x < y or x == y and (extents[i] < extents[j] or extents[i] == extents[j] and i < j)
  end)
  return { spec = spec, ranges = ranges, order = order }
end

---A layout nested like `model`, with these leaves.
---@param model lunatile.Layout
---@param extents integer[]
---@param strides integer[]
---@return lunatile.Layout
function M.with_leaves(model, extents, strides)
  local function fill(nesting, values, cursor)
    if type(nesting) ~= "table" then
      cursor.at = cursor.at + 1
      return values[cursor.at]
    end
    local filled = {}
    for i, part in ipairs(nesting) do
      filled[i] = fill(part, values, cursor)
    end
    return filled
  end
  local shape = model:shape()
  return algebra.layout(fill(shape, extents, { at = 0 }), fill(shape, strides, { at = 0 }))
end

---@param a integer
---@param b integer
---@return integer
function M.product(a, b)
  if math.abs((a + 0.0) * b) >= 2.0 ^ 62 then
    args.fail("dynamic: a stride of %d times %d overflows", a, b)
  end
  return a * b
end

---A tensor's layout at these extents. A stride that just steps over the leaf below it goes on doing
---so; one that leaves a gap stays as it is.
---@param name string
---@param at integer[] An extent for each range.
---@return lunatile.Layout
function Shapes:layout(name, at)
  local varying = self.varying[name]
  local layout = varying.spec:layout() --[[@as lunatile.Layout]]
  local extents, strides = layout:leaves()
  local span, new_span -- Of the last leaf that moves, as given and as resized.
  for _, leaf in ipairs(varying.order) do
    local extent, stride, range = extents[leaf], strides[leaf], varying.ranges[leaf]
    extents[leaf] = range and at[range] or extent
    if math.abs(stride) == span then
      strides[leaf] = stride < 0 and -new_span or new_span
    end
    if stride ~= 0 and (extent > 1 or range) then
      local held = range and self.ranges[range].fixed_strides
      span = M.product(math.abs(stride), extent)
      new_span = M.product(math.abs(strides[leaf]), held and extent or extents[leaf])
    end
  end
  return M.with_leaves(layout, extents, strides)
end

---The static request in which each varying tensor has the layout that `layout_of` gives it.
---@param layout_of fun(name: string): lunatile.Layout
---@param align integer? For those tensors, instead of their own.
---@return table
function Shapes:request_with(layout_of, align)
  local request = {}
  for key, value in pairs(self.request) do
    request[key] = value
  end
  for name, varying in pairs(self.varying) do
    if request[KEYS[name]] ~= nil or name == "out" then
      request[KEYS[name]] =
        new_spec(varying.spec:type(), layout_of(name), { align = align or varying.spec:align() })
    end
  end
  return request
end

---@param at integer[]
---@return table
function Shapes:request_at(at)
  return self:request_with(function(name) return self:layout(name, at) end)
end

---The slots of the plan for these extents.
---@param at integer[]
---@return table[]
function Shapes:slots(at)
  return (select(2, requests.read(self:request_at(at))))
end

---The highest extent of each range.
---@return integer[]
function Shapes:highest()
  local at = {}
  for i, range in ipairs(self.ranges) do
    at[i] = range.high
  end
  return at
end

---If each stride clears the leaves below it at the highest extents, it does so at all of them, and
---no launch writes an element twice.
---@param shapes lunatile.Shapes
local function check_nested(shapes)
  local layout = shapes:layout("out", shapes:highest())
  local extents, strides = layout:leaves()
  local span = 1
  for _, leaf in ipairs(shapes.varying.out.order) do
    if extents[leaf] > 1 and math.abs(strides[leaf]) < span then
      args.fail("dynamic: at the highest extents out is %s, whose modes overlap or interleave",
        layout)
    end
    span = extents[leaf] > 1 and M.product(math.abs(strides[leaf]), extents[leaf]) or span
  end
end

---@param request lunatile.Request
---@return lunatile.Shapes
function M.read(request)
  local shapes = setmetatable({ ranges = read_ranges(request.dynamic), varying = {} }, Shapes)
  local text, static = request[1], {}
  for key, value in pairs(request) do
    static[key] = value
  end
  static.dynamic, shapes.request = nil, static
  if type(text) ~= "string" or request[4] ~= nil
    or request[3] == nil and (text == "copy" or text == "fill" or text == "randn") then
    args.fail 'dynamic: the request must be an einsum of one or two operands, "matmul" or "conv"'
  end
  ---@cast text string
  local problem, slots = requests.read(static)
  static.device = problem.device

  local specs = {}
  for _, slot in ipairs(slots) do
    specs[slot.name] = slot.layout and new_spec(slot.type, slot.layout, { align = slot.align })
  end
  local indices, modes = index_modes(text, specs), {}
  for place, range in ipairs(shapes.ranges) do
    local extent = stated_extent(range, specs, indices, text)
    for name, spec in pairs(specs) do
      for mode, index in pairs(indices[name]) do
        if index == range.name and mode_size(spec, mode) == extent then
          modes[name] = modes[name] or {}
          modes[name][mode] = place
        end
      end
    end
  end
  for _, name in ipairs(args.sorted_keys(modes)) do
    shapes.varying[name] = read_varying(name, specs[name], modes[name])
  end
  if shapes.varying.out then
    check_nested(shapes)
  end
  return shapes
end

return M
