---Places what readers of asynchronous work do, each as late as it can be: an `acquire` before a
---channel's stage is read and a `release` after, and an `await` before anything touches what a
---running product uses.
---
---Products end in the order that they started. No body ends with one running, but for a loop that
---only adds to their sums: there each pass awaits those of the pass before.
local args = require "lunatile.support.args"
local channels = require "lunatile.kernel.gpu.hopper.channels"
local code = require "lunatile.kernel.gpu.code"
local control = require "lunatile.kernel.gpu.control"
local groups = require "lunatile.kernel.gpu.hopper.groups"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = { handlers = { acquire = {}, release = {}, advance = {}, await = {}, pin = {} } }

---@param it lunatile.Instruction
---@param product lunatile.Instruction
---@return boolean
local function must_await(it, product)
  local array, found = it.array and programs.memory(it.array), false
  if it.body then
    return true
  elseif array and product.partner and array == product.partner.array then
    return true
  elseif array and array == product.array then -- Instructions of one shape may follow each other.
    return not it.is_asynchronous or it.way.columns ~= product.way.columns
  end
  for _, operand in ipairs(product) do
    found = found or operand.is_staged and operand.array == array and not array.channel
      and it.op ~= "load"
  end
  programs.each_use(it, function(value) found = found or value == product end)
  return found or it.op == "hold" and it.held == product.held
end

---Whether products can run on into the next pass of a loop.
---@param loop lunatile.Instruction
---@param running lunatile.Instruction[]
---@param releases table<lunatile.Instruction, table[]>
---@return boolean
local function can_run_on(loop, running, releases)
  for _, product in ipairs(running) do
    if not product.array or product.held or product.is_deferred then
      return false
    end
    for _, release in ipairs(releases[product]) do
      if release.channel.ring.depth == 1 then
        return false
      end
    end
    for _, it in ipairs(loop.body) do
      if must_await(it, product) then
        return false
      end
    end
  end
  return true
end

---@param owner lunatile.Instruction|lunatile.Program
---@return table<lunatile.Instruction, lunatile.Channel[]> firsts What each is the first to read.
---@return table<lunatile.Instruction, lunatile.Channel[]> lasts
local function find_readers(owner)
  local first, last, firsts, lasts = {}, {}, {}, {}
  for _, it in ipairs(owner.channels and owner.body or {}) do
    local function read(channel)
      if channel then
        first[channel], last[channel] = first[channel] or it, it
      end
    end
    read(it.op == "acquire" and it.channel)
    if not it.is_deferred then
      channels.each_read(it, function(array) read(array.channel) end)
    end
  end
  for _, channel in ipairs(owner.channels or {}) do
    local from, to = first[channel], last[channel]
    firsts[from] = args.joined(firsts[from] or {}, { from.channel ~= channel and channel or nil })
    lasts[to] = args.joined(lasts[to] or {}, { not channel.is_deferred and channel or nil })
  end
  return firsts, lasts
end

---@param g lunatile.Lowering
---@param owner lunatile.Instruction Or the program.
---@return lunatile.Instruction[] after What must follow the owner.
local function place(g, owner)
  local body, running, releases = {}, {}, {}
  local firsts, lasts = find_readers(owner)
  local function add(fields, like) body[#body + 1] = programs.new(g.program, fields, like) end

  local function await(count)
    if count > 0 then
      local ended = table.move(running, 1, count, 1, {})
      running = table.move(running, count + 1, #running, 1, {})
      add({ op = "await", ended = ended, running = args.joined(running) }, ended[count])
      for _, product in ipairs(ended) do
        for _, release in ipairs(releases[product]) do
          add(release, product)
        end
      end
    end
  end

  for _, it in ipairs(owner.body) do
    for count = #running, 1, -1 do
      if must_await(it, running[count]) then
        await(count)
        break
      end
    end
    for _, channel in ipairs(firsts[it] or {}) do
      add({ op = "acquire", channel = channel }, it)
    end
    local after = it.body and it.op ~= "ahead" and place(g, it) or {}
    for _, product in ipairs(it.runs_on or {}) do
      add({ op = "pin", product = product }, it)
    end
    table.move({ it, table.unpack(after) }, 1, #after + 1, #body + 1, body)
    if it.is_asynchronous then
      running[#running + 1], releases[it] = it, tables.map(it.lagging or {}, function(channel)
        return { op = "release", channel = channel, lag = 1, only_if = it.only_if }
      end)
    end
    for _, channel in ipairs(lasts[it] or {}) do
      local release, reader = { op = "release", channel = channel, lag = 0 }, nil
      for _, product in ipairs(running) do
        channels.each_read(product,
          function(array) reader = array.channel == channel and product or reader end)
      end
      if reader then
        table.insert(releases[reader], release)
      else
        add(release, it)
      end
    end
  end

  local after = {}
  if owner.op == "loop" and running[1] and can_run_on(owner, running, releases) then
    owner.runs_on = running
    add({ op = "await", ended = {}, running = running }, running[#running])
    after[1] = programs.new(g.program, { op = "await", ended = running, running = {} }, owner)
    for _, product in ipairs(running) do
      for _, release in ipairs(releases[product]) do
        release.channel.ring.fewest, release.lag = 2, 1
        add(tables.merged(release, { only_if = { index.step(owner) - 1 } }), product)
        after[#after + 1] = programs.new(g.program,
          tables.merged(release, { only_if = { owner.count - 1 } }), owner)
      end
    end
  else
    await(#running)
  end
  for _, channel in ipairs(owner.channels or {}) do
    add({ op = "advance", channel = channel }, owner)
  end
  owner.body = body
  return after
end

---@param g lunatile.Lowering
function M.place(g) place(g, g.program --[[@as any]]) end

---@param statement string With the channel's name in place of %s, and then a release's arguments.
---@return fun(g: lunatile.Lowering, it: lunatile.Instruction): lunatile.Writer
local function on_channel(statement)
  return function(g, it)
    local bounds = g:bind(it.only_if or {}, control.SCALAR)
    return function()
      g:write(code.guarded(code.guard(g, bounds),
        statement:format(it.channel.name, it.lag, it.channel.is_loaded and ", true" or "")))
    end
  end
end

M.handlers.acquire.run = on_channel "%s.wait();"
M.handlers.release.run = on_channel "%s.release<%d%s>();"
M.handlers.advance.run = on_channel "%s.advance();"

---Sums that run on must be in their own registers before the loop. If they were made from integers,
---the compiler would copy them in each pass, and ptxas would then wait for each instruction.
function M.handlers.pin.run(g, it)
  return function()
    for i = 1, it.product.partner and 2 or 1 do
      g:write(("lnt::pin(%s);"):format(it.product.registers[i]))
    end
  end
end

---A product whose value nothing wanted has no `registers`, and was never started.
function M.handlers.await.run(g, it)
  return function()
    local names, hazards = {}, {}
    for _, product in ipairs(it.ended) do
      for _, name in ipairs(product.registers or {}) do
        names[#names + 1], names[name] = not names[name] and name or nil, true
      end
      hazards = args.joined(hazards, groups.hazards(g, product, true))
    end
    g:write(("lnt::wgmma_wait<%d>(%s);"):format(
      #tables.map(it.running, function(product) return product.registers end),
      table.concat(names, ", ")), hazards)
  end
end

return M
