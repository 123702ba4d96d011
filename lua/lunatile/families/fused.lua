---The Lua side of kernels/lunatile/fused.cuh: a contraction's scales, bias and activation.
local contraction = require "lunatile.plan.contraction"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

---The optional tensors that have out's coordinates, in the order of a kernel's parameters.
M.SIDE_TENSORS = contraction.SIDE_TENSORS

---Whether a problem's result is anything but alpha * sum + beta * c.
M.active = contraction.is_fused

local REQUEST = [[
#define FUSED_PARAMETERS %s
#define FUSED_ARGUMENTS {%s}
struct FusedTensors {
%s};
__device__ __forceinline__ Scalar activate(Scalar x) {
  return
#line 1 "activation"
%s
  ;
}
]]

---@param layout lunatile.Layout|lunatile.Composed
---@return integer bits Bit i is set if the offset depends on mode i.
local function varying_modes(layout)
  local bits = 0
  for i, mode in ipairs(over_extents.modes(over_extents.highest(layout))) do
    local lowest, highest = mode:range()
    bits = bits | (lowest ~= highest and 1 << i - 1 or 0)
  end
  return bits
end

---Completes a description for `dev:kernel`. Call it once the kernel's own params are there.
---@param description table
---@param problem lunatile.Problem
function M.add(description, problem)
  for _, key in ipairs { "types", "constants", "headers", "options" } do
    description[key] = description[key] or {}
  end
  description.types.Scalar = problem.scalar_type
  table.insert(description.options, "--device-int128")
  local parameters, arguments, members = {}, {}, {}
  for _, name in ipairs(M.SIDE_TENSORS) do
    local spec, layout = problem.operands[name], problem.grouped[name]
    description.constants["HAS_" .. name:upper()] = spec ~= nil
    if spec then
      local element = "lnt::" .. spec:type()
      table.insert(description.params,
        { name = name, type = spec:type(), layout = spec:layout(), access = "read" })
      table.insert(description.params,
        { name = name .. "_layout", type = "layout", layout = layout })
      parameters[#parameters + 1] =
        (", const %s *%s, const __grid_constant__ %s_layout_t %s_layout")
        :format(element, name, name, name)
      arguments[#arguments + 1] = ("{%s, %s_layout}"):format(name, name)
      members[#members + 1] = ("  SideTensor<%s, %s_layout_t, %d> %s;\n")
        :format(element, name, varying_modes(layout), name)
    end
  end
  local activation = problem.activation
  description.constants.HAS_ACTIVATION = activation ~= nil
  description.headers["fused_request.cuh"] = REQUEST:format(table.concat(parameters),
    table.concat(arguments, ", "), table.concat(members),
    activation and (activation.cuda or (activation.name .. "(x)")) or "x")
end

return M
