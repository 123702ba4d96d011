---Pieces of CUDA text: types, indices, guards and loops over registers.
local index = require "lunatile.kernel.ir.index"

local M = {}

local INT_LIMIT = 1 << 31

local COLUMNS = 100

---Of the operators after which a line may be broken.
local TIGHTNESS = { [","] = 0, ["?"] = 1, [":"] = 1, ["&&"] = 2, ["<"] = 3, ["+"] = 4, ["-"] = 4,
  ["*"] = 5 }

---@param element string
---@return string
function M.type(element) return element == "bool" and "bool" or "lnt::" .. element end

---The text, in brackets unless it is a name, a number, a call or a subscript.
---@param text string
---@return string
function M.operand(text)
  local bare = text:gsub("%b()", ""):gsub("%b[]", "")
  return (bare:find "^[%w_:.<>]*$" or bare:find "^[%d.]+e[+-]%d+f?$") and text or "(" .. text .. ")"
end

---Puts operands in place of $1, $2 and so on.
---@param template string
---@param operands string[]
---@return string
function M.fill(template, operands)
  return (template:gsub("()%$(%d+)()", function(first, place, after)
    local text = operands[tonumber(place)]
    local is_argument = template:sub(math.max(first - 2, 1), first - 1):find "[(,] ?$"
      and template:find("^[,)]", after)
    return is_argument and text or M.operand(text)
  end))
end

---Whether an index is computed in 64 bits. The text of any other is an `int`.
---@param x lunatile.Index
---@return boolean
local function is_wide(x)
  if type(x) ~= "table" then
    return math.abs(x) >= INT_LIMIT
  end
  local least, most = math.min(x.constant, 0), math.max(x.constant, 0)
  for i, atom in ipairs(x.atoms) do -- Any part of the sum must fit, and a term that is subtracted.
    local scale = x.scales[i]
    local from, to = scale * (scale > 0 and atom.low or atom.high),
      scale * (scale > 0 and atom.high or atom.low)
    least, most = least + math.min(from, 0) - (scale < 0 and 1 or 0), most + math.max(to, 0)
  end
  return least < -INT_LIMIT or most >= INT_LIMIT
end

M.is_wide = is_wide

---The type of a counter that goes up to `stop`.
---@param stop lunatile.Index
---@return string
function M.counter(stop) return index.high(stop) >= INT_LIMIT and "lnt::i64" or "int" end

local text_of

local FUNCTIONS = { ["//"] = "floor_div", ["%"] = "floor_mod", min = "lesser", max = "greater" }
local UNROLLED = { r = true, i = true, j = true }
local SIGNS = { ["//"] = "/", ["%"] = "%", ["*"] = "*", xor = "^" }

---@param atom lunatile.IndexAtom
---@return any
local function may_be_extreme(atom) return atom.value or atom.kind == "min"
  or atom.kind == "max" end

---Whether an atom is still unknown once loops are unrolled. A register's number has no such part.
---@param atom lunatile.IndexAtom
---@return any
local function is_run_time(atom)
  return atom.value or not atom[1] and not UNROLLED[atom.name or ""]
end

