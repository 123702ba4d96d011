---A forward convolution as an einsum. The input is viewed with two indices for each of its spatial
---modes, the place in the output and the place in the window, whose strides overlap.
local args = require "lunatile.support.args"
local grouping = require "lunatile.plan.grouping"
local lt = require "lunatile.algebra"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

---Lists with an entry for each spatial mode, outermost first.
---@alias lunatile.Convolution table<"input"|"window"|"output"|"stride"|"padding"|"dilation", any[]>

M.OPTIONS = { "stride", "padding", "dilation" }

---@param request table
---@param key string
---@param rank integer
---@return integer[]
local function read_list(request, key, rank)
  local least, list = key == "padding" and 0 or 1, {}
  local given = args.default(request[key], least)
  args.expect(type(given) ~= "table" or #args.sorted_keys(given) == rank, given, "conv: " .. key,
    ("an integer or a list of %d"):format(rank))
  for i = 1, rank do
    list[i] =
      args.integer(type(given) ~= "table" and given or given and given[i], "conv: " .. key, least)
  end
  return list
end

---@param conv lunatile.Convolution Of fixed sizes.
---@param i integer
---@param step integer Between the input's elements along that spatial mode.
local function check_window(conv, i, step)
  local input, window, padding, dilation =
    conv.input[i], conv.window[i], conv.padding[i], conv.dilation[i]
  if padding > (math.maxinteger - input) // 2 then
    args.fail "conv: the padded input does not fit 64 bits"
  elseif window == 0 or window - 1 > (input + 2 * padding - 1) // dilation then
    args.fail("conv: in mode %d, a window of %d with dilation %d does not fit an input of %d with "
      .. "padding %d", i, window, dilation, input, padding)
  elseif math.abs(step + 0.0) * math.max(conv.stride[i], dilation, 3.0 * padding) >= 2 ^ 63 then
    args.fail "conv: a stride, dilation or padding in elements does not fit 64 bits"
  end
end

---The input's modes, with one stride in each spatial mode. If it has none such, they give its 1-D
---index instead. Over extents, the first and last may stay nested.
---@param x lunatile.SizedLayout
---@return lunatile.SizedLayout[] modes
---@return lunatile.Size[] steps Their strides.
---@return lunatile.SizedLayout? outer What turns that index into an offset.
local function plain_modes(x)
  local modes, steps, is_plain = {}, {}, x == x:inner()
  for i, mode in ipairs(over_extents.modes(x)) do
    modes[i] = x:size() == 0 and lt.layout(mode:size(), 0) or mode:coalesce()
    local _, strides = modes[i]:leaves()
    steps[i] = strides[1]
    is_plain = is_plain and (not strides[2] or over_extents.is(x) and (i == 1 or i == x:rank()))
  end
  if is_plain or x:size() == 0 then
    return modes, steps
  end
  local highest, step = over_extents.highest(x), 1
  args.expect(x:with_inner(lt.layout(highest:shape(), x:inner():stride())) == highest, x,
    "conv: an input with nested positions", "of fixed strides")
  for i, size in ipairs(lt.product_each(highest:shape())) do
    modes[i], steps[i], step = lt.layout(modes[i]:size(), step), step, step * size
  end
  return modes, steps, highest
end

---@param request table
---@param x lunatile.SizedLayout (N, input..., C)
---@param w lunatile.SizedLayout (K, window..., C)
---@return lunatile.Convolution
---@return lunatile.SizedLayout view Of x, as (N, output..., window..., C).
function M.unfold(request, x, w)
  local rank = x:rank() - 2
  if rank < 1 or rank > 3 or w:rank() ~= x:rank() then
    args.fail("conv: the input %s must be (N, input..., C) and the filter %s (K, window..., C), "
      .. "with the same one to three spatial modes", x, w)
  end
  local conv = { input = {}, window = {}, output = {} }
  for _, key in ipairs(M.OPTIONS) do
    conv[key] = read_list(request, key, rank)
  end
  local modes, steps, outer = plain_modes(x)
  local filter = over_extents.sizes(w)
  for i = 1, rank do
    args.expect(math.type(filter[i + 1]), filter[i + 1], "conv: a window's extent", "fixed")
  end
  local channels, filtered = modes[rank + 2]:size(), filter[rank + 2]
  if channels ~= filtered then
    args.fail("conv: the input has %s channels but the filter has %s; channels are the last mode "
      .. "of both", channels, filtered)
  end
  local outputs, windows, start = {}, {}, 0
  for i = 1, rank do
    local input, window, step = modes[i + 1]:size(), filter[i + 1], steps[i + 1]
    conv.input[i], conv.window[i] = input, window
    if not over_extents.is(x) and not over_extents.is(w) then
      check_window(conv, i, step)
    end
    conv.output[i] =
      (input + 2 * conv.padding[i] - (window - 1) * conv.dilation[i] - 1) // conv.stride[i] + 1
    outputs[i] = lt.layout(conv.output[i], step * conv.stride[i])
    windows[i] = lt.layout(window, step * conv.dilation[i])
    start = start - step * conv.padding[i]
  end
  local view =
    lt.make_layout(modes[1], table.unpack(args.joined(outputs, windows, { modes[rank + 2] })))
  view = start ~= 0 and lt.composed(lt.swizzle(0, 0, 0), start, view) or view
  return conv, outer and lt.composed(outer, 0, view) or view
end

---M is the output from innermost to outermost and then N; K is C and then the window, likewise.
---@param conv lunatile.Convolution
---@return string einsum
---@return table<string, string> groups
function M.notation(conv)
  local output, window = ("opq"):sub(-#conv.window), ("trs"):sub(-#conv.window)
  return ("n%s%sc,k%sc->n%sk"):format(output, window, window, output),
    { m = output:reverse() .. "n", n = "k", k = "c" .. window:reverse(), batch = "" }
end

---Sets the `conv` and the `padding` of a problem that is grouped.
---@param problem lunatile.Problem
---@param conv lunatile.Convolution
function M.describe(problem, conv)
  local rank, pads = #conv.window, {}
  for i, padding in ipairs(conv.padding) do
    if padding > 0 and problem.m ~= 0 and problem.k ~= 0 then
      local shape, stride = grouping.sizes(problem.indices.a, problem.extents), {}
      for mode = 1, #shape do
        stride[mode] = mode == 1 + i and conv.stride[i] or mode == 1 + rank + i and conv.dilation[i]
          or 0
      end
      pads[#pads + 1] = {
        position = grouping.regroup(problem, "a", lt.layout(shape, stride)), low = padding,
        high = padding + conv.input[i],
      }
    end
  end
  problem.conv, problem.padding = conv, pads[1] and { a = pads }
end

return M
