---All that a script can say in a kernel, by name: functions of `lt`, methods and operators.
local args = require "lunatile.support.args"
local control = require "lunatile.kernel.trace.control"
local core = require "lunatile.core"
local elementwise = require "lunatile.kernel.trace.elementwise"
local escapes = require "lunatile.kernel.trace.escapes"
local extent = require "lunatile.algebra.extent"
local handles = require "lunatile.kernel.trace.handles"
local indices = require "lunatile.kernel.trace.indices"
local memory = require "lunatile.kernel.trace.memory"
local products = require "lunatile.kernel.trace.products"
local recast = require "lunatile.kernel.trace.recast"
local recorder = require "lunatile.kernel.trace.recorder"
local reductions = require "lunatile.kernel.trace.reductions"
local reshapes = require "lunatile.kernel.trace.reshapes"
local tiles = require "lunatile.kernel.trace.tile"
local traps = require "lunatile.kernel.trace.traps"
local views = require "lunatile.kernel.trace.views"

local apply = elementwise.apply

local M = {}

---@class lunatile.Word
---@field name string
---@field run function It takes tiles in place of handles.
---@field most integer How many arguments it takes.
---@field is_method boolean?

---@type table<string, lunatile.Word> A method's key starts with a colon.
M.words = {}

---@param word lunatile.Word
---@param ... any
function M.check_call(word, ...)
  local selves = word.is_method and 1 or 0
  for i = word.most, select("#", ...) - 1 do
    if select(i + 1, ...) ~= nil then
      args.fail("%s takes at most %s, but got %d", word.name,
        args.counted(word.most - selves, "argument"), select("#", ...) - selves)
    end
  end
  if word.is_method and args.class((...)) ~= "Tile" then
    args.fail("%s: self must be a lunatile.Tile, got %s; call a method with a colon, as in "
      .. "x:%s(...)", word.name, core.describe((...)), word.name)
  end
end

---What a word does while no kernel is being traced.
---@param key string
---@param ... any
function M.refuse(key, ...)
  M.check_call(M.words[key], ...)
  args.fail("%s works only inside a function that lt.kernel is tracing", M.words[key].name)
end

---@param run function
---@return integer
local function most_arguments(run)
  local definition = assert(core.definition(run))
  return definition.is_vararg and math.maxinteger or #definition
end

---@param name string
---@param run function
---@param most integer
local function add_method(name, run, most)
  M.words[":" .. name] = { name = name, run = run, most = most, is_method = true }
  handles.methods[name] = core.traced(":" .. name, function(...) M.refuse(":" .. name, ...) end)
end

---@param names string
---@param define fun(name: string): function, integer?
---@param are_methods boolean?
local function add(names, define, are_methods)
  for name in names:gmatch "%S+" do
    local run, most = define(name)
    M.words[name] = { name = name, run = run, most = most or most_arguments(run) }
    if are_methods then
      add_method(name, run, M.words[name].most)
    end
  end
end

---@param module table<string, function>
---@return fun(name: string): function
local function from(module) return function(name) return module[name] end end

add([[abs exp exp2 log log2 sqrt rsqrt sin cos tanh erf sigmoid relu gelu silu floor round conj real
  imag clamp where less less_equal greater greater_equal equal not_equal]], function(name)
  return function(...) return apply(name, ...) end, core.operations[name].arity
end, true)

add("sum mean max min argmax argmin cumsum allclose", from(reductions), true)
add("concat", from(elementwise))
add("einsum", from(products))
add("matmul", from(products), true)
add("copy scatter atomic_add atomic_max atomic_min", from(memory), true)
add("registers shared", function(name) return memory[name], 4 end)
add("block_coordinates steps when", from(control))
add("print cuda", from(escapes))
-- A script that Lunatile writes says whose line each of its operations is.
add("place", function()
  return function(place) recorder.trace.place = place end
end)
add("normal", function(name) return function(...) return apply(name, ...) end end)
add("call", function() return function(action) return action() end end)

