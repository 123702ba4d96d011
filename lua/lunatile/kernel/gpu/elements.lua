---Lowers what works an element at a time: constants, indices and operations.
local coalescing = require "lunatile.kernel.gpu.coalescing"
local code = require "lunatile.kernel.gpu.code"
local core = require "lunatile.core"
local index = require "lunatile.kernel.ir.index"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"
local vectors = require "lunatile.kernel.gpu.vectors"

local M = {}

---With fewer registers than this, a mask costs no more than the branch that would skip it.
local FEWEST_SKIPPED = 16

local FEWEST_DIVIDED = 8

local HALVES = tables.set "bf16 f16"
local IN_A_WORD = { bf16 = 2, f16 = 2, e4m3 = 4 }

local function always() return true end

---@param element function
---@return lunatile.Handler
local function free(element) return { anywhere = always, is_cheap = always, element = element } end

M.constant = free(function(_, it)
  return function() return core.literal_cuda(it.type, it.value) end
end)

M.number = free(function(_, it)
  return function() return "n_" .. it.param.name end
end)

M.index = free(function(g, it, form)
  local x = g:bind({ it.index }, form)[1]
  return function(r)
    local at = placements.at_register(x, r)
    local text = code.index(g, at)
    return code.is_wide(at) == (it.type == "i64") and text or ("lnt::%s(%s)"):format(it.type, text)
  end
end)

M.holds = free(function(g, it, form)
  local bounds = g:bind(it.bounds, form)
  return function(r)
    local at = tables.map(bounds, function(bound) return placements.at_register(bound, r) end)
    return code.guard(g, at) or "true"
  end
end)

M.map = {}

function M.map.home(g, it)
  local best, pinned = nil, false
  for _, operand in ipairs(it) do
    local home = #operand.shape == #it.shape and g.homes[operand]
    if home then
      best = (not best or home.strength > best.strength) and home or best
      pinned = pinned or home.pinned
    end
  end
  return best and { layout = best.layout, strength = best.strength, pinned = pinned }
    or { layout = coalescing.default(g.team, it.shape), strength = 0 }
end

---Converting the result once is no worse than converting an operand.
function M.map.anywhere(g, it, form)
  local home = g.homes[it]
  return not (home and home.pinned) or placements.renaming(home.layout, form.at)
end

---Widening is cheap, and narrow registers take less room.
function M.map.is_cheap(_, it)
  return it.operation == "convert" and it.type == "f32" and it[1].op == "load"
    and it[1].array.space ~= "registers" and HALVES[it[1].type]
end

function M.map.element(g, it, form)
  if M.map.is_cheap(g, it) then
    local narrow = g:need(it[1], form)
    return function(r)
      local name, place = narrow(r):match "^([%w_]+)%[(.*)%]$"
      -- Each entry of the listing that uses it is given a number of its own.
      if it.last_entry ~= #g.entries then
        it.last_entry, it.use = #g.entries, (it.use or -1) + 1
      end
      return g.lengths[name] % 2 == 0 and ("lnt::widen<%d>(%s, %s)"):format(it.use, name, place)
        or ("lnt::convert<lnt::f32>(%s)"):format(narrow(r))
    end
  end
  local template = it.expression or core.operation_cuda(it.operation, it[#it].type, it.type)
  local operands = {}
  for i, operand in ipairs(it) do
    operands[i] = g:need(operand, form, it.expression ~= nil)
  end
  return function(r)
    local text = code.fill(template, tables.map(operands, function(operand) return operand(r) end))
    return it.expression and ("static_cast<%s>(%s)"):format(code.type(it.type), text) or text
  end
end

---Bounds that hold only if these do at every element of the tile, or nil if none can be found.
---@param holds lunatile.Instruction
---@return lunatile.Index[]?
local function everywhere(holds)
  local function is_coordinate(atom) return atom.kind == "coordinate" end
  local corners = {}
  for i, bound in ipairs(holds.bounds) do
    for mode, size in ipairs(holds.shape) do
      local scale, rest = vectors.linear_in(bound,
        function(atom) return is_coordinate(atom) and atom.mode == mode - 1 end)
      if not scale then
        return nil
      end
      bound = rest + math.min(scale, 0) * (size - 1)
    end
    if index.high(bound) < 0 then
      return nil
    end
    corners[i] = bound
  end
  return corners
end

---Whether an f32 division has few divisors for many elements. A power of two needs no help.
---@param it lunatile.Instruction
---@return boolean
local function has_few_divisors(it)
  local divisor = it.operation == "divide" and it.type == "f32" and it[2]
  divisor = divisor and divisor.op == "view" and divisor[1] or divisor
  return divisor and FEWEST_DIVIDED * programs.size(divisor.shape) <= programs.size(it.shape)
    and not (divisor.op == "constant" and math.log(math.abs(divisor.value), 2) % 1 == 0)
end

---A mask is skipped for a tile that it does not touch, floats are narrowed a word at a time, and
---divisions share their reciprocals.
function M.map.compute(g, it, form)
  local corners = it.operation == "where" and it[1].op == "holds" and form.count >= FEWEST_SKIPPED
    and everywhere(it[1])
  local each = IN_A_WORD[it.type]
  if corners then
    corners = g:bind(corners, form)
    local holds, kept, other = g:need(it[1], form), g:need(it[2], form), g:need(it[3], form)
    return function()
      g:write(code.unrolled("r", form.count, ("%s = %s;"):format(form.text(), kept())))
      g:write(code.guarded(("!(%s)"):format(code.guard(g, corners) or "true"),
        code.unrolled("r", form.count, ("%s = %s ? %s : %s;"):format(form.text(),
          code.operand(holds()), form.text(), code.operand(other())))))
    end
  elseif it.operation == "convert" and it[1].type == "f32" and each and form.count % each == 0 then
    local wide, i = g:need(it[1], form), index.variable("i", form.count // each)
    return function()
      local operands = { form.text(each * i) }
      for j = 1, each do
        operands[j + 1] = wide(each * i + j - 1)
      end
      g:write(code.unrolled("i", form.count // each,
        ("lnt::narrow(&%s);"):format(table.concat(operands, ", "))))
    end
  elseif form.count >= FEWEST_DIVIDED and has_few_divisors(it) then
    local dividend, divisor = g:need(it[1], form), g:need(it[2], form, true)
    return function()
      local name = form.name .. "_divisors"
      g:registers(name, it.type, form.count)
      g:write(code.unrolled("r", form.count,
        ("%s = %s, %s[r] = %s;"):format(form.text(), dividend(), name, divisor())))
      g:write(("lnt::divide_all(%s, %s);"):format(form.name, name))
    end
  end
end

M.cuda = tables.merged(M.map, {
  is_cheap = false,
  element = function(g, it, form)
    if it.definitions and not g.definitions[it.definitions] then
      g.definitions[#g.definitions + 1], g.definitions[it.definitions] = it.definitions, true
    end
    return M.map.element(g, it, form)
  end,
})

return M
