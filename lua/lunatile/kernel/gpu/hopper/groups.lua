---Writes a product as one group of wgmma instructions.
---
---The group only starts, and hopper/waits.lua places its wait. Tensor cores keep few bits of a sum
---of 8-bit floats, so such a product is not `is_asynchronous`: it waits for each short part of k,
---and adds that in f32.
local arrangements = require "lunatile.kernel.gpu.hopper.arrangements"
local code = require "lunatile.kernel.gpu.code"
local control = require "lunatile.kernel.gpu.control"
local core = require "lunatile.core"
local descriptors = require "lunatile.kernel.gpu.hopper.descriptors"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.gpu.memory"
local placements = require "lunatile.kernel.gpu.placement"
local tables = require "lunatile.support.tables"
local wgmma = require "lunatile.tiling.wgmma"

local M = {}

local ROWS = arrangements.ROWS

---The instructions along k in one part of a sum of 8-bit floats.
local MOST_PROMOTED_STEPS = 4

---An operand in the words that instructions take.
---@class lunatile.Held
---@field name string
---@field words integer
---@field layout lunatile.Distribution
---@field is_new boolean? Otherwise it must be copied. See hopper/renewals.lua.

---Plans the move of an operand into its words, which must have been declared.
---@param g lunatile.Lowering
---@param value lunatile.Instruction
---@param held lunatile.Held
---@return lunatile.Writer
function M.hold(g, value, held)
  local from, i = g:need(value, held.layout), index.variable("i", held.words)
  return function()
    g:write(code.unrolled("i", held.words, ("%s[%s] = lnt::joined(%s, %s);")
      :format(held.name, code.index(g, i), from(2 * i), from(2 * i + 1))))
    if not held.is_new then
      g:write(("lnt::renew(%s);"):format(held.name))
    end
  end
end

---What the listing is told of a product's reads, at their start or their end.
---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@param is_end boolean?
---@return table[]
function M.hazards(g, it, is_end)
  return tables.map(it, function(operand)
    return operand.is_staged
      and { memory.buffer(g, operand.array), async = true, continued = is_end }
  end)
end

---@param it lunatile.Product
---@return integer columns Of each instruction. See hopper/joins.lua.
local function width(it) return it.way.columns * (it.partner and 2 or 1) end

---@param g lunatile.Lowering
---@param it lunatile.Product
---@return string struct Its instruction, which is defined once for all products that share it.
local function define(g, it)
  local a = it.held and "registers" or assert(descriptors.block(it[1], ROWS))
  local b = assert(descriptors.block(it[2], width(it)))
  local key = ("wgmma %s %s %s %s"):format(it[1].type, it[2].type, a, b)
  if not g.definitions[key] then
    local atom = wgmma.wgmma { type = it[1].type, b_type = it[2].type, a = a, b = b }
    g.definitions[key] = g:name "Mma"
    table.insert(g.definitions, atom:lower(g.definitions[key]))
  end
  return g.definitions[key]
end

---How instructions are given an operand.
---@class lunatile.Given
---@field declare fun(): string
---@field argument fun(turn: lunatile.Index, step: lunatile.Index): string
---For one of the warpgroup's blocks or pieces, and a step along k.

