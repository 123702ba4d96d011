---The operations that plan for themselves: einsum, copy, fill and randn.
local algebra = require "lunatile.algebra"
local args = require "lunatile.args"
local core = require "lunatile.core"
local plans = require "lunatile.plan"
local requests = require "lunatile.request"
local selection = require "lunatile.selection"

local M = {}

---Each device keeps two generations of this many plans. A hit moves a plan to the newer one, and
---the older is dropped when the newer fills, so what is in use stays.
local GENERATION_PLANS = 128

---@type table<lunatile.Device, table>
local caches = setmetatable({}, { __mode = "k" })

---@param device lunatile.Device
---@param key string Everything the plan depends on, alignment included.
---@param request lunatile.Request
---@return lunatile.Plan
local function cached_plan(device, key, request)
  local cache = caches[device]
  if not cache or cache.families ~= selection.generation then
    cache = { families = selection.generation, newer = {}, older = {}, count = 0 }
    caches[device] = cache
  end
  local plan = cache.newer[key]
  if not plan then
    plan = cache.older[key] or plans.plan(request)
    if cache.count == GENERATION_PLANS then
      cache.newer, cache.older, cache.count = {}, cache.newer, 0
    end
    cache.newer[key], cache.count = plan, cache.count + 1
  end
  return plan
end

---@param value any
---@param what string
---@return string
local function signature(value, what)
  args.expect(args.class(value) == "Tensor", value, what, "a tensor")
  args.not_freed(value, what)
  return value:signature()
end

---@param options table
---@return string
local function choice_key(options)
  if options.family == nil and options.config == nil then
    return ""
  end
  return selection.config_text(selection.copy_config { family = options.family, options.config })
end

local check_einsum = args.options("einsum",
  { "out", "c", "alpha", "beta", "type", "family", "config" })

---@class lunatile.EinsumOptions
---@field out lunatile.Tensor? Where to write; by default a new row-major tensor.
---@field c lunatile.Tensor?
---@field alpha (number|number[])? Default 1.
---@field beta (number|number[])? Default 1 with `c`, else 0.
---@field type string? The new result's type.
---@field family string?
---@field config table?

---out = alpha * sum(a * b) + beta * c, over the indices that `text` leaves out of the result.
---@param text string
---@param a lunatile.Tensor
---@param b lunatile.Tensor
---@param options lunatile.EinsumOptions?
---@return lunatile.Tensor out
function M.einsum(text, a, b, options)
  args.expect(type(text) == "string", text, "einsum: the first argument", "an einsum string")
  if b == nil or args.class(options) == "Tensor" then
    args.fail("einsum: %s needs exactly two operands", core.describe(text))
  end
  options = check_einsum(options)
  local out, c = options.out, options.c
  local key = table.concat({
    signature(a, "einsum: the first operand"), signature(b, "einsum: the second operand"),
    out ~= nil and signature(out, "einsum: out") or "",
    c ~= nil and signature(c, "einsum: c") or "",
    options.type == nil and "" or core.describe(options.type), choice_key(options), text,
  }, "|")
  local device = a:device()
  local plan = cached_plan(device, key, {
    text, a, b, out = out, c = c, type = options.type, family = options.family,
    config = options.config,
  })
  if not out then
    local spec = core.notes(plan).problem.operands.out
    out = device:tensor(spec:type(), spec:layout(), { zero = false })
  end
  plan { a, b, out = out, c = c, alpha = options.alpha, beta = options.beta }
  return out
end

---@param dst lunatile.Tensor
---@param src lunatile.Tensor
---@param options table
local function copy_within(dst, src, options)
  local key = table.concat({ "copy", dst:signature(), src:signature(), choice_key(options) }, "|")
  local request = { "copy", src, out = dst, family = options.family, config = options.config }
  cached_plan(dst:device(), key, request) { src, out = dst }
end

---How many elements lie from a layout's lowest offset to its highest.
---@param layout lunatile.Layout|lunatile.Composed
---@return integer
local function span(layout)
  local lowest, highest = layout:range()
  return highest - lowest + 1
end

---Only whole spans cross between devices. A source with large gaps is packed first, so that time
---and memory follow its size, and a destination with any gap is written by a copy on its own side.
---@param dst lunatile.Tensor
---@param src lunatile.Tensor
---@param options table
local function copy_across(dst, src, options)
  local from, to = src:layout(), dst:layout()
  requests.check_same_coordinates(from, to)
  if from:size() == 0 then
    return
  end
  local solid = span(to) == to:size() and to:is_injective()
  local compact = solid and to or algebra.layout(from:shape())
  local packed <close> = span(from) // 2 > from:size()
    and src:device():tensor(src:type(), compact, { zero = false }) or nil
  if packed then
    copy_within(packed, src, {})
    src, from = packed, packed:layout()
  end
  if solid and from == to and src:type() == dst:type() and choice_key(options) == "" then
    core.transfer(dst, src)
  else
    local arrived <close> = dst:device():tensor(src:type(), from, { zero = false })
    core.transfer(arrived, src)
    copy_within(dst, arrived, options)
  end
end

local check_copy = args.options("copy", { "family", "config" })

---dst(c) = src(c) for every coordinate, converting the type and crossing devices as needed.
---@param dst lunatile.Tensor
---@param src lunatile.Tensor
---@param options {family: string?, config: table?}?
---@return lunatile.Tensor dst
function M.copy(dst, src, options)
  signature(dst, "copy: the destination")
  signature(src, "copy: the source")
  local to, from = dst:device(), src:device()
  local within = to == from or to:info().kind == "cpu" and from:info().kind == "cpu";
  (within and copy_within or copy_across)(dst, src, check_copy(options))
  return dst
end

---@class lunatile.Tensor
local Tensor = core.classes.Tensor

---Sets every element to `value`: a number, or `{real, imaginary}`.
---@param value number|number[]
---@return lunatile.Tensor self
function Tensor:fill(value)
  local key = "fill|" .. signature(self, "fill: the receiver")
  cached_plan(self:device(), key, { "fill", out = self }) { out = self, value = value }
  return self
end

---Fills with standard normal values. They depend on the seed and the coordinate alone, so they are
---the same on every device and for every stride.
---@param seed integer? Default 0.
---@return lunatile.Tensor self
function Tensor:randn(seed)
  local key = "randn|" .. signature(self, "randn: the receiver")
  seed = args.integer(args.default(seed, 0), "randn: the seed")
  cached_plan(self:device(), key, { "randn", out = self }) { out = self, seed = seed }
  return self
end

return M