---@param g lunatile.Lowering
---@param atom lunatile.IndexAtom
---@return string text It needs no brackets as the left side of a product.
local function atom_text(g, atom)
  local kind = atom.kind
  if kind == "variable" then
    return atom.name
  elseif kind == "block" then
    return "block" .. atom.mode
  elseif kind == "step" then -- Its counter goes one further, which may take 64 bits.
    return (atom.high == INT_LIMIT - 1 and "int(k%d)" or "k%d"):format(atom.loop.id)
  elseif kind == "size" then
    return g:size(atom.extent)
  end
  local wide = atom.low < -INT_LIMIT or atom.high >= INT_LIMIT
  if kind == "element" then
    local text, wanted = atom.value.text(atom[1]), wide and "i64" or "i32"
    return atom.value.value.type == wanted and M.operand(text)
      or ("lnt::%s(%s)"):format(wanted, text)
  end
  local inner_wide = wide or is_wide(atom[1]) or is_wide(atom[2] or atom.unit * (atom.count or 1))
  ---@param x lunatile.Index
  ---@return string
  local function operand(x)
    local text = text_of(g, x)
    if kind == "max" and index.find(x, may_be_extreme) and index.find(x, is_run_time) then
      text = ("lnt::apart(%s)"):format(text)
    end
    return inner_wide and not is_wide(x) and ("lnt::i64(%s)"):format(text) or M.operand(text)
  end
  local text, is_signed = operand(atom[1]), index.low(atom[1]) < 0
  ---@param operation string
  ---@param x lunatile.Index
  local function apply(operation, x)
    local sign = not (is_signed and FUNCTIONS[operation]) and SIGNS[operation]
    if operation == "%" and math.type(x) and x & x - 1 == 0 and not index.atom(atom[1]) then
      text = ("(%s & %d)"):format(text, x - 1) -- The compiler can bound this, whatever the sign.
      return
    end
    text = sign and ("%s %s %s"):format(text, sign, operand(x))
      or ("lnt::%s(%s, %s)"):format(FUNCTIONS[operation], text, operand(x))
  end
  if kind ~= "digit" then
    apply(kind, atom[2])
  end
  if kind == "digit" and atom.unit > 1 then
    apply("//", atom.unit)
  end
  if atom.count then
    apply("%", atom.count)
  end
  return inner_wide and not wide and ("int(%s)"):format(text)
    or kind == "xor" and "(" .. text .. ")" or text
end

