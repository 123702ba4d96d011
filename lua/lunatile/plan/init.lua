---`lt.plan`: hands a request to the planner of its kind.
local chain = require "lunatile.plan.chain"
local descriptions = require "lunatile.kernel.description"
local dynamic = require "lunatile.plan.dynamic"
local link = require "lunatile.kernel.link"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local single = require "lunatile.plan.single"

require "lunatile.plan.report" -- plan:info, plan:source and plan:explain

local M = {}

---@class lunatile.Request: lunatile.ContractionOptions
---@field [1] string|table An einsum string, a problem, or an operation or its name.
---@field [integer] lunatile.Tensor|lunatile.Spec The inputs.
---@field out (lunatile.Tensor|lunatile.Spec)?
---@field c (lunatile.Tensor|lunatile.Spec)?
---@field device (lunatile.Device|string)?
---@field dynamic table?

---@param request lunatile.Request
---@return lunatile.Description
function M.describe(request)
  if type(request) == "table" and request.dynamic ~= nil then
    return descriptions.of(dynamic.plan(request))
  elseif requests.is_chain(request) then
    return chain.describe(request)
  end
  return single.describe(request)
end

---Decides how to run an operation. The plan holds no tensor: call it with any that match.
---@param request lunatile.Request
---@return lunatile.Plan
function M.plan(request)
  return link.offer(M.describe(request))
end

---What `lt.plan` would choose among for the same request, fastest first. Compiles nothing.
---@param request lunatile.Request
---@return lunatile.Candidate[]
function M.candidates(request)
  return (selection.candidates(requests.read(request), request.family, request.config))
end

return M
