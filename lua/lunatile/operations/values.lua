---The vocabulary on real tensors. A view is layout algebra. Anything else is a function of one
---operation, so it is planned, cached and run as lt.fn's are.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local functions = require "lunatile.plan.fn"
local graph = require "lunatile.plan.fn.graph"
local shape_of = require("lunatile.kernel.trace.memory").shape_of
local views = require "lunatile.plan.fn.views"
local traps = require "lunatile.kernel.trace.traps"
local vocabulary = require "lunatile.kernel.trace.vocabulary"

---By the names of the words, with a metamethod's for an operator.
---@type table<string, function>
local M = {}

---@param name string
---@return function word What the script calls in a traced function.
local function traced(name) return core.traced(name, function() vocabulary.refuse(name) end) end

---@param name string
---@param constants integer? The position from which its arguments are no operands.
---@param label string? For messages.
---@return any
local function at_once(name, constants, label)
  local word = traced(name)
  return functions.with_constants(function(...) return word(...) end, label or name, constants)
end

---@param name string
---@param run function
---@return function
local function on_tensors(name, run)
  return function(a, b, ...)
    if args.class(a) ~= "Tensor" and args.class(b) ~= "Tensor"
      and args.class((...)) ~= "Tensor" then
      vocabulary.check_call(vocabulary.words[name], a, b, ...)
      args.fail("%s takes a tensor, or a tile in a kernel, but got %s", vocabulary.words[name].name,
        core.describe(a))
    end
    return run(a, b, ...)
  end
end

for operation in pairs(core.operations) do
  M[operation] = vocabulary.words[operation] and on_tensors(operation, at_once(operation))
end

for event, operation in pairs(vocabulary.OPERATORS) do
  local run = at_once(event, nil, operation)
  M[event] = core.operations[operation].arity == 1 and function(a) return run(a) end
    or function(a, b) return run(a, b) end
end

local raise, square = M.__pow, at_once("__pow", 2, "pow")

---A square is a product, as it is in a kernel.
function M.__pow(a, b) return (b == 2 and square or raise)(a, b) end

for name in ("sum mean max min argmax argmin cumsum"):gmatch "%S+" do
  M[name] = on_tensors(name, at_once(name, 2))
end

for event, message in pairs(traps.REFUSED) do
  M[event] = function()
    args.fail("%s", (message:gsub("cannot be traced", "cannot give a tensor")))
  end
end

for name, constants in pairs { coordinates = 2, concat = 2, to = 2, copy = 3, ceil_div = 3,
  round_up = 3 } do
  local run = at_once(name, constants)
  M[name == "to" and "convert" or name] = function(a, b) return run(a, b) end
end

for _, name in ipairs { "gather", "gather_along" } do
  local word = traced(name)
  local run = functions.with_constants(function(x, indices, mode, options)
    return word(x, mode, indices, options)
  end, name, 3)
  M[name] = function(x, mode, indices, options) return run(x, indices, mode, options) end
end

local scatter_word = traced "scatter"
local scatter = functions.with_constants(function(dst, indices, src, mode, options)
  return scatter_word(dst, mode, indices, src, options)
end, "scatter", 4)

function M.scatter(dst, mode, indices, src, options)
  return scatter(dst, indices, src, mode, options)
end

---A layout without gaps that has a tensor's order of strides.
---@param x lunatile.Tensor
---@return lunatile.SizedLayout
function M.compact_like(x)
  local shape = shape_of(x:layout())
  local value = { shape = shape, layout = x:layout() } --[[@as any]]
  return graph.compact(shape, graph.order({ value }, shape))
end

local are_close = at_once("allclose")

---@param a any
---@param b any
---@param options any
---@return boolean
function M.allclose(a, b, options)
  local moved <close> = args.class(a) == "Tensor" and args.class(b) == "Tensor"
    and b:to(a:device()) or nil
  local close <close> = are_close(a, moved or b, options)
  return close:get()
end

function M.shape(x) return shape_of(x:layout()) end

---@param x lunatile.Tensor
---@param layout lunatile.SizedLayout
---@param offset integer
---@return lunatile.Tensor
local function viewed(x, layout, offset)
  return x:view(views.addressed(x:type(), layout, offset))
end

for name, picks_of in pairs(views.picks) do
  local padded = at_once(name, 2)
  M[name] = function(x, ...)
    local layout = views.prepared(x:layout(), name, ...)
    local shape = shape_of(layout)
    local picks = picks_of(shape, ...)
    if picks.outside ~= nil and next(views.overhang(shape, picks)) then
      return padded(x, ...)
    end
    return viewed(x, views.picked(layout, picks))
  end
end

for name, view in pairs(views.others) do
  M[name] = function(x, ...) return viewed(x, view(x:layout(), ...)) end
end

function M.recast(x, type)
  return core.retyped(x, type, views.recast(x:layout(), x:type(), x:align(), type))
end

return M