---@param g lunatile.Lowering
---@param x lunatile.Index
---@return string
function text_of(g, x)
  local wide = is_wide(x)
  local suffix = wide and "LL" or ""
  if type(x) ~= "table" then
    return x .. suffix
  end
  local order, parts = {}, {}
  for i = 1, #x.atoms do
    order[i] = i
  end
  table.sort(order, function(a, b)
    return x.scales[a] > x.scales[b] or x.scales[a] == x.scales[b] and a < b
  end)
  for place, i in ipairs(order) do
    local scale, text = x.scales[i], atom_text(g, x.atoms[i])
    if math.abs(scale) ~= 1 or wide and place == 1 then
      text = ("%s * %d%s"):format(text, math.abs(scale), suffix)
    end
    parts[place] = place > 1 and (scale < 0 and " - " or " + ") .. text
      or scale < 0 and "-" .. M.operand(text) or text
  end
  if x.constant ~= 0 then
    parts[#parts + 1] = (x.constant < 0 and " - " or " + ") .. math.abs(x.constant)
  end
  return table.concat(parts)
end

M.index = text_of

---The condition that all the bounds hold, and all of `more`; nil if that is certain.
---@param g lunatile.Lowering
---@param bounds lunatile.Index[]
---@param ... string? More conditions.
---@return string?
function M.guard(g, bounds, ...)
  local parts = {}
  for _, bound in ipairs(index.in_doubt(bounds)) do
    if index.high(bound) < 0 then
      return "false"
    end
    ---@cast bound lunatile.Sum
    local below = 0 ---@type lunatile.Index
    for i, atom in ipairs(bound.atoms) do
      below = below + (bound.scales[i] < 0 and index.of_atom(atom) * -bound.scales[i] or 0)
    end
    parts[#parts + 1] = below == 0
      and ("%s >= %d"):format(text_of(g, bound - bound.constant), -bound.constant)
      or ("%s < %s"):format(text_of(g, below), text_of(g, bound + below + 1))
  end
  for i = 1, select("#", ...) do
    parts[#parts + 1] = select(i, ...) and M.operand((select(i, ...)))
  end
  return parts[1] and table.concat(parts, " && ")
end

---@param head string
---@param body string One statement, or several on their own lines.
---@return string
local function nested(head, body)
  local is_single = not body:find ";.*\n" and not body:find "^#"
  return head .. (is_single and "\n  " or " {\n  ") .. body:gsub("\n", "\n  ")
    .. (is_single and "" or "\n}")
end

---@param condition string?
---@param body string
---@return string
function M.guarded(condition, body)
  if not condition then
    return body
  end
  return nested((condition:find "^%b()$" and "if %s" or "if (%s)"):format(condition), body)
end

---@param name string
---@param first integer
---@param stop integer
---@param body string
---@return string
local function loop(name, first, stop, body)
  return nested(("#pragma unroll\nfor (int %s = %d; %s < %d; %s++)")
    :format(name, first, name, stop, name), body)
end

---Whether statements may declare a name: any but an assignment, a loop or a branch is taken to.
---@param body string
---@return boolean
local function may_declare(body)
  for line in ("\n" .. body):gmatch "\n([^%s#{}][^\n]*)" do
    if not (line:find "^[%w_]+%b[] = " or line:find "^for %(" or line:find "^if %(") then
      return true
    end
  end
  return false
end

---An unrolled loop. One of a single pass is just its body, since its variable is the index 0.
---@param name string
---@param count integer
---@param body string
---@return string
function M.unrolled(name, count, body)
  if count == 1 then
    return body:find ";.*\n" and may_declare(body) and nested("", body):sub(2) or body
  end
  return loop(name, 0, count, body)
end

---The same in up to three loops, if only the passes at its ends may fail the bounds. The compiler
---does not work that out.
---@param name string
---@param count integer
---@param bounds lunatile.Index[]
---@param careful string
---@param plain string The body for a pass in which the bounds hold.
---@return string
function M.peeled(name, count, bounds, careful, plain)
  ---@param pass integer
  ---@return boolean
  local function is_safe(pass)
    return not index.in_doubt(index.substitute_all(bounds,
      function(atom) return atom.name == name and pass or nil end))[1]
  end
  local middle = count // 2
  if count == 1 or not index.in_doubt(bounds)[1] or not is_safe(middle) then
    return M.unrolled(name, count, careful)
  end
  local first, stop = middle, middle + 1
  while first > 0 and is_safe(first - 1) do
    first = first - 1
  end
  while stop < count and is_safe(stop) do
    stop = stop + 1
  end
  ---@param from integer
  ---@param to integer
  ---@param body string
  ---@return string
  local function part(from, to, body)
    return from == to and "" or loop(name, from, to, body) .. "\n"
  end
  local text = part(0, first, careful) .. part(first, stop, plain) .. part(stop, count, careful)
  return text:sub(1, -2)
end

---Where a line is best broken: at the last of the loosest operators in its first COLUMNS, of those
---within the fewest brackets.
---@param line string
---@param start integer Of its code.
---@return integer? place Of a space.
local function best_break(line, start)
  local depth, least, best = 0, math.huge, nil
  for word, place in line:sub(1, COLUMNS + 1):gmatch "(%S+)() " do
    depth = depth + select(2, word:gsub("[([]", "")) - select(2, word:gsub("[)%]]", ""))
    local tightness = TIGHTNESS[word] or TIGHTNESS[word:match ",$"]
    if tightness and place > start + COLUMNS // 5 and 8 * depth + tightness <= least then
      least, best = 8 * depth + tightness, place
    end
  end
  return best
end

---Breaks long statements at spaces. One with a literal text, a comment or a directive stays whole.
---@param text string
---@return string
function M.wrapped(text)
  return (text:gsub("[^\n]+", function(line)
    if #line <= COLUMNS or line:find "[\"'#\\]" or line:find "/[/*]" then
      return nil
    end
    local lines, indent = {}, line:match "^ *" .. "    "
    while #line > COLUMNS do
      local place = best_break(line, #indent)
      if not place then
        break
      end
      lines[#lines + 1], line = line:sub(1, place - 1), indent .. line:sub(place + 1)
    end
    lines[#lines + 1] = line
    return table.concat(lines, "\n")
  end))
end

return M
