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

---@param words string|string[] A list, or a text with spaces between them.
---@return table<string, true>
function M.set(words)
  local members = {}
  for _, word in ipairs(type(words) == "table" and words or {}) do
    members[word] = true
  end
  for word in (type(words) == "string" and words or ""):gmatch "%S+" do
    members[word] = true
  end
  return members
end

---@param list {name: string}[]
---@return table<string, any>
function M.by_name(list)
  local named = {}
  for _, item in ipairs(list) do
    named[item.name] = item
  end
  return named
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

---The positions of the numbers, from the lowest up. Equal ones keep their order.
---@param ranks number[]
---@return integer[]
function M.order(ranks)
  local places = {}
  for i = 1, #ranks do
    places[i] = i
  end
  table.sort(places, function(i, j)
    return ranks[i] < ranks[j] or ranks[i] == ranks[j] and i < j
  end)
  return places
end

---Items of equal rank keep their order.
---@generic T
---@param list T[]
---@param rank fun(item: T): number
---@return T[]
function M.sorted_by(list, rank)
  return M.map(M.order(M.map(list, rank)), function(place) return list[place] end)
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
