---The order in which a chain's operands are paired.
local core = require "lunatile.core"
local packing = require "lunatile.support.packing"
local types = require "lunatile.plan.chain.types"
local workspace = require "lunatile.plan.workspace"

---With this many operands or fewer left, every order is tried: 2,700 at most.
local MOST_SEARCHED = 6

---Far enough below 2^63 that the rounding of a bound does not matter.
local SURELY_I64 = 0x1.fffp62

---An operand, or a partial result.
---@class lunatile.ChainTerm
---@field letters string
---@field extents table<string, integer> Of each letter. One that is stretched has 1.
---@field type string
---@field bytes number? In the workspace, if it is a partial result.
---@field bound number? Of the magnitudes in a partial result of integers.
---@field may_saturate boolean? The types and extents alone do not show that it fits.

---What is left after some pairs. The last of them put the join of terms i and j in place of i.
---@class lunatile.ChainState
---@field terms lunatile.ChainTerm[]
---@field bytes number The most that partial results have taken at once.
---@field multiplications number
---@field risks integer How many partial results may saturate.
---@field before lunatile.ChainState?
---@field i integer?
---@field j integer?

---@class lunatile.ChainGoal
---@field output string
---@field precision string
---@field compute string?
---@field limit number The most bytes that partial results may take at once.

---@param term lunatile.ChainTerm
---@param letters string?
---@return number
local function size_of(term, letters)
  local size = 1.0
  for letter in (letters or term.letters):gmatch "." do
    size = size * term.extents[letter]
  end
  return size
end

---@param term lunatile.ChainTerm Of integers.
---@return number
local function bound_of(term)
  local digits = core.types[term.type].bits - (term.type:find "^u" and 0 or 1)
  return term.bound or (2.0 ^ digits)
end

---@param terms lunatile.ChainTerm[]
---@param i integer
---@param j integer
---@param goal lunatile.ChainGoal
---@return lunatile.ChainTerm joined With the letters still needed, those of both terms first.
---@return number multiplications
local function join(terms, i, j, goal)
  local a, b, needed = terms[i], terms[j], goal.output
  for at, term in ipairs(terms) do
    needed = at ~= i and at ~= j and needed .. term.letters or needed
  end
  local shared, own, summed, extents = "", "", "", {}
  for letter in (a.letters .. b.letters):gmatch "." do
    if not extents[letter] then
      local in_a, in_b = a.extents[letter], b.extents[letter]
      extents[letter] = in_a ~= 1 and in_a or in_b or 1
      if needed:find(letter, 1, true) then
        shared = in_a and in_b and shared .. letter or shared
        own = in_a and in_b and own or own .. letter
      else
        summed = summed .. letter
      end
    end
  end
  local type = types.partial(a.type, b.type, goal.precision, goal.compute)
  local joined = { letters = shared .. own, extents = extents, type = type }
  local count = size_of(joined, summed)
  if type == "i64" then
    joined.bound = math.min(bound_of(a) * bound_of(b) * count, 0x1p63)
  end
  return joined, size_of(joined) * count
end

---@param state lunatile.ChainState
---@param i integer
---@param j integer Above i.
---@param goal lunatile.ChainGoal
---@return lunatile.ChainState
local function after_pair(state, i, j, goal)
  local joined, multiplications = join(state.terms, i, j, goal)
  local terms = { table.unpack(state.terms) }
  terms[i] = joined
  table.remove(terms, j)
  if #terms > 1 then
    joined.bytes = workspace.rounded(packing.bytes(joined.type, size_of(joined)))
    joined.may_saturate = (joined.bound or 0) > SURELY_I64 and size_of(joined) > 0
  end
  local live = joined.bytes or 0
  for _, term in ipairs(state.terms) do
    live = live + (term.bytes or 0)
  end
  return { terms = terms, bytes = math.max(state.bytes, live), before = state, i = i, j = j,
    multiplications = state.multiplications + multiplications,
    risks = state.risks + (joined.may_saturate and 1 or 0) }
end

---Takes the pair whose result shrinks the data most.
---@param state lunatile.ChainState
---@param goal lunatile.ChainGoal
---@return lunatile.ChainState
local function after_shrinking(state, goal)
  local terms, first, second, least = state.terms, 1, 2, math.huge
  for i = 1, #terms do
    for j = i + 1, #terms do
      local growth = size_of((join(terms, i, j, goal))) - size_of(terms[i]) - size_of(terms[j])
      if growth < least then
        first, second, least = i, j, growth
      end
    end
  end
  return after_pair(state, first, second, goal)
end

---Fewer bytes past the limit come first, then multiplications, then risks. More pairs lower none.
---@param state lunatile.ChainState
---@param rival lunatile.ChainState
---@param limit number
---@return boolean
local function is_better(state, rival, limit)
  local bytes, rival_bytes = math.max(state.bytes, limit), math.max(rival.bytes, limit)
  if bytes ~= rival_bytes then
    return bytes < rival_bytes
  end
  return state.multiplications < rival.multiplications
    or state.multiplications == rival.multiplications and state.risks < rival.risks
end

---@param state lunatile.ChainState
---@param goal lunatile.ChainGoal
---@param best lunatile.ChainState? The best whole order so far.
---@return lunatile.ChainState? best
local function search(state, goal, best)
  if best and not is_better(state, best, goal.limit) then
    return best
  elseif #state.terms == 1 then
    return state
  end
  for i = 1, #state.terms do
    for j = i + 1, #state.terms do
      best = search(after_pair(state, i, j, goal), goal, best)
    end
  end
  return best
end

---The order with the fewest multiplications that fits, or else the one that needs least room.
---@param terms lunatile.ChainTerm[]
---@param goal lunatile.ChainGoal
---@return lunatile.ChainState[] states After each pair.
return function(terms, goal)
  local state, states = { terms = terms, bytes = 0, multiplications = 0, risks = 0 }, {}
  while #state.terms > MOST_SEARCHED do
    state = after_shrinking(state, goal)
  end
  state = assert(search(state, goal))
  for place = #terms - 1, 1, -1 do
    states[place], state = state, state.before
  end
  return states
end
