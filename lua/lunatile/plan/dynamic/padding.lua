---Serves any smaller extents with any static plan, by padding the tensors with zeros in the
---workspace and cropping the result.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local shapes_of = require "lunatile.plan.dynamic.shapes"

local M = {}

local THREADS, PER_THREAD = 256, 4
local SCRATCH_ALIGN = 16

---The extents that the static plan is for: powers of two, and then multiples of 128, suit kernels.
---@param shapes lunatile.Shapes
---@param at integer[]
---@return integer[]
local function rounded(shapes, at)
  local padded = {}
  for i, extent in ipairs(at) do
    local unit = 1
    while unit < math.min(extent, 128) and shapes.ranges[i].low < shapes.ranges[i].high do
      unit = unit * 2
    end
    padded[i] = extent + -extent % unit
  end
  return padded
end

---Whether a leaf takes memory in the workspace. A broadcast does not, unless zeros must end it.
---@param shapes lunatile.Shapes
---@param name string
---@param leaf integer
---@return boolean
local function is_stored(shapes, name, leaf)
  local varying = shapes.varying[name]
  local _, strides = varying.spec:layout():inner():leaves()
  local range = shapes.ranges[varying.ranges[leaf]]
  return strides[leaf] ~= 0 or range ~= nil and range.summed == true
end

---A tensor's layout in the workspace: without gaps, and with its leaves in the same order.
---@param shapes lunatile.Shapes
---@param name string
---@param at integer[]
---@return lunatile.Layout
local function scratch_layout(shapes, name, at)
  local varying, padded = shapes.varying[name], rounded(shapes, at)
  local given = varying.spec:layout():inner()
  local extents, strides = given:leaves()
  local step = 1
  for _, leaf in ipairs(varying.order) do
    extents[leaf] = padded[varying.ranges[leaf]] or extents[leaf]
    if is_stored(shapes, name, leaf) then
      strides[leaf], step = step, shapes_of.product(step, extents[leaf])
    end
  end
  return shapes_of.with_leaves(given, extents, strides)
end

---The static request that serves the extents up to these.
---@param shapes lunatile.Shapes
---@param at integer[]
---@return table
function M.request(shapes, at)
  return shapes:request_with(function(name) return scratch_layout(shapes, name, at) end,
    SCRATCH_ALIGN)
end

---A tensor's leaves as one mode, in memory order.
---@param shapes lunatile.Shapes
---@param name string
---@param layout lunatile.Layout
---@param written boolean Whether to visit each stored element only once.
---@return lunatile.Layout
local function walk(shapes, name, layout, written)
  local extents, strides = layout:leaves()
  local shape, stride = {}, {}
  for i, leaf in ipairs(shapes.varying[name].order) do
    shape[i] = written and not is_stored(shapes, name, leaf) and 1 or extents[leaf]
    stride[i] = strides[leaf]
  end
  return algebra.layout({ shape }, { stride })
end

---@param device lunatile.Device
---@param element string
---@param from lunatile.Layout
---@param to lunatile.Layout
---@param optional boolean? Whether the source is. A launch without it runs the bare plan instead.
---@return lunatile.Plan
local function window(device, element, from, to, optional)
  local params = {
    { name = "src", type = element, layout = from, access = "read", optional = optional },
    { name = "out", type = element, layout = to, access = "write" },
  }
  if device:info().kind == "cpu" then
    return core.window(device, params, from, to)
  end
  params[3] = { name = "src_layout", type = "layout", layout = from }
  params[4] = { name = "out_layout", type = "layout", layout = to }
  return device:kernel {
    name = "window_copy", file = "lunatile:window_copy.cu", types = { Element = element },
    constants = { THREADS = THREADS, PER_THREAD = PER_THREAD, LEAVES = #to:leaves() },
    params = params,
  }:plan { grid = (to:size() - 1) // (THREADS * PER_THREAD) + 1, block = THREADS, elastic = true }
end

---The static plan that pads tensors of the extents `at` up to `bound`, for `inner`.
---@param shapes lunatile.Shapes
---@param inner lunatile.Plan
---@param bound integer[]
---@param at integer[]
---@param bare boolean Whether there is no c.
---@return lunatile.Plan
local function wrap(shapes, inner, bound, at, bare)
  local device, own, slots = inner:device(), {}, {}
  for _, slot in ipairs(inner:slots()) do
    own[slot.name] = slot
  end
  for _, slot in ipairs(shapes:slots(at)) do
    slots[#slots + 1] = own[slot.name] and slot
  end

  ---@type table<string, string|number|false>
  local names = bare and { c = false, beta = 0 } or {}
  local steps, scratch, crop = {}, {}, nil
  for _, name in ipairs(args.sorted_keys(shapes.varying)) do
    local slot = own[name]
    if slot and names[name] == nil then
      local in_place = slot.same_as == "out" and slot.type == own.out.type
        and slot.layout == own.out.layout
      names[name] = "padded_" .. (in_place and "out" or name)
      scratch[#scratch + 1] = not in_place
        and { name = names[name], type = slot.type, layout = algebra.layout(slot.layout:cosize()) }
        or nil
      local given = walk(shapes, name, shapes:layout(name, at), name == "out")
      local padded = walk(shapes, name, scratch_layout(shapes, name, bound), name ~= "out")
      if name == "out" then
        crop = { window(device, slot.type, padded, given), { src = names[name] } }
      else
        local pad = window(device, slot.type, given, padded, slot.optional)
        steps[#steps + 1] = { pad, { src = name, out = names[name] } }
      end
    end
  end
  steps[#steps + 1] = { inner, names }
  steps[#steps + 1] = crop

  local plan = core.sequence(device, slots, scratch, steps)
  core.notes(plan).steps = steps
  return plan
end

---@param builder lunatile.Builder
---@param candidate lunatile.Candidate
---@param bound integer[]
---@return lunatile.Piece?
---@return string? why
function M.piece(builder, candidate, bound)
  local shapes = builder.shapes
  local inner, why = builder:static(M.request(shapes, bound), candidate)
  if not inner then
    return nil, why
  end
  local optional_c = false
  for _, slot in ipairs(inner:slots()) do
    optional_c = optional_c or slot.name == "c" and shapes.varying.c ~= nil
  end

  local piece = { bound = bound, static = inner, padded = true }
  for i = 1, optional_c and 2 or 1 do
    piece[i], why = builder:generalize(bound, function(at)
      local plan, failure =
        builder:attempt(function() return wrap(shapes, inner, bound, at, i == 2) end)
      piece.steps = piece.steps or plan and core.notes(plan).steps
      return plan, failure
    end)
    if not piece[i] then
      return nil, why
    end
  end
  local limit, bytes = shapes.request.workspace_limit, piece[1]:workspace_bytes()
  if limit and bytes > limit then
    return nil, ("padding needs %d bytes of workspace, past the limit of %d"):format(bytes, limit)
  end
  return piece
end

return M
