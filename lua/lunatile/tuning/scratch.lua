---The tuner's own tensors, and its check of a candidate. A script's tensors are only ever read.
local accuracy = require "lunatile.plan.accuracy"
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local compare = require "lunatile.operations.compare"
local core = require "lunatile.core"
local operations = require "lunatile.operations"
local packing = require "lunatile.support.packing"
local plans = require "lunatile.plan"
local poison = require("lunatile.operations.reference").poison
local spec = require("lunatile.tensor.spec").new
local tables = require "lunatile.support.tables"

local M = {}

local GUARD = 1024 -- Elements on each side of a tensor; a multiple of every alignment.
local L2_MULTIPLE, MOST_SETS = 4, 64

---What every candidate is run on and judged by.
---@class lunatile.Experiment
---@field arguments table As a launch takes them. A tensor is copied; a spec becomes random values.
---@field outputs table<any, "written"|"updated"> By argument. Only the former are poisoned.
---@field reference fun(arguments: table) Writes the right results.
---@field tolerance lunatile.ToleranceRule
---@field whole_numbers boolean? Rounds the random values, so that sums are exact in any order.
---@field draws integer? How many sets of random values a candidate must get right; by default 1.

---@class lunatile.Buffer
---@field whole lunatile.Tensor Flat, with the guards.
---@field inside lunatile.Tensor Flat, from the tensor's lowest offset to its highest.
---@field tensor lunatile.Tensor
---@field origin integer Where offset 0 lies in the whole.

---@class lunatile.Scratch
---@field sets table[] Launch arguments: enough that a launch does not find its data in L2.
---@field package device lunatile.Device
---@field package experiment lunatile.Experiment
---@field package keys any[] Of the arguments that are tensors.
---@field package owned lunatile.Tensor[]
---@field package tried table<any, lunatile.Buffer> The first set.
---@field package expected table<any, lunatile.Buffer>
---@field package reference_set table Those as launch arguments.
---@field package draw integer The one that they hold.
---@field package tolerances table<any, lunatile.Tolerance>
local Scratch = {}
Scratch.__index = Scratch

