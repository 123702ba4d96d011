---CuTe DSL prints a swizzle of byte addresses just as it prints one of elements. Where a layout
---meets an element type and does not fit, this says whether the other reading would.
local args = require "lunatile.support.args"
local lt = require("lunatile.core").algebra

local M = {}

---A sentence for a layout that does not fit as it is, if its reading in bytes does.
---@param layout any
---@param type any An element type, or its size in bytes.
---@param fits fun(layout: lunatile.Composed): any It may also refuse by raising.
---@return string?
function M.advice(layout, type, fits)
  local read = args.if_possible(lt.swizzle_in_bytes, layout, type)
  local given = read and lt.layout(layout) --[[@as lunatile.Composed]]
  return read ~= given and args.if_possible(fits, read)
    and ("read as a swizzle of bytes, as CuTe DSL means it, %s fits: lt.swizzle_in_bytes(layout, "
      .. "%q) makes it %s"):format(given:parts(), type, (read:parts())) or nil
end

---A complaint, followed by that advice if there is any.
---@param complaint string
---@param advice string?
---@return string
function M.advised(complaint, advice)
  return advice and complaint .. "; " .. advice or complaint
end

---The result of `action` for a layout. If it refuses, the advice is added to its reason.
---@generic T
---@param layout any
---@param type any
---@param action fun(layout: any): T
---@return T
function M.attempt(layout, type, action)
  local ok, result = args.try(action, layout)
  return ok and result or error(M.advised(result, M.advice(layout, type, action)), 0)
end

return M
