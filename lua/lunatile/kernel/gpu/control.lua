---Lowers loops, conditions, checks and printing.
local args = require "lunatile.support.args"
local coalescing = require "lunatile.kernel.gpu.coalescing"
local code = require "lunatile.kernel.gpu.code"
local core = require "lunatile.core"
local placements = require "lunatile.kernel.gpu.placement"
local source = require "lunatile.kernel.source"
local tables = require "lunatile.support.tables"

local M = { loop = {}, when = {}, check = {}, print = {} }

---The placement of a scalar, which every thread has.
M.SCALAR = { at = {}, count = 1 }

---Opens a device loop. Its body sees the step only through lnt::untraced.
---@param g lunatile.Lowering
---@param loop lunatile.Instruction
---@param first lunatile.Index
---@param stop lunatile.Index
function M.open_loop(g, loop, first, stop)
  local pass, counter = "pass" .. loop.id, code.counter(stop)
  g:write(("#pragma unroll 1\nfor (%s %s = %s; %s < %s; %s++) {")
    :format(counter, pass, code.index(g, first), pass, code.index(g, stop), pass), nil, "loop")
  g:write(("const %s k%d = lnt::untraced(%s);"):format(counter, loop.id, pass))
end

function M.loop.run(g, it)
  local count, body = g:bind({ it.count }, M.SCALAR)[1], g:plan(it.body)
  return function()
    M.open_loop(g, it, 0, count)
    body()
    g:write("}", nil, "end")
  end
end

function M.when.run(g, it)
  local condition, body = g:need(it[1], M.SCALAR), g:plan(it.body)
  return function()
    g:write(("if (%s) {"):format(condition()), nil, "branch")
    body()
    g:write("}", nil, "end")
  end
end

---A layout for an instruction that only looks at its operands.
---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@return lunatile.Distribution layout
---@return lunatile.Index[] bounds Under which each element is seen once.
local function seen(g, it)
  local widest = { shape = {} }
  for _, operand in ipairs(it) do
    widest = #operand.shape > #widest.shape and operand or widest
  end
  local layout = g.homes[widest] and g.homes[widest].layout
    or coalescing.default(g.team, widest.shape)
  return layout,
    args.joined(placements.within(layout.at, widest.shape), { placements.first_holder(layout) })
end

function M.check.run(g, it)
  local layout, bounds = seen(g, it)
  local holds, number = g:need(it[1], layout), #g.messages
  g.messages[number + 1] = ("%s:%d: %s"):format(it.file, it.line, it.message)
  return function()
    g:write(code.unrolled("r", layout.count, code.guarded(
      code.guard(g, bounds, "!" .. code.operand(holds())), ("faults.raise(%d);"):format(number))))
  end
end

---CUDA's printf ignores any more arguments.
local MOST_PRINTED = 32

local FORMATS = { u64 = "%llu", f64 = "%.17g" }

---@param element string
---@param text string
---@return string format
---@return string arguments
local function printed(element, text)
  local kind = core.types[element].kind
  if kind == "bool" then
    return "%s", code.operand(text) .. ' ? "true" : "false"'
  elseif kind == "complex" then
    return "%.9g%+.9gi", ("%s.real, %s.imaginary"):format(code.operand(text), code.operand(text))
  end
  local wide = element == "u64" and "u64" or kind == "integer" and "i64" or "f64"
  return FORMATS[element] or kind == "integer" and "%lld" or "%.9g",
    ("lnt::convert<lnt::%s>(%s)"):format(wide, text)
end

function M.print.run(g, it)
  local layout, bounds = seen(g, it)
  local operands = tables.map(it, function(operand) return g:need(operand, layout, true) end)
  local mask = it.masked and table.remove(operands)
  return function()
    local words, values = { (it.label or "") ~= "" and (it.label:gsub("%%", "%%%%")) or nil }, {}
    for mode = 1, #g.program.grid do
      values[mode] = ("int(block%d)"):format(mode - 1)
    end
    for _, x in ipairs(layout.at) do
      values[#values + 1] = code.index(g, x)
    end
    for _, part in ipairs { { "block", #g.program.grid }, { "at", #layout.at } } do
      words[#words + 1] = part[2] > 0 and ("%s (%s)"):format(part[1], ("%d"):rep(part[2], ", "))
        or nil
    end
    local format = table.concat(words, " ") .. (words[1] and it[1] and ":" or "")
    for i, operand in ipairs(operands) do
      local own, arguments = printed(it[i].type, operand())
      format, values[#values + 1] = format .. (format == "" and "" or " ") .. own, arguments
    end
    local _, count = format:gsub("%%%%", ""):gsub("%%", "")
    if count > MOST_PRINTED then
      g:fail("print: a line would have %d numbers, with its block and coordinates, but a GPU can "
        .. "print %d", count, MOST_PRINTED)
    end
    table.insert(values, 1, source.quote(format .. "\n"))
    g:write(code.unrolled("r", layout.count,
      code.guarded(code.guard(g, bounds, mask and code.operand(mask())),
        ("printf(%s);"):format(table.concat(values, ", ")))))
  end
end

return M
