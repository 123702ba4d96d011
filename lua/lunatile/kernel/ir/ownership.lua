---Refuses a kernel that provably writes an element twice at once, or whose blocks provably read
---what another writes. Nothing is refused on suspicion: what depends on data is the script's care.
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local twins = require "lunatile.kernel.ir.twins"
local types = require("lunatile.core").types
local witness = require "lunatile.kernel.ir.witness"

local M = {}

---A load or a store, in its place.
---@class lunatile.Touch
---@field instruction lunatile.Instruction
---@field around lunatile.Instruction[] The loops and `when`s that it is in, from the outermost.
---@field turn integer Its place in the program's order.
---@field offset lunatile.Index? It is made on first use.
---@field terms lunatile.Terms? Of the offset, if no data decides the access.
---@field samples {point: lunatile.Point, offset: integer}[]? A few places that it reaches.

---The most pairs of different accesses that are compared, so that unrolled kernels stay quick.
local MOST_PAIRS = 1024

local ADVICE = "give each block its own elements, or combine them with an atomic"

---@param program lunatile.Program
---@return lunatile.Index[]
local function blocks_of(program)
  local blocks = {}
  for i, size in ipairs(program.grid) do
    blocks[i] = index.block(i - 1, size)
  end
  return blocks
end

---@param access lunatile.Touch
local function find_terms(access)
  local instruction, offset = access.instruction, 0
  if instruction.array.param then
    offset = programs.offset(instruction)
  else
    for i, x in ipairs(instruction.at) do
      offset = offset * instruction.array.shape[i] + x
    end
  end
  access.offset = offset
  access.terms = witness.is_decided(instruction, access.around) and witness.terms(offset) or nil
end

---Refuses a store two of whose elements have one destination.
---@param program lunatile.Program
---@param access lunatile.Touch
local function check_store(program, access)
  local store, terms = access.instruction, access.terms
  if not terms or store.array.is_hidden then -- An atomic's flags are all alike.
    return
  end
  local function try(key, unit)
    local point = { [key] = unit }
    local offset = witness.evaluate(terms.index, point)
    local other = witness.solve(terms, offset, function(term)
      return term.variable.kind == "coordinate" and (term.variable.key ~= key or term.unit ~= unit)
    end)
    if other and other[key] ~= unit and witness.evaluate(terms.index, other) == offset
      and witness.happens(program, store, access.around, point)
      and witness.happens(program, store, access.around, other) then
      local coordinates = index.coordinates(store.shape)
      programs.fail(store, "this store writes element %s of %s twice, from %s and from %s of its "
        .. "tile: the destination is a broadcast, or overlaps itself. Reduce first, or use an "
        .. "atomic", witness.text(store.at, point), store.array.name,
        witness.text(coordinates, other), witness.text(coordinates, point))
    end
  end
  for _, coordinate in ipairs(index.coordinates(store.shape)) do
    if coordinate ~= 0 then
      try(coordinate.atoms[1].key, 1)
    end
  end
  for _, term in ipairs(terms) do
    if term.variable.kind == "coordinate" and term.unit > 1 then
      try(term.variable.key, term.unit)
    end
  end
end

---The first and the last element of an access, in the first block and in each of its neighbours.
---@param program lunatile.Program
---@param access lunatile.Touch
---@return {point: lunatile.Point, offset: integer}[]
local function samples_of(program, access)
  if not access.samples then
    access.samples = {}
    local blocks = blocks_of(program)
    for mode = 0, #blocks do
      local first, last = {}, {}
      if mode > 0 and blocks[mode] ~= 0 then
        first[blocks[mode].atoms[1].key], last[blocks[mode].atoms[1].key] = 1, 1
      end
      for _, term in ipairs(access.terms) do
        last[term.variable.key] = term.variable.kind ~= "block" and term.variable.high
          or last[term.variable.key]
      end
      for _, point in ipairs { first, last } do
        table.insert(access.samples,
          { point = point, offset = witness.evaluate(access.terms.index, point) })
      end
    end
  end
  return access.samples
end

---@param term table
---@return boolean
local function is_within_block(term) return term.variable.kind ~= "block" end

