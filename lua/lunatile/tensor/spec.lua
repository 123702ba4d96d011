---Specs: what a plan needs to know about a tensor, without its memory.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local packing = require "lunatile.support.packing"

local M = {}

---@class lunatile.Spec
local Spec = {}
core.classes.Spec = Spec

---@class lunatile.SpecContents
---@field type string
---@field layout lunatile.Layout|lunatile.Composed
---@field align integer
---@field signature string? Made on first use.

---Kept apart from the specs themselves, so that a script cannot change one.
---@type table<lunatile.Spec, lunatile.SpecContents>
local contents = setmetatable({}, { __mode = "k" })

---@return string
function Spec:type() return contents[self].type end

---@return lunatile.Layout|lunatile.Composed
function Spec:layout() return contents[self].layout end

---The alignment of the address of offset 0, in bytes.
---@return integer
function Spec:align() return contents[self].align end

---Itself, so that code can ask a tensor or a spec alike.
---@return lunatile.Spec
function Spec:spec() return self end

---Text that is equal exactly when type, layout and alignment are.
---@return string
function Spec:signature()
  local spec = contents[self]
  spec.signature = spec.signature or ("%s %s align %d"):format(spec.type, spec.layout, spec.align)
  return spec.signature
end

local metatable = {
  __name = "lunatile.Spec",
  __index = Spec,
  __newindex = function() args.fail "a spec cannot be changed" end,
  __tostring = function(spec) return "spec " .. spec:signature() end,
  __eq = function(a, b) return contents[a] and contents[b] and a:signature() == b:signature() end,
}

---@param type string
---@param layout lunatile.Layout|lunatile.Composed
---@param align integer
---@return lunatile.Spec
local function make(type, layout, align)
  local spec = setmetatable({}, metatable)
  contents[spec] = { type = type, layout = layout, align = align }
  return spec
end

local read_options = args.options("spec", { "align" })

---Describes a tensor that does not exist yet.
---@param type string
---@param layout lunatile.Layout|lunatile.Composed
---@param options {align: integer?}? The alignment is in bytes, and 16 by default.
---@return lunatile.Spec
function M.new(type, layout, options)
  core.check_tensor(type, dynamic_layout.is(layout) and dynamic_layout.highest(layout) or layout)
  return make(type, layout, packing.alignment(read_options(options).align, type, "spec: align"))
end

---A spec with the type and alignment of a tensor or spec.
---@param operand lunatile.Tensor|lunatile.Spec
---@param layout lunatile.SizedLayout
---@return lunatile.Spec
function M.like(operand, layout)
  return M.new(operand:type(), layout, { align = operand:align() })
end

---@class lunatile.Tensor
local Tensor = core.classes.Tensor

---The tensor's type, layout and alignment, without its memory.
---@return lunatile.Spec
function Tensor:spec()
  return make(self:type(), self:layout(), self:align())
end

---@type table<lunatile.Tensor, string>
local signatures = setmetatable({}, { __mode = "k" })

---That of the tensor's spec.
---@return string
function Tensor:signature()
  local align = self:align() -- Raises if the tensor was freed.
  signatures[self] = signatures[self] or make(self:type(), self:layout(), align):signature()
  return signatures[self]
end

return M
