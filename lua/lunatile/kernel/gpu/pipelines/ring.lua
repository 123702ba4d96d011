---Lowers a loop with `stages` to a ring of shared memory that cp.async fills.
---
---A `ring` is a loop whose first instruction is an `ahead`. Each array that this fetches has a
---stage for each pass that may be under way. A pass has one barrier: after it the pass's own stage
---has landed, and the previous pass's has been read and can be filled again. Every pass ends a
---group of copies, even an empty one, so that groups can be counted.
local args = require "lunatile.support.args"
local code = require "lunatile.kernel.gpu.code"
local control = require "lunatile.kernel.gpu.control"
local core = require "lunatile.core"
local fetches = require "lunatile.kernel.gpu.pipelines.fetch"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.gpu.memory"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = {}

---What a ring and its only product tell each other, as the product's `pass`. Copies that start all
---at once hold up the reads of shared memory behind them, so the product may start them bit by bit.
---@class lunatile.Pass
---@field owns_sums boolean Whether nothing else in the loop touches the product's registers.
---@field start_copies fun(slice: lunatile.Index, slices: integer)? Set while the loop is written.
---@field takes_copies boolean? The product sets this, if it would call that in each slice.
---@field before lunatile.Writer? What the product needs before the loop,
---@field after lunatile.Writer? and after it.

---@param ring lunatile.Instruction
---@return lunatile.Pass
local function offer_pass(ring)
  local products = tables.map(ring.body, function(it) return it.op == "product" and it end)
  local product, uses = not products[2] and products[1] or {}, 0
  programs.walk(ring.body, function(it)
    uses = uses + (it.array and it.array == product.array and 1 or 0)
  end)
  product.pass = { owns_sums = uses == 1 }
  return product.pass
end

---Whether copies can start a few at a time, even past the last step: they are all there is to do.
---@param ahead lunatile.Instruction
---@return boolean
local function can_spread(ahead)
  for _, it in ipairs(ahead.body) do
    if programs.index_uses(it) & index.ELEMENT ~= 0 or it.is_synchronous then
      return false
    end
  end
  return true
end

---Gives each array its stages.
---@param g lunatile.Lowering
---@param ring lunatile.Instruction
---@param arrays lunatile.Storage[]
local function allot(g, ring, arrays)
  ring.stage_bytes = 0
  for _, array in ipairs(arrays) do
    local buffer = memory.buffer(g, array) --[[@as table]]
    buffer.stage_bytes = buffer.stage_bytes
      or (buffer.bytes + buffer.align - 1) // buffer.align * buffer.align
    buffer.bytes, array.pointer = ring.depth * buffer.stage_bytes, buffer.name .. "_stage"
    ring.stage_bytes = ring.stage_bytes + buffer.stage_bytes
  end
end

---Points each array at a step's stage.
---@param ring lunatile.Instruction
---@param arrays lunatile.Storage[]
---@param step string
---@return string
local function pointers(ring, arrays, step)
  return table.concat(tables.map(arrays, function(array)
    return ("auto *const %s = %s + %s %% %d * %d;"):format(array.pointer, array.buffer.name, step,
      ring.depth, array.buffer.stage_bytes // core.types[array.type].bytes)
  end), "\n")
end

---@param arrays lunatile.Storage[]
---@param writes boolean?
---@return table[]
local function hazards(arrays, writes)
  return tables.map(arrays, function(array) return { array.buffer, write = writes } end)
end

---@param g lunatile.Lowering
---@param ring lunatile.Instruction
---@return lunatile.Writer
function M.plan(g, ring)
  local count, ahead, pass = g:bind({ ring.count }, control.SCALAR)[1], ring.body[1],
    offer_pass(ring)
  local body, fetch = g:plan(table.move(ring.body, 2, #ring.body, 1, {})), g:plan(ahead.body)
  local arrays = tables.map(ahead.body, function(it) return it.op == "fetch" and it.array end)
  local step, counter = "k" .. ring.id, code.counter(count + ring.depth)
  g.place = ring
  g:note(function()
    return ("loads ahead by cp.async into %s of %d bytes%s"):format(
      args.counted(ring.depth, "stage"), ring.stage_bytes,
      ring.is_shrunk and (", since %d do not fit in shared memory"):format(ring.stages) or "")
  end)

  ---Starts the copies of the step `ahead`, or a slice's share of them. With two stages the next
  ---pass waits for them, so they start in the first half.
  ---@param slice lunatile.Index?
  ---@param slices integer?
  local function start_copies(slice, slices)
    local is_wanted = "ahead < " .. code.index(g, count)
    g:write(slice and "{" or ("if (%s) {"):format(is_wanted), nil, slice and "block" or "branch")
    g:write(("const %s %s = ahead;\n%s"):format(code.counter(count), step,
      pointers(ring, arrays, step)))
    g.portion = slice and { part = slice, is_wanted = is_wanted,
      parts = ring.depth > 2 and slices or (slices + 1) // 2 }
    fetch()
    g.portion = nil
    g:write("}", nil, "end")
  end

  ---@param lead integer How many passes ahead the copies are.
  local function write_pass(lead)
    g:write(("const %s ahead = %s + %d%s;"):format(counter, step, lead, counter == "int" and ""
      or "LL"),
      lead == 0 and hazards(arrays, true) or nil)
    if lead == 0 then
      start_copies()
      fetches.commit(g)
    end
    fetches.wait(g, arrays, math.max(lead - 1, 0))
    g:write(pointers(ring, arrays, step), hazards(arrays))
    if lead > 0 and not pass.start_copies then
      start_copies()
    end
    body()
    if lead > 0 then
      fetches.commit(g)
    end
  end

  return function()
    local lead = ring.depth - 1
    allot(g, ring, arrays)
    if lead > 0 then
      g:write("// The first passes' loads.", hazards(arrays, true))
      g:write(("#pragma unroll 1\nfor (int early = 0; early < %d; early++) {"):format(lead), nil,
        "loop")
      g:write "const int ahead = lnt::untraced(early);"
      start_copies()
      fetches.commit(g)
      g:write("}", nil, "end")
    end
    pass.start_copies = lead > 0 and pass.takes_copies and can_spread(ahead) and start_copies or nil
    if pass.before then
      pass.before()
    end
    control.open_loop(g, ring, 0, count)
    write_pass(lead)
    g:write("}", nil, "end")
    if pass.after then
      pass.after()
    end
    if pass.start_copies then
      fetches.wait(g, arrays, 0)
    end
  end
end

return M
