---Operations on lists and maps. Each gives a new table.
local M = {}

---@generic T
---@param list T[]
---@param transform fun(item: T): any An item for which it gives nil or false is left out.
---@return any[]
function M.map(list, transform)
  local mapped = {}
  for _, item in ipairs(list) do
    mapped[#mapped + 1] = transform(item) or nil
  end
  return mapped
end

---@param words string Separated by spaces.
---@return table<string, true>
function M.set(words)
  local members = {}
  for word in words:gmatch "%S+" do
    members[word] = true
  end
  return members
end

---The fields of all the tables. Of two with one key, the later stays.
---@param ... table
---@return table
function M.merged(...)
  local merged = {}
  for _, fields in ipairs { ... } do
    for key, value in pairs(fields) do
      merged[key] = value
    end
  end
  return merged
end

---Items of equal rank keep their order.
---@generic T
---@param list T[] Of distinct items.
---@param rank fun(item: T): number
---@return T[]
function M.sorted_by(list, rank)
  local sorted, ranks, places = {}, {}, {}
  for i, item in ipairs(list) do
    sorted[i], ranks[item], places[item] = item, rank(item), i
  end
  table.sort(sorted, function(a, b)
    return ranks[a] < ranks[b] or ranks[a] == ranks[b] and places[a] < places[b]
  end)
  return sorted
end

---Each of the maps with each of the values, under all of `keys`. The maps vary faster.
---@param maps table[]
---@param keys string[]
---@param values any[]
---@return table[]
function M.crossed(maps, keys, values)
  local crossed = {}
  for i = 0, #maps * #values - 1 do
    crossed[i + 1] = M.merged(maps[i % #maps + 1])
    for _, key in ipairs(keys) do
      crossed[i + 1][key] = values[i // #maps + 1]
    end
  end
  return crossed
end

return M
