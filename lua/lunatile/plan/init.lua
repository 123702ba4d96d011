---`lt.plan`: hands a request to the planner of its kind.
local chain = require "lunatile.plan.chain"
local dynamic = require "lunatile.plan.dynamic"
local link = require "lunatile.kernel.link"
local padding = require "lunatile.plan.dynamic.padding"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local shorthand = require "lunatile.plan.dynamic.shorthand"

local M = {}

---@class lunatile.Request: lunatile.ContractionOptions
---@field [1] any An einsum string, a problem, or an operation or its name.
---@field [integer] lunatile.Tensor|lunatile.Spec The inputs.
---@field out (lunatile.Tensor|lunatile.Spec)?
---@field c (lunatile.Tensor|lunatile.Spec)?
---@field device (lunatile.Device|string)?
---@field dynamic table?

---@param request lunatile.Request
---@return lunatile.Description
function M.describe(request)
  return (requests.is_chain(request) and chain or dynamic).describe(shorthand(request))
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
  return (selection.candidates(padding.read(shorthand(request)), request.family, request.config))
end

return M