---@param g lunatile.Lowering
---@param it lunatile.Product
---@param side 1|2
---@param struct string
---@return lunatile.Given
local function described(g, it, side, struct)
  local load, way, name = it[side], it.way, side == 1 and "a" or "b"
  local array, group = load.array, index.variable("warpgroup", way.down * way.across)
  local function offset(turn, step)
    local row = side == 1 and (turn * way.down + group % way.down) * ROWS
      or (turn * way.across + group // way.down) * way.columns
    return descriptors.offset(load, row, step * descriptors.depth(load.type))
      * core.types[load.type].bytes
  end
  local first = offset(0, 0)
  local start = g:bind({ first }, control.SCALAR)[1]
  return {
    declare = function()
      return ("const auto %s = lnt::Descriptor::at(%s::%s_fields, lnt::shared_address(%s)%s);\n")
        :format(name, struct, name,
          it.is_deferred and array.earlier_pointer or memory.pointer(g, array),
          start == 0 and "" or " + " .. code.operand(code.index(g, start)))
    end,
    argument = function(turn, step)
      return ("%s.advanced(%s).bits"):format(name, code.index(g, offset(turn, step) - first))
    end,
  }
end

---@param g lunatile.Lowering
---@param held lunatile.Held
---@param steps integer
---@return lunatile.Given
local function in_registers(g, held, steps)
  return {
    declare = function() return "" end,
    argument = function(block, step)
      return ("&%s[%s]"):format(held.name, code.index(g, (block * steps + step) * 4))
    end,
  }
end

---@param g lunatile.Lowering
---@param it lunatile.Product
---@param sums lunatile.Text
---@return fun(): string instructions
local function plan_instructions(g, it, sums)
  local way, struct = it.way, define(g, it)
  local steps, count = it[2].shape[2] // descriptors.depth(it[2].type), way.columns // 2
  local a = it.held and in_registers(g, it.held, steps) or described(g, it, 1, struct)
  local b = described(g, it, 2, struct)
  local m, n = index.variable("m", way.blocks), index.variable("n", way.pieces)
  local first_sum = (n * way.blocks + m) * count

  local function instruction(into, step, adds)
    return ("%s::run(%s, %s,\n    %s, %s);"):format(struct, into, a.argument(m, step),
      b.argument(n, step), adds)
  end
  local function for_each_block(text)
    return code.unrolled("n", way.pieces, code.unrolled("m", way.blocks, text))
  end

  local function start()
    local step = index.variable("i", steps)
    local adds = it.type and code.index(g, step) .. " > 0" or "true"
    local one = instruction(("lnt::part<%d>(%s)"):format(count, sums(first_sum)), step, adds)
    if it.partner then
      local place = code.index(g, first_sum + placements.register(count))
      local left, right = ("%s[%s]"):format(it.registers[2], place),
        ("%s[%s]"):format(it.registers[1], place)
      one = table.concat({ ("%s both[%d];"):format(code.type(it.sums.type), 2 * count),
        code.unrolled("r", count, ("both[r] = %s, both[r + %d] = %s;"):format(left, count, right)),
        instruction("both", step, adds),
        code.unrolled("r", count, ("%s = both[r], %s = both[r + %d];"):format(left, right, count)),
      }, "\n")
    end
    return ("lnt::wgmma_start(%s);\n%s\nlnt::wgmma_commit();"):format(
      table.concat(it.registers, ", ", it.type and 2 or 1),
      code.unrolled("i", steps, for_each_block(one)))
  end

  local function add_in_parts()
    local each = MOST_PROMOTED_STEPS
    while steps % each ~= 0 do
      each = each - 1
    end
    local part, step = index.variable("j", steps // each), index.variable("i", each)
    local sum = sums(first_sum + placements.register(count))
    local old = it.type and ("(%s > 0 ? %s : 0)"):format(code.index(g, part), sum) or sum
    return for_each_block(code.unrolled("j", steps // each, table.concat({
      ("float partial[%d];\nlnt::wgmma_start();"):format(count),
      code.unrolled("i", each,
        instruction("partial", part * each + step, code.index(g, step) .. " > 0")),
      "lnt::wgmma_commit();\nlnt::wgmma_wait<0>(partial);",
      code.unrolled("r", count, ("%s = %s + partial[r];"):format(sum, old)),
    }, "\n")))
  end

  return function()
    return a.declare() .. b.declare() .. (it.takes_turn and "turns.take();\n" or "")
      .. (it.is_asynchronous and start() or add_in_parts())
  end
end

---Whether a product's value is wanted in other threads too, and so is converted at once.
---@param g lunatile.Lowering
---@param it lunatile.Product
---@return boolean
local function is_converted(g, it)
  for _, form in ipairs(g.forms[it] or {}) do
    if form.key ~= it.layout.key and not placements.renaming(it.layout, form.at) then
      return true
    end
  end
  return false
end

---@param g lunatile.Lowering
---@param it lunatile.Product
---@param sums lunatile.Text
---@return lunatile.Writer
function M.plan(g, it, sums)
  local held, pass, ends_at_once = it.held, not it.is_deferred and it.pass, is_converted(g, it)
  local hold = held and not it.is_deferred and M.hold(g, it[1], held)
  local instructions = plan_instructions(g, it, sums)
  local only_if = g:bind(it.only_if or {}, control.SCALAR)
  it.registers = { sums(0):match "^[%w_]+",
    held and held.name or it.partner and "r_" .. it.partner.array.name or nil }
  it.takes_turn = it.takes_turn and not ends_at_once
  if pass then
    pass.takes_copies = it.is_asynchronous
  end
  g:note(function()
    return ("multiplies%s by wgmma m64n%dk%d from %sshared memory, with sums %s%s"):format(
      it.partner and (", together with line %d,"):format(it.partner.line) or "",
      width(it), descriptors.depth(it[2].type), held and "registers and " or "",
      placements.describe(it.layout),
      it.is_asynchronous and "" or ", to which each part is added in f32")
  end)
  return function()
    if hold then
      g:write(("unsigned %s[%d];"):format(held.name, held.words))
      hold()
    end
    local guard, text = code.guard(g, only_if), instructions()
    g:write(guard and code.guarded(guard, text) .. " else {\n  lnt::wgmma_skip();\n}"
      or code.unrolled("", 1, text), M.hazards(g, it))
    if it.ends_turn_of and it.ends_turn_of.takes_turn and it.ends_turn_of.registers then
      g:write "turns.pass();"
    end
    if pass and pass.start_copies then
      pass.start_copies(0, 1)
    end
    if ends_at_once then
      g:write(("lnt::wgmma_wait<0>(%s);"):format(table.concat(it.registers, ", ")),
        M.hazards(g, it, true))
    end
  end
end

return M