-- Sizes stay sizes, so that they can go on to make shapes and grids.

add("minimum maximum", function(name)
  return function(a, b)
    if type(a) == "number" and type(b) == "number" then
      return (name == "minimum" and math.min or math.max)(a, b)
    end
    local function is_size(x) return extent.is(x) or math.type(x) == "integer" end
    return is_size(a) and is_size(b) and extent[name](a, b) or apply(name, a, b)
  end
end, true)

add("ceil_div round_up", function(name)
  return function(a, b)
    if not tiles.is(a) and not tiles.is(b) then
      return core.algebra[name](a, b)
    end
    a, b = indices.read(a, name .. ": each argument"), indices.read(b, name .. ": each argument")
    local raised = a.index and apply("add", a, apply("subtract", b, 1))
    local count = raised and raised.index and apply("floor_divide", raised, b) -- It cannot wrap.
      or apply("add", apply("floor_divide", a, b), apply("minimum", apply("remainder", a, b), 1))
    return name == "ceil_div" and count or apply("multiply", count, b)
  end
end, true)

---@type table<string, function> Each takes a tile first.
local VIEWS = {
  slice = views.slice, local_tile = views.local_tile, coordinates = views.coordinates,
  reshape = reshapes.reshape, permute = reshapes.permute, broadcast = reshapes.broadcast,
  composition = reshapes.composition, logical_divide = reshapes.logical_divide,
  zipped_divide = reshapes.zipped_divide, tiled_divide = reshapes.tiled_divide,
  flat_divide = reshapes.flat_divide, recast = recast.recast, to = elementwise.to,
  gather = function(x, mode, picks, options)
    return views.take(x, mode, picks, options, "gather")
  end,
  gather_along = function(x, mode, picks, options)
    return views.take_along(x, mode, picks, options, "gather_along")
  end,
  shape = function(x) return { table.unpack(x.shape) } end,
  type = function(x) return x.type end,
  layout = function(x)
    return not x.at and x.array and x.array.layout
      or args.fail "layout: only a whole argument, or an array that was declared with one, has one"
  end,
}

for name, view in pairs(VIEWS) do
  add_method(name, view, most_arguments(view))
  local of_layouts = core.algebra[name] -- Then `lt` has the name too, for tiles and for layouts.
  if of_layouts then
    M.words[name] = { name = name, most = math.maxinteger, run = function(x, ...)
      if not tiles.is(x) and not args.is_operand(x) then
        return of_layouts(x, ...)
      end
      M.check_call(M.words[":" .. name], tiles.read(x, name), ...)
      return view(x, ...)
    end }
  end
end

M.OPERATORS = {
  __add = "add", __sub = "subtract", __mul = "multiply", __div = "divide", __idiv = "floor_divide",
  __mod = "remainder", __pow = "pow", __band = "bit_and", __bor = "bit_or", __bxor = "bit_xor",
  __shl = "shift_left", __shr = "shift_right", __unm = "negative", __bnot = "bit_not",
}

for event, operation in pairs(M.OPERATORS) do
  local is_unary = core.operations[operation].arity == 1
  M.words[event] = { name = "arithmetic on a tile", most = 2,
    run = is_unary and function(a) return apply(operation, a) end
      or function(a, b) return apply(operation, a, b) end }
  handles.metatable[event] = core.traced(event, function() M.refuse(event) end)
end

-- An extent is a number that the launch gives, so it joins in whatever sizes alone cannot do.
extent.defer_operators(function(event, own)
  return not traps.REFUSED[event] and core.traced(event, own) or function(a, b)
    return (args.class(b) == "Tile" and getmetatable(b)[event] or own)(a, b)
  end
end)

---What `lt` has for scripts, for the kernels that Lunatile itself writes.
---@type table<string, function>
M.language = {}
for key in pairs(M.words) do
  M.language[key] = key:find "^%a" and core.traced(key, function(...) M.refuse(key, ...) end) or nil
end

return M