---Plans with the kernels that scratch for these arguments will need, to compile beside candidates.
---@param device lunatile.Device
---@param arguments table
---@return lunatile.Description[]
function M.preparations(device, arguments)
  local list = {}
  for _, value in pairs(device:info().kind == "cuda" and arguments or {}) do
    if args.is_operand(value) then
      local flat = spec(value:type(), algebra.layout(value:layout():size() + 2 * GUARD))
      list[#list + 1] = compare.describe(device, flat:type())
      list[#list + 1] = plans.describe { "fill", out = flat, device = device }
      list[#list + 1] = plans.describe { "randn", out = flat, device = device }
    end
  end
  return list
end

---A buffer that is as badly aligned as the operand may be.
---@package
---@param operand lunatile.Tensor|lunatile.Spec
---@return lunatile.Buffer
function Scratch:allocate(operand)
  local layout, type, lowest, highest = operand:layout(), operand:type(), 0, -1
  if layout:size() > 0 then
    lowest, highest = layout:range()
    lowest = lowest - lowest % math.max(packing.count(type, 1), 1) -- A view starts on a byte.
  end
  local origin = (math.max(-lowest, 0) + 2 * GUARD - 1) // GUARD * GUARD
    + (operand:align() < 16 and packing.count(type, operand:align()) or 0)
  local whole = self.device:tensor(type,
    algebra.layout(origin + math.max(highest, 0) + 1 + GUARD), { zero = false })
  local tensor = whole:view(layout, origin)
  local inside = whole:view(algebra.layout(highest - lowest + 1), origin + lowest)
  table.move({ whole, tensor, inside }, 1, 3, #self.owned + 1, self.owned)
  return { whole = whole, origin = origin, tensor = tensor, inside = inside }
end

---Gives the buffers the same contents every time, for the draw in hand.
---@package
---@param buffers table<any, lunatile.Buffer>
function Scratch:reset(buffers)
  for position, key in ipairs(self.keys) do
    local seed = position + (self.draw - 1) * #self.keys
    local buffer, given = buffers[key], self.experiment.arguments[key]
    poison(buffer.whole)
    local is_read = self.experiment.outputs[key] ~= "written"
    if is_read and args.class(given) == "Tensor" then
      core.transfer(buffer.tensor, given)
    elseif is_read and self.experiment.whole_numbers then
      local rounded <close> = self.device:tensor("i8", buffer.inside:layout(), { zero = false })
      operations.copy(buffer.inside, rounded:randn(seed))
    elseif is_read then
      buffer.inside:randn(seed)
    end
  end
end

---@package
---@return table arguments
---@return table<any, lunatile.Buffer>
function Scratch:new_set()
  local arguments, buffers = {}, {}
  for key, value in pairs(self.experiment.arguments) do
    buffers[key] = args.is_operand(value) and self:allocate(value) or nil
    arguments[key] = buffers[key] and buffers[key].tensor or value
  end
  self:reset(buffers)
  return arguments, buffers
end

---@param key any
---@return string
local function name_of(key)
  return type(key) == "string" and key or ("argument %s"):format(key)
end

---Runs the reference on the draw in hand, and finds its tolerances.
---@package
function Scratch:run_reference()
  local experiment = self.experiment
  experiment.reference(self.reference_set)
  for key in pairs(experiment.outputs) do
    local tensor = self.expected[key].tensor
    local typical = accuracy.typical(tensor)
    if not typical and tensor:layout():size() > 0 then
      args.fail("tune: the reference leaves no finite value in %s, so nothing can be checked; it "
        .. "must write into the arguments that it is given, and an output that is also read "
        .. "belongs in `in_place`", name_of(key))
    end
    self.tolerances[key] = experiment.tolerance(tensor:type(), typical or 0,
      function(other) return self.expected[other].inside end)
  end
end

---Allocates the tensors and runs the reference.
---@param device lunatile.Device
---@param experiment lunatile.Experiment
---@param owned table Gets the tensors, to free.
---@return lunatile.Scratch
function M.new(device, experiment, owned)
  local keys = tables.map(args.sorted_keys(experiment.arguments),
    function(key) return args.is_operand(experiment.arguments[key]) and key end)
  local self, bytes = setmetatable({ device = device, experiment = experiment, owned = owned,
    keys = keys, sets = {}, tolerances = {}, draw = 1 }, Scratch), 1
  self.reference_set, self.expected = self:new_set()
  self:run_reference()
  for _, buffer in pairs(self.expected) do
    bytes = bytes + packing.bytes(buffer.whole:type(), buffer.whole:layout():size())
  end
  self.sets[1], self.tried = self:new_set()
  for set = 2, math.min(MOST_SETS, L2_MULTIPLE * device:info().l2_bytes // bytes + 1) do
    self.sets[set] = self:new_set()
  end
  return self
end

---Launches a plan on a poisoned output and workspace, and compares every tensor, with its guards
---and gaps, to what the reference left.
---@package
---@param plan lunatile.Plan
---@return string? wrong The first difference.
function Scratch:check_draw(plan)
  self:reset(self.tried)
  local type = self.tried[self.keys[1]].whole:type()
  local workspace <close> = plan:workspace_bytes() > 0 and self.device:tensor(type,
    algebra.layout(packing.count(type, plan:workspace_bytes()) + 1), { zero = false }) or nil
  plan(tables.merged(self.sets[1], { workspace = workspace and poison(workspace) }))

  for _, key in ipairs(self.keys) do
    local got, expected = self.tried[key], self.expected[key]
    local tolerance = self.tolerances[key]
    local found = compare.tensors(got.whole, expected.whole, tolerance or "bits")
    local index, squares = found.first, found.shares
    if index then
      local first = got.inside:offset()
      local outside = index < first or index >= first + got.inside:layout():size()
      return ("%s at offset %d%s is %s but should be %s"):format(name_of(key), index - got.origin,
        outside and ", outside the tensor," or self.experiment.outputs[key] and ""
        or ", an input,", accuracy.show(accuracy.number(got.whole, index), 9),
        accuracy.show(accuracy.number(expected.whole, index), 9))
    elseif tolerance and tolerance.bounds_whole then
      local share = accuracy.whole_share(squares or 0, got.tensor:layout():size())
      if share > 1 then
        return ("%s as a whole is %.3g times as far off as rounding explains"):format(name_of(key),
          share)
      end
    end
  end
  return nil
end

---@param plan lunatile.Plan
---@return string? wrong The first difference, in the first draw that has one.
function Scratch:check(plan)
  for draw = 1, self.experiment.draws or 1 do
    if draw ~= self.draw then
      self.draw = draw
      self:reset(self.expected)
      self:run_reference()
    end
    local wrong = self:check_draw(plan)
    if wrong then
      return wrong
    end
  end
  return nil
end

return M
