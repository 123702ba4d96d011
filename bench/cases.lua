---The tables of benchmark cases: a line for each, with columns separated by tabs.
local M = {}

---@alias bench.Reader fun(text: string): any, string? The value, or nil and what was expected.
---@alias bench.Column [string, bench.Reader]

---@type bench.Reader
function M.text(text)
  return text
end

---@param least integer
---@return bench.Reader
function M.integer(least)
  return function(text)
    local value = text:find "^%d+$" and math.tointeger(tonumber(text))
    return value and value >= least and value or nil, "an integer of at least " .. least
  end
end

---@param ... string
---@return bench.Reader
function M.one_of(...)
  local choices = { ... }
  return function(text)
    for _, choice in ipairs(choices) do
      if text == choice then
        return text
      end
    end
    return nil, "one of " .. table.concat(choices, ", ")
  end
end

---Reads items separated by commas.
---@param read bench.Reader
---@return bench.Reader
function M.list(read)
  return function(text)
    local items = {}
    for item in (text .. ","):gmatch "%s*([^,]-)%s*," do
      local value, expected = read(item)
      if value == nil then
        return nil, "a list, each item " .. expected
      end
      items[#items + 1] = value
    end
    return items
  end
end

---@param line string
---@param columns bench.Column[]
---@param where string
---@return table
local function read_case(line, columns, where)
  local fields = {}
  for field in (line .. "\t"):gmatch " *([^\t]-) *\t" do
    fields[#fields + 1] = field
  end
  if #fields ~= #columns then
    error(("%s: expected %d columns separated by tabs, got %d"):format(where, #columns, #fields), 0)
  end
  local case = { where = where, line = table.concat(fields, "\t") }
  for i, column in ipairs(columns) do
    local value, expected = column[2](fields[i])
    if value == nil then
      error(("%s: %s must be %s, got %q"):format(where, column[1], expected, fields[i]), 0)
    end
    case[column[1]] = value
  end
  return case
end

---Reads a table. Blank lines, lines that start with #, carriage returns and a byte-order mark
---are ignored. Each case has a field for each column, its `line`, and `where` that is.
---@param path string
---@param columns bench.Column[] One is called "name".
---@return table[]
function M.read(path, columns)
  local file <close>, why = io.open(path, "rb")
  if not file then
    error("cannot read " .. why, 0)
  end
  local cases, seen, number = {}, {}, 0
  for line in (file:read "a":gsub("^\u{FEFF}", "") .. "\n"):gmatch "([^\n]*)\n" do
    number = number + 1
    if line:find "^%s*[^%s#]" then
      local case = read_case(line:match "^(.-)%s*$", columns, ("%s:%d"):format(path, number))
      if seen[case.name] then
        error(("%s: %s is already on line %d"):format(case.where, case.name, seen[case.name]), 0)
      end
      seen[case.name] = number
      cases[#cases + 1] = case
    end
  end
  return cases
end

---The cases that have one of these names or groups, in the table's order; all if none is given.
---@param cases table[]
---@param names string[]
---@return table[]
function M.select(cases, names)
  local wanted, found, known, selected = {}, {}, {}, {}
  for _, name in ipairs(names) do
    wanted[name] = true
  end
  for _, case in ipairs(cases) do
    for _, name in ipairs { case.name, case.group } do
      known[#known + 1] = not found[name] and name or nil
      found[name] = true
    end
    if #names == 0 or wanted[case.name] or wanted[case.group] then
      selected[#selected + 1] = case
    end
  end
  for _, name in ipairs(names) do
    if not found[name] then
      error(("no case or group is called %s (known: %s)"):format(name, table.concat(known, " ")), 0)
    end
  end
  return selected
end

---The requested cases of bench/SUITE.tsv.
---@param request bench.Request
---@param suite string
---@param columns bench.Column[]
---@return table[]
function M.load(request, suite, columns)
  return M.select(M.read(("%s/bench/%s.tsv"):format(request.root, suite), columns), request.names)
end

return M
