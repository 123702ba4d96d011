---Explanations of what an operation did. Every number in one comes from the algebra itself.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"

local lt = core.algebra
local M = {}

local MOST_LISTED = 8

---Lines of text at a level of indentation.
---@class lunatile.Page
---@field lines string[]
---@field indent string
local Page = {}
Page.__index = Page

---@param format string
---@param ... any
function Page:say(format, ...)
  self.lines[#self.lines + 1] = self.indent .. format:format(...)
end

---@return lunatile.Page
function Page:nested()
  return setmetatable({ lines = self.lines, indent = self.indent .. "  " }, Page)
end

---@param count integer
---@param value_at fun(index: integer): any
---@return string
local function listed(count, value_at)
  local values = {}
  for i = 1, math.min(count, MOST_LISTED) do
    values[i] = tostring(value_at(i - 1))
  end
  return count == 0 and "nothing"
    or table.concat(values, ", ") .. (count > MOST_LISTED and " and so on" or "")
end

---@param layout lunatile.Layout
---@return string
local function offsets(layout)
  return listed(layout:size(), function(i) return layout(i) end)
end

---Says how one leaf of B becomes leaves of the result, if it does.
---@param page lunatile.Page
---@param a lunatile.Layout
---@param leaf lunatile.Layout
---@param names string[] What to call A and B.
local function explain_leaf(page, a, leaf, names)
  page:say("Leaf %s of %s picks the indices %s, where %s has %s.", leaf, names[2], offsets(leaf),
    names[1], listed(leaf:size(), function(i) return a(leaf(i)) end))
  local exists, runs = args.try(lt.composition, a, leaf)
  page = page:nested()
  if not exists then
    page:say "Those offsets do not fall into equal runs of even steps."
    return
  end
  local weight = 1
  for mode = 0, runs:rank() > 1 and runs:rank() - 1 or -1 do
    local run, step = runs:mode(mode), leaf(weight)
    page:say("A step of %d is the coordinate %s, offset %s, and %d such steps stay even: %s.", step,
      lt.idx2crd(step, a:shape()), a(step), run:size(), run)
    weight = weight * run:size()
  end
  page:say("So it becomes %s.", runs)
end

---Says why leaves that each have a layout may have none together.
---@param page lunatile.Page
---@param a lunatile.Layout
---@param b lunatile.Layout
---@param names string[]
local function explain_sum(page, a, b, names)
  local exists, why = args.try(lt.composition, a, b)
  local witness = not exists and tostring(why):match "no layout exists: index (%d+)"
  if not witness then
    return
  end
  local index = math.tointeger(tonumber(witness)) --[[@as integer]]
  local flat = b:flatten():take(0, #b:leaves())
  local digits = lt.idx2crd(index, flat:shape()) --[=[@as integer[]]=]
  local steps, values = {}, {}
  for leaf, digit in ipairs(digits) do
    if digit ~= 0 then
      local step = flat:mode(leaf - 1)(digit)
      steps[#steps + 1], values[#values + 1] = step, a(step)
    end
  end
  if #steps > 1 then
    page:say("A layout adds up its leaves, and these do not add up. At index %d, %s picks %s = %d.",
      index, names[2], table.concat(steps, " + "), b(index))
    page:nested():say("That is the coordinate %s, where %s has %d, but the leaves give %s.",
      lt.idx2crd(b(index), a:shape()), names[1], a(b(index)), table.concat(values, " + "))
  end
end

---@param page lunatile.Page
---@param a lunatile.Layout
---@param b lunatile.Layout
---@param names string[]
local function explain_leaves(page, a, b, names)
  if a:size() == 0 or b:size() == 0 then
    page:say("%s is empty, so no offset decides the result.", names[a:size() == 0 and 1 or 2])
    return
  end
  local flat = a:coalesce()
  if flat ~= a then
    page:say("%s coalesces to %s.", names[1], flat)
  end
  local extents, strides = b:leaves()
  for i, extent in ipairs(extents) do
    explain_leaf(page, a, lt.layout(extent, strides[i]), names)
  end
  explain_sum(page, a, b, names)
end

---@param page lunatile.Page
---@param a lunatile.Layout
---@param b lunatile.Layout
local function explain_composition(page, a, b)
  page:say("R(i) = A(B(i)), with A = %s and B = %s.", a, b)
  explain_leaves(page, a, b, { "A", "B" })
  local _, highest = b:range()
  if highest >= a:size() then
    page:say("Overhang: B reaches index %d, but A has %d elements; its last leaf continues.",
      highest, a:size())
  end
  lt.composition(a, b)
end

---@param page lunatile.Page
---@param a lunatile.Layout
---@param target lunatile.Tuple
---@return lunatile.Layout
local function explain_complement(page, a, target)
  local filtered, size = a:filter(), lt.size(target)
  local extents, strides = filtered:leaves()
  local leaves = {}
  for i, extent in ipairs(extents) do
    leaves[#leaves + 1] = extent > 1 and { extent = extent, stride = strides[i] } or nil
  end
  table.sort(leaves, function(x, y) return math.abs(x.stride) < math.abs(y.stride) end)
  page:say("%s has the offsets %s.%s", a, offsets(filtered),
    #leaves > 0 and " Its leaves, by increasing stride:" or "")
  local span, steps = 1, page:nested()
  for _, leaf in ipairs(leaves) do
    local stride = math.abs(leaf.stride)
    if stride < span then
      steps:say("%d:%d steps inside the span of %d before it.", leaf.extent, leaf.stride, span)
      break
    end
    local copies = stride // span
    if stride == span then
      steps:say("%d:%d leaves no gap below it.", leaf.extent, leaf.stride)
    elseif copies == 1 then
      steps:say("%d:%d leaves a gap too small for another span of %d.", leaf.extent, leaf.stride,
        span)
    else
      steps:say("%d:%d has room below it for %d spans of %d, which gives %d:%d.", leaf.extent,
        leaf.stride, copies, span, copies, span)
    end
    if stride % span ~= 0 then
      steps:say("Holes: %d does not divide %d, so %d of every %d offsets stay unused.", span,
        stride, stride % span, stride)
    end
    span = stride <= math.maxinteger // leaf.extent and leaf.extent * stride or math.maxinteger
  end

  local rest = lt.complement(a, target)
  local _, highest = lt.make_layout(filtered, rest):range()
  page:say("That spans %d, and repeats to reach %d. The complement is %s: copies start at %s.",
    span, size, rest, offsets(rest))
  if rest:size() > lt.complement(a, size):size() then
    page:say("The extents of %s are divided in turn, each rounded up, which adds spare copies.",
      target)
  end
  if highest >= size then
    page:say("Overhang: the last copy ends at %d, which is %d past the last index, %d.", highest,
      highest - (size - 1), size - 1)
  end
  return rest
end

---@param page lunatile.Page
---@param a lunatile.Layout
---@param b lunatile.Layout
local function explain_divide(page, a, b)
  page:say("1. Place copies of the tile B = %s over the %d indices of A = %s.", b, a:size(), a)
  local rest = explain_complement(page:nested(), b, a:coalesce():shape())
  local both = lt.make_layout(b, rest)
  page:say("2. Compose A with (tile,rest) = %s.", both)
  explain_leaves(page:nested(), a, both, { "A", "(tile,rest)" })
  local result = lt.logical_divide(a, b)
  page:say("One tile is %s, and the %d tiles start at %s.", result:mode(0), rest:size(),
    result:mode(1))
end

---@param page lunatile.Page
---@param a lunatile.Layout
---@param b lunatile.Layout
local function explain_product(page, a, b)
  local target = lt.size { a:size(), b:cosize() }
  page:say("1. Find places for copies of A = %s within size(A) * cosize(B) = %d * %d = %d.", a,
    a:size(), b:cosize(), target)
  local places = explain_complement(page:nested(), a, target)
  page:say("2. B = %s picks among them: compose the complement C with B.", b)
  explain_leaves(page:nested(), places, b, { "C", "B" })
  page:say("The %d copies of A start at %s.", b:size(), lt.logical_product(a, b):mode(1))
end

---@param page lunatile.Page
---@param explain fun(page: lunatile.Page, a: lunatile.Layout, b: lunatile.Layout)
---@param a lunatile.Layout
---@param tiler any
local function explain_by_mode(page, explain, a, tiler)
  if tiler == lt.all then
    page:say("%s is kept as it is.", a)
  elseif math.type(tiler) then
    explain(page, a, lt.layout(tiler, (tiler ~= 1 or explain == explain_composition) and 1 or 0))
  elseif type(tiler) ~= "table" then
    explain(page, a, tiler)
  elseif #tiler > a:rank() then
    args.fail "the tiler has too many entries"
  else
    for mode = 0, a:rank() - 1 do
      if tiler[mode + 1] then
        page:say("Mode %d:", mode)
        explain_by_mode(page:nested(), explain, a:mode(mode), tiler[mode + 1])
      else
        page:say("Mode %d, %s, lies beyond the tiler and is %s.", mode, a:mode(mode),
          explain == explain_composition and "dropped" or "kept")
      end
    end
  end
end

---For each operation, its steps and how it regroups the logical result.
local operations = {
  composition = { explain_composition },
  complement = {},
  logical_divide = { explain_divide },
  zipped_divide = { explain_divide, "as (tile, rest)" },
  tiled_divide = { explain_divide, "as (tile, each mode of the rest...)" },
  flat_divide = { explain_divide, "as (each mode of the tile..., each mode of the rest...)" },
  logical_product = { explain_product },
  zipped_product = { explain_product, "as (block, copies)" },
  tiled_product = { explain_product, "as (block, each mode of the copies...)" },
  flat_product = { explain_product, "as (each mode of the block..., each mode of the copies...)" },
  blocked_product = { explain_product, "so that each mode is (block, copies): blocks stay whole" },
  raked_product = { explain_product, "so that each mode is (copies, block): blocks interleave" },
}

---@param page lunatile.Page
---@param name string
---@param a lunatile.Layout|lunatile.Composed
---@param b any
local function explain_steps(page, name, a, b)
  local inner = a:inner()
  if name == "complement" then
    explain_complement(page, inner, b or inner:cosize())
    return
  elseif inner ~= a then
    page:say("The outer stages stay as they are, and the steps act on %s.", inner)
  end
  explain_by_mode(page, operations[name][1], inner, b)
  if operations[name][2] then
    page:say("Regroup %s.", operations[name][2])
  end
end

---The one step of an operation that has no leaves to follow, or nil for any other.
---@param name string
---@param a any
---@param b any
---@return string?
local function only_step(name, a, b)
  b = type(b) == "string" and lt.parse(b) or b
  local gives_coordinates = args.class(b) == "Layout" and b:axes() > 0
  if name:find "divide" and gives_coordinates then
    return "B gives coordinates, so each mode of A is divided by its own axis of B."
  elseif name:find "product" and args.class(b) == "Composed" then
    return "B's inner layout places the copies. Its swizzle moves to the bits that number them."
  elseif name ~= "composition" then
    return nil
  elseif args.class(b) == "Swizzle" then
    return "R(i) = A(B(i)). The swizzle moves to the left if A keeps both of its fields whole."
  elseif args.class(a) == "Swizzle" or args.class(b) == "Composed" then
    return "R(i) = A(B(i)) stays unevaluated, since a swizzle or stage has no strides."
  elseif gives_coordinates then
    return "R(i) = A(B(i)). B gives coordinates, so each mode of A composes with its own axis of B."
  end
end

---The steps of a composition, complement, divide or product, with the actual numbers.
---@param op string|function The operation, or its name.
---@param a lunatile.AnyLayout
---@param b lunatile.Tiler?
---@return string
function M.explain(op, a, b)
  local name
  for known in pairs(operations) do
    name = (op == known or op == lt[known] or args.public[op] == known) and known or name
  end
  args.expect(name, op, "explain: the operation",
    "one of " .. table.concat(args.sorted_keys(operations), ", "))
  local outer = type(a) == "string" and lt.parse(a) or a
  local is_swizzled = name == "composition" and args.class(outer) == "Swizzle"
  local step = only_step(name, outer, b)
  local first = is_swizzled and outer or check.layout_or_text(a, "explain: the first operand")
  local second, text = b, tostring(b)
  if name == "complement" then
    second = b and lt.shape(b --[[@as lunatile.Shape]])
    text = tostring(second or first:cosize())
  elseif not step then
    second = core.tiler(b)
    text = tostring(second)
  end

  local page = setmetatable({ lines = {}, indent = "" }, Page)
  page:say("%s(%s, %s)", name, first, text)
  if step then
    page:nested():say(step)
  else
    -- A step fails when the operation does, whose own message ends the page, or when a number
    -- that only the explanation needs overflows.
    local finished = args.try(explain_steps, page:nested(), name, first, second)
    if not finished then
      page:nested():say "The steps stop here."
    end
  end
  local succeeded, result = args.try(lt[name], first, second)
  if succeeded then
    page:say("Result: %s", result)
  else
    page:say("Refused: %s", (result:gsub("^.-:%d+: ", "", 1)))
  end
  return table.concat(page.lines, "\n")
end

return M
