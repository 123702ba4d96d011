---The Lua side of kernels/lunatile/fused.cuh: gives a kernel its contraction's epilogue.
local epilogue = require "lunatile.plan.epilogue"
local fallback = require "lunatile.families.common.fallback"
local over_extents = require "lunatile.algebra.dynamic_layout"
local packing = require "lunatile.support.packing"
local tables = require "lunatile.support.tables"
local vectors = require "lunatile.algebra.vectors"

local M = {}

---Whether a problem's result is anything but alpha * sum + beta * c.
M.active = epilogue.is_fused

local PLAIN_SLOTS = 6
local LONGEST_RUN = 4 -- No kernel finishes more neighbours at once.

---The params a, b, out, c, alpha and beta.
---@param problem lunatile.Problem
---@return table[]
function M.plain_params(problem)
  return { table.unpack(fallback.slots(problem), 1, PLAIN_SLOTS) }
end

local REQUEST = [[
#define FUSED_PARAMETERS %s
#define FUSED_ARGUMENTS {%s}
#define FUSED_SIDES(EACH) %s
#define FUSED_NUMBERS %s
struct FusedInputs {
%s};
using Finished = %s;
]]

---The arguments of SideTensor that follow its types.
---@param layout lunatile.SizedLayout
---@param slot lunatile.Slot
---@param align integer
---@return string arguments
---@return integer? align What its loads need.
local function traits_of(layout, slot, align)
  local varies, dense, widths = 0, -1, { 1, 1 }
  for i, mode in ipairs(over_extents.modes(over_extents.highest(layout))) do
    local lowest, highest = mode:range()
    varies = varies | (lowest ~= highest and 1 << i - 1 or 0)
  end
  local is_fetched, bytes = varies & 3 == 3 or slot.same_as ~= nil, packing.bytes(slot.type, 1)
  local most = math.min(math.max(math.min(align, vectors.WIDEST_BYTES) // bytes, 1), LONGEST_RUN)
  for mode = 0, 1 do
    local _, strides = layout:inner():mode(mode):coalesce():leaves()
    dense = layout == layout:inner() and strides[1] == 1 and not strides[2] and mode or dense
    widths[mode + 1] = vectors.along(layout, mode, most)
  end
  local widest = math.max(widths[1], widths[2])
  return ("%d, %s, %d, %d, %d"):format(varies, is_fetched, dense, widths[1], widths[2]),
    widest > 1 and widest * bytes or nil
end

---Completes a description for `dev:kernel`. Call it once the kernel's own params are there.
---@param description table
---@param problem lunatile.Problem
function M.add(description, problem)
  for _, key in ipairs { "types", "constants", "headers", "options", "atoms" } do
    description[key] = description[key] or {}
  end
  description.types.Scalar = problem.scalar_type
  table.insert(description.options, "--device-int128")
  local traced = M.active(problem) and problem.trace_epilogue(false)
  local slots = traced and fallback.slots(problem) or {}
  local parameters, arguments, sides, numbers, members = {}, {}, {}, {}, {}
  local out = traced and tables.by_name(description.params).out
  local is_out_grouped = out and out.layout == problem.grouped.out -- Its twins must be alike.
  for i = PLAIN_SLOTS + 1, #slots do
    local slot = slots[i]
    local name, type = slot.name, packing.cuda_type(slot.type)
    local function add(list, text)
      list[#list + 1] = text:gsub("%$%a", { ["$n"] = name, ["$t"] = type })
    end
    table.insert(description.params, slot)
    if slot.access then
      local layout = problem.grouped[name]
      local traits, align = traits_of(layout, slot, problem.operands[name]:align())
      slot.align = align
      slot.layout = slot.same_as and is_out_grouped and layout or slot.layout
      table.insert(description.params,
        { name = name .. "_layout", type = "layout", layout = layout })
      add(parameters, ", const $t *$n, const __grid_constant__ $n_layout_t $n_layout")
      add(arguments, "{$n, $n_layout}")
      add(sides, "EACH($n) ")
      add(members, ("  SideTensor<$t, $n_layout_t, %s> $n;\n"):format(traits))
    else
      add(parameters, ", const $t $n")
      add(arguments, "$n")
      add(numbers, ", $n")
      add(members, "  $t $n;\n")
    end
  end
  description.constants.HAS_BIAS = problem.operands.bias ~= nil
  description.constants.HAS_EPILOGUE = traced ~= false
  description.headers["fused_request.cuh"] = REQUEST:format(table.concat(parameters),
    table.concat(arguments, ", "), table.concat(sides), table.concat(numbers),
    table.concat(members), packing.cuda_type(traced and traced.type or problem.scalar_type))
  -- As an atom, it comes before the kernel's constants, which are macros.
  description.atoms.fused_finish = traced and {
    lower = function()
      return (sides[1] and '#include "lunatile/side_tensor.cuh"\n' or "") .. traced.cuda
    end,
  } or nil
end

return M
