-- Seeded random kernels over overhanging 4 x 4 tiles, against a model that keeps, for each element,
-- its value, and whether it exists, is active, is no hole, is not stale and is more than fills. The
-- devices share the passes, so comparing them with each other would not test these.
local lt = require "lunatile"
local programs = require "spec.language.programs"

local matrix = programs.matrix
local cpu = lt.device "cpu"
local ROUNDS = 100 * (tonumber(os.getenv "LUNATILE_ROUNDS") or 1)
local TILE, BLOCKS, COMBINED = { 4, 4 }, 2, { "elsewhere" }

local function concat(a, b) return table.move(b, 1, #b, #a + 1, { table.unpack(a) }) end

---An element's terms are those of the loads, reductions and products that it is computed from.
---@param from table? The arrays among those, and "elsewhere" if there is anything else.
local function tile(f, from, is_data)
  local rows = matrix(4, 4, function(i, j)
    local value, exists, active, solid, fresh, fed, terms = f(i + 1, j + 1)
    local x = { value = value, exists = exists, active = exists and active,
      solid = exists and (active or solid), fresh = fresh ~= false, is_data = is_data ~= false,
      brings = exists and active and fed ~= false,
      combines = from == COMBINED, accumulates = from and from.accumulates }
    x.terms = terms or { x }
    return x
  end)
  rows.from, rows.is_data = from or { "elsewhere" }, is_data ~= false
  return rows
end

local function parts(x) return x.value, x.exists, x.active, x.solid, x.fresh, x.brings, x.terms end

---Whether an update or an atomic takes the element.
local function is_made(a, x, is_atomic)
  local active, accumulated, combines = false, false, false
  for _, term in ipairs(x.terms) do
    if not (term.solid or term.combines) then
      return false
    elseif is_atomic or term.is_data or not a.is_data then
      combines = combines or term.combines
      active = active or is_atomic and term.solid or term.active and not term.accumulates
      accumulated = accumulated or term.active
    end
  end
  return x.exists and (active or accumulated and not combines)
end

local function each(array, a, visit)
  for place = 0, 15 do
    visit(array[place // 4 + 1][place % 4 + 1], a[place // 4 + 1][place % 4 + 1], place // 4)
  end
end

local COMBINE = {
  add = function(a, b) return a + b end, multiply = function(a, b) return a * b end,
  maximum = function(a, b) return (a ~= a or a > b) and a or b end,
}

---Combines the terms that are active.
local function reduced(name, term)
  local total, count, exists = name == "max" and -math.huge or 0.0, 0, false
  for k = 1, 4 do
    local value, is_there, active = term(k)
    exists = exists or is_there
    if active then
      total, count = COMBINE[name == "max" and "maximum" or "add"](total, value), count + 1
    end
  end
  return name == "mean" and total / count or total, exists, count > 0
end

local function combined(name, x, y)
  return COMBINE[name](x.value, y.value), x.exists and y.exists, x.active and y.active
end

---The language twice: as a kernel says it, and as the model has it.
local KERNEL, MODEL = {}, {}

function KERNEL.load(x, i, j, shift, outside)
  return x:local_tile(TILE, { i, j }, { offset = { 0, shift }, outside = outside }) + 0
end

function MODEL.load(x, i, j, shift, outside)
  return tile(function(r, c)
    local value = (x[4 * i + r] or {})[4 * j + c + shift] or outside
    return value or 0, value ~= nil, true
  end)
end

function KERNEL.map(name, a, b) return (name == "maximum" and lt.maximum or COMBINE[name])(a, b) end

function MODEL.map(name, a, b)
  return tile(function(r, c)
    local x, y = a[r][c], b[r][c]
    local value, exists, active = combined(name, x, y)
    local solid = x.solid and y.solid
    local fed = a.is_data and x.brings or b.is_data and y.brings
    return value, exists, active or solid and fed, solid, x.fresh and y.fresh,
      fed or not (a.is_data or b.is_data), concat(x.terms, y.terms)
  end, concat(a.from, b.from), a.is_data or b.is_data)
end

function KERNEL.transpose(a) return a:permute { 1, 0 } end

function MODEL.transpose(a)
  return tile(function(r, c) return parts(a[c][r]) end, a.from, a.is_data)
end

function KERNEL.shuffle(a) return a:reshape { 2, 8 }:permute { 1, 0 }:reshape(TILE) end

function MODEL.shuffle(a)
  return tile(function(r, c)
    local place = 4 * r + c - 5
    place = place % 2 * 8 + place // 2
    return parts(a[place // 4 + 1][place % 4 + 1])
  end, a.from)
end

function KERNEL.join(a, b)
  return lt.concat({ a:slice(lt.all, lt.span(1, 4)), b:slice(lt.all, lt.span(3, 4)) }, 1)
end

function MODEL.join(a, b)
  return tile(function(r, c)
    local x = c < 4 and a[r][c + 1] or b[r][4]
    return x.value, x.exists, x.active, x.solid, x.fresh, x.brings
  end)
end

function KERNEL.reduce(name, a, mode) return a[name](a, mode, { keep = true }):broadcast(TILE) end

function MODEL.reduce(name, a, mode)
  return tile(function(r, c)
    return reduced(name, function(k) return parts(mode == 0 and a[k][c] or a[r][k]) end)
  end, COMBINED, false)
end

function KERNEL.product(a, b) return lt.einsum("mk,nk->mn", a, b) end

function MODEL.product(a, b)
  return tile(function(r, c)
    return reduced("sum", function(k) return combined("multiply", a[r][k], b[c][k]) end)
  end, COMBINED)
end

function KERNEL.array(space, fill) return lt[space]("f32", TILE, { fill = fill }) end

function MODEL.array(space, fill)
  local array = tile(function() return fill, true, true end)
  array.in_registers = space == "registers"
  return array
end

function KERNEL.read(array) return array + 0 end

function MODEL.read(array)
  return tile(function(r, c)
    local x = array[r][c]
    return x.value, true, x.active, not array.is_staged, x.active or x.fresh or not array.is_staged,
      x.fed or array.is_staged or not array.has_data
  end, { array, accumulates = not array.is_staged })
end

function KERNEL.write(array, a, rows)
  lt.copy(array:slice(lt.span(0, rows)), a:slice(lt.span(0, rows)))
end

function MODEL.write(array, a, rows)
  array.has_plain_data = array.has_plain_data or a.is_data
  array.plain = { a, table.unpack(array.plain or {}) }
  each(array, a, function(to, from, row)
    if row < rows then
      to.fresh = from.exists and from.fresh or not from.exists and to.fresh and not to.fed
      to.value, to.active = from.exists and from.value or to.value, from.active
      to.fed = (from.brings or from.active and array.is_staged)
        and (a.is_data or not array.has_data)
    end
  end)
end

function KERNEL.accumulate(array, a) lt.copy(array, array + a) end

function MODEL.accumulate(array, a, is_product)
  array.has_updates = true
  each(array, a, function(to, from)
    to.value = to.value + (is_made(a, from) and from.value or 0)
    local is_stale = array.is_staged and not (to.active or to.fresh)
    local is_reached = from.active and (is_product and array.in_registers or not is_stale)
    to.active = to.fed or is_reached
    to.fed = to.fed or is_reached and (from.brings or array.is_staged)
  end)
end

function KERNEL.add_product(array, a, b)
  lt.einsum("mk,nk->mn", a, b, { c = array, out = array })
end

function MODEL.add_product(array, a, b) MODEL.accumulate(array, MODEL.product(a, b), true) end

function KERNEL.negate(array) lt.copy(array, -array) end

function MODEL.negate(array) each(array, array, function(to) to.value = -to.value end) end

function KERNEL.clear(array) lt.copy(array, 1) end

function MODEL.clear(array)
  each(array, array, function(to) to.value, to.active, to.fed, to.fresh = 1, true, false, true end)
end

function KERNEL.loop(count, body)
  for k in lt.steps(count) do
    body(k)
  end
end

function MODEL.loop(count, body)
  for k = 0, count - 1 do
    body(k)
  end
end

---In floats, so that the body is traced even if it can never run.
function KERNEL.when(x, body) lt.when(lt.equal(x * 0.5, 0.5), body) end

function MODEL.when(x, body) return x == 1 and body() end

function KERNEL.emit(out, i, a) lt.atomic_add(out:local_tile(TILE, { i, 0 }), a) end

function MODEL.emit(out, i, a)
  for r = 1, math.min(4, #out - 4 * i) do
    for c, old in ipairs(out[4 * i + r]) do
      out[4 * i + r][c] = old + (is_made(a, a[r][c], true) and a[r][c].value or 0)
    end
  end
end

---Runs each body once, as a trace does, to see how each array is written.
local SURVEY = setmetatable({}, { __index = MODEL })

function SURVEY.loop(_, body) body(0) end

SURVEY.when = SURVEY.loop

local function is_staged(array, visited)
  visited[array] = true
  for _, a in ipairs(array.plain or {}) do
    for _, from in ipairs((a.is_data or not (array.has_updates or array.has_plain_data)) and a.from
      or {}) do
      if from == "elsewhere" or not visited[from] and is_staged(from, visited) then
        return true
      end
    end
  end
  return false
end

local function pick(list) return list[math.random(#list)] end

---Each generator gives a function of the language and of {inputs, arrays, places, out}.
local function random_load(places)
  local input, i, j = math.random(3), math.random(places), math.random(places)
  local shift, outside = pick { 0, 0, 0, -1, 2 }, math.random(6) == 1 and 2 or nil
  return function(L, s) return L.load(s.inputs[input], s.places[i], s.places[j], shift, outside) end
end

---@param avoided integer? An array that it does not read.
---@return function value
---@return boolean? is_broadcast Whether it has nothing but broadcasts in it.
local function random_value(depth, places, avoided)
  local kind = depth == 0 and pick { "load", "load", "read" }
    or pick { "load", "read", "map", "map", "reduce", "reduce", "transpose", "shuffle", "join",
      "product" }
  if kind == "load" then
    return random_load(places)
  elseif kind == "read" then
    local array = avoided and 3 - avoided or math.random(2)
    return function(L, s) return L.read(s.arrays[array]) end
  end
  local a, a_is_broadcast = random_value(depth - 1, places, avoided)
  local b, b_is_broadcast = random_value(depth - 1, places, avoided)
  if kind == "shuffle" or kind == "join" then -- The docs leave open whether these make data.
    a, b = a_is_broadcast and random_load(places) or a, b_is_broadcast and random_load(places) or b
  end
  local name, mode = pick(kind == "map" and { "add", "multiply", "maximum" }
    or { "sum", "max", "mean" }), math.random(0, 1)
  return function(L, s)
    if kind == "map" or kind == "reduce" then
      return L[kind](name, a(L, s), kind == "map" and b(L, s) or mode)
    end
    return L[kind](a(L, s), b(L, s))
  end, kind == "reduce"
    or a_is_broadcast and (kind == "transpose" or kind == "map" and b_is_broadcast)
end

local function random_body(length, places)
  local statements = programs.list(length, function()
    local kind = pick { "write", "accumulate", "accumulate", "add_product", "negate", "clear",
      "emit",
      places < 4 and "loop" or "emit", places < 4 and "loop" or "write", "when" }
    local array, number, place = math.random(2), math.random(1, 2), math.random(2, places)
    if kind == "loop" or kind == "when" then
      local body = random_body(math.random(2), places + (kind == "loop" and 1 or 0))
      local is_dynamic = math.random(4) == 1
      return function(L, s)
        L[kind](kind == "loop" and not is_dynamic and number or s.places[place], function(k)
          s.places[places + 1] = k
          body(L, s)
        end)
      end
    end
    local a, is_broadcast = random_value(math.random(0, 2), places, array)
    local b, load, rows = random_value(0, places, array), random_load(places), pick { 4, 4, 4, 3 }
    return function(L, s)
      if kind == "emit" then
        L.emit(s.out, s.places[2], a(L, s))
      elseif kind == "accumulate" then
        L.accumulate(s.arrays[array],
          number == 1 and (is_broadcast and load or a)(L, s) or L.map("add", a(L, s), load(L, s)))
      else
        L[kind](s.arrays[array], a(L, s), kind == "write" and rows or b(L, s))
      end
    end
  end)
  return function(L, s)
    for _, statement in ipairs(statements) do
      statement(L, s)
    end
  end
end

local function check(dev, seed)
  math.randomseed(seed)
  local inputs = programs.list(3, function()
    return matrix(math.random(5, 8), math.random(5, 8), function()
      return seed % 3 == 0 and math.random(12) == 1 and math.huge or math.random(-3, 3)
    end)
  end)
  local body, last = random_body(math.random(4), 2), random_value(2, 2)
  local space = pick { "registers", "shared" }
  local surveyed
  local function block(L, given, out, i)
    local s = { inputs = given, out = out, places = { 0, i },
      arrays = { L.array("registers", 0), L.array(space, 5) } }
    for n, seen in ipairs(L == MODEL and surveyed or {}) do
      s.arrays[n].has_data = seen.has_updates or seen.has_plain_data
      s.arrays[n].is_staged = is_staged(seen, {})
    end
    body(L, s)
    L.emit(out, i,
      L.reduce(seed % 2 == 0 and "sum" or "mean", s.arrays[seed // 2 % 2 + 1], seed // 4 % 2))
    L.emit(out, i, last(L, s))
    return s.arrays
  end
  local shape = { pick { #inputs[1], 8 }, math.random(3, 4) }
  local expected = matrix(shape[1], shape[2], function() return -1 end)
  surveyed = block(SURVEY, inputs, {}, 0)
  for i = 0, BLOCKS - 1 do
    block(MODEL, inputs, expected, i)
  end
  local actual = programs.run(dev, function(a, b, c, out)
    block(KERNEL, { a, b, c }, out, lt.block_coordinates(BLOCKS))
  end, inputs, shape)
  for r, row in ipairs(expected) do
    for c, x in ipairs(row) do
      local y = actual[r][c]
      assert(x == y or x ~= x and y ~= y or math.abs(x - y) <= 1e-3 * (1 + math.abs(x)),
        ("seed %d: element (%d, %d) is %s, not %s"):format(seed, r - 1, c - 1, y, x))
    end
  end
end

it("random kernels treat absent and idle elements as the model does", function()
  for seed = 1, ROUNDS do
    check(cpu, seed)
  end
end)