---Refuses two accesses if a sample of the first is reached by the second in another block.
---@param program lunatile.Program
---@param a lunatile.Touch
---@param b lunatile.Touch
---@param blocks lunatile.Index[]
local function check_pair(program, a, b, blocks)
  local x, y = a.instruction, b.instruction
  local function differ(p, q)
    for _, block in ipairs(blocks) do
      if witness.evaluate(block, p) ~= witness.evaluate(block, q) then
        return true
      end
    end
  end
  for _, sample in ipairs(samples_of(program, a)) do
    local p = sample.point
    local offset = sample.offset * types[x.array.type].bits // types[y.array.type].bits
    for attempt = 1, 2 do
      local q = witness.solve(b.terms, offset, attempt == 1 and is_within_block or nil)
      if q and witness.evaluate(b.terms.index, q) == offset and differ(p, q)
        and witness.happens(program, x, a.around, p)
        and witness.happens(program, y, b.around, q) then
        if x.op == "load" or y.op == "store" and b.turn > a.turn then
          x, y, p, q = y, x, q, p
        end
        local element, name = witness.text(x.at, p), x.array.name
        local writer, other = witness.text(blocks, p), witness.text(blocks, q)
        if y.op == "load" then
          programs.fail(x, "block %s writes element %s of %s, which block %s reads at line %d: "
            .. "blocks run in no order, so write to another tensor", writer, element, name, other,
            y.line)
        end
        programs.fail(x, "blocks %s and %s both write element %s of %s%s: %s", other, writer,
          element, name, x ~= y and (", here and at line %d"):format(y.line) or "", ADVICE)
      end
    end
  end
end

---Whether an instruction may do something else in the next block along a mode of the grid.
---@param instruction lunatile.Instruction
---@param mode integer
---@param known table<lunatile.Instruction, boolean>
---@return boolean
local function depends_on_block(instruction, mode, known)
  if known[instruction] == nil then
    local param = instruction.array and instruction.array.param
    local depends = instruction.op == "cuda"
      or instruction.op == "load" and (not param or param.access == "write")
    for i = instruction.op == "store" and 2 or 1, #instruction do
      depends = depends or depends_on_block(instruction[i], mode, known)
    end
    programs.each_atom(instruction, index.BLOCK | index.ELEMENT, function(atom)
      depends = depends or atom.kind == "block" and atom.mode == mode
        or atom.value ~= nil and depends_on_block(atom.value, mode, known)
    end)
    known[instruction] = depends
  end
  return known[instruction]
end

---Refuses a store that data decides, if blocks along some mode of the grid all decide alike.
---@param program lunatile.Program
---@param access lunatile.Touch
local function check_modes(program, access)
  local store = access.instruction
  for i, size in ipairs(program.grid) do
    local known = {}
    local depends = witness.size(size) < 2 or depends_on_block(store, i - 1, known)
    for _, owner in ipairs(access.around) do
      depends = depends or depends_on_block(owner, i - 1, known)
    end
    if not depends then
      local blocks = blocks_of(program)
      programs.fail(store, "blocks that differ only in mode %d of the grid, such as %s and %s, "
        .. "write the same elements of %s: %s", i - 1, witness.text(blocks, {}),
        witness.text(blocks, { [blocks[i].atoms[1].key] = 1 }), store.array.name, ADVICE)
    end
  end
end

---@param program lunatile.Program
---@return table<lunatile.ProgramParam, lunatile.Touch[]> by_param In the program's order.
local function check_stores(program)
  local by_param, turn = {}, 0
  for _, param in ipairs(program.params) do
    by_param[param] = {}
  end
  local function visit(body, around)
    for _, instruction in ipairs(body) do
      local op, param = instruction.op, instruction.array and instruction.array.param
      if instruction.body then
        local inner = { table.unpack(around) }
        inner[#inner + 1] = instruction
        visit(instruction.body, inner)
      elseif param or op == "store" and not programs.is_whole(instruction) then
        turn = turn + 1
        local access = { instruction = instruction, around = around, turn = turn }
        table.insert(by_param[param] or {}, access)
        if op == "store" or param.access == "write" then
          find_terms(access)
        end
        if op == "store" and not instruction.atomic then
          check_store(program, access)
        end
      end
    end
  end
  visit(program.body, {})
  return by_param
end

---@param program lunatile.Program
function M.run(program)
  local by_param, blocks, pairs_left = check_stores(program), blocks_of(program), MOST_PAIRS
  for _, param in ipairs(index.uses(blocks) ~= 0 and program.params or {}) do
    local accesses = param.access == "write" and by_param[param] or {}
    for i, a in ipairs(accesses) do
      local x = a.instruction
      if x.op == "store" and not x.atomic then
        if a.terms then
          check_pair(program, a, a, blocks)
        else
          check_modes(program, a)
        end
      end
      for j = i - 1, 1, -1 do
        local b = accesses[j]
        local y = b.instruction
        if pairs_left == 0 or not a.terms then
          break
        elseif b.terms and (x.op == "store" or y.op == "store") and not (x.atomic and y.atomic) then
          pairs_left = pairs_left - 1
          check_pair(program, a, b, blocks)
          check_pair(program, b, a, blocks)
        end
      end
    end
  end
  twins.find(program, by_param)
end

return M
