---Requests over row-major specs, from an einsum and the extents of its indices.
local args = require "lunatile.support.args"
local lt = require "lunatile"
local tables = require "lunatile.support.tables"

local M = {}

local MOST_PROBLEMS = 250000

---@param count number
local function check_count(count)
  if count > MOST_PROBLEMS then
    args.fail("the extents expand past the limit of %d problems", MOST_PROBLEMS)
  end
end

---Appends the values of `A`, `A:Z:STEP` or `A:Z:xFACTOR`.
---@param values integer[]
---@param item string
---@param word string
local function expand(values, item, word)
  local range = item:find ":" and item or ("%s:%s:1"):format(item, item)
  local from, to, times, by = range:match "^(%d+):(%d+):(x?)(%d+)$"
  local value, last, step = tonumber(from or ""), tonumber(to or ""), tonumber(by or "")
  if math.type(value) ~= "integer" or math.type(last) ~= "integer"
    or math.type(step) ~= "integer" then
    args.fail("%s: %q is not an extent, FIRST:LAST:STEP or FIRST:LAST:xFACTOR", word, item)
  elseif value > last or step == 0 or times == "x" and (step == 1 or value == 0) then
    args.fail("%s: %s does not rise from its first value to its last", word, item)
  end
  while value do
    values[#values + 1] = value
    check_count(#values)
    if times == "x" then
      value = value <= last // step and value * step or nil
    else
      value = value <= last - step and value + step or nil
    end
  end
end

---Every combination of the extents in words such as "m=1,16" and "n=k=128:4096:x2". The first
---word's vary fastest.
---@param words string[]
---@return table<string, integer>[]
function M.combinations(words)
  local all = { {} }
  for _, word in ipairs(words) do
    local names, list = word:match "^(.*=)(.*)$"
    if not names or names:gsub("%a=", "") ~= "" then
      args.fail("%q does not give an index its extents, as m=128 or n=k=1024,2048 does", word)
    end
    local letters, values = {}, {}
    for letter in names:gmatch "%a" do
      if all[1][letter] or names:find(letter .. ".*" .. letter) then
        args.fail("the index %s is given extents twice", letter)
      end
      letters[#letters + 1] = letter
    end
    for item in (list .. ","):gmatch "(.-)," do
      expand(values, item, word)
    end
    check_count(#all * #values)
    all = tables.crossed(all, letters, values)
  end
  return all
end

---@param text string
---@param extents table<string, integer>
---@param type string Of the inputs.
---@return table request
---@return string sizes As in "m=1 k=64 n=8".
function M.request(text, extents, type)
  if text == "conv" then
    args.fail "extents cannot describe a convolution: give its request, with specs, in a Lua list"
  end
  local inputs = text == "matmul" and "mk,kn" or text:gsub("%->.*", "")
  if inputs:find "[^%a, ]" then
    args.fail("%s: with extents, an einsum's indices must all be letters", text)
  end
  local request = { text } ---@type any[]
  local sizes, used = {}, {}
  for operand in (inputs .. ","):gmatch "(.-)," do
    local shape = {}
    for letter in operand:gmatch "%a" do
      if extents[letter] == nil then
        args.fail("%s: the index %s has no extent; give one, as in %s=1024", text, letter, letter)
      end
      shape[#shape + 1] = args.integer(extents[letter], "the extent of " .. letter, 0)
      sizes[#sizes + 1] = not used[letter] and ("%s=%d"):format(letter, shape[#shape]) or nil
      used[letter] = true
    end
    request[#request + 1] = lt.spec(type, #shape > 0 and lt.row_major(shape) or lt.layout(1))
  end
  for _, letter in ipairs(args.sorted_keys(extents)) do
    if not used[letter] then
      args.fail("%s has no index %s", text, letter)
    end
  end
  return request, table.concat(sizes, " ")
end

return M
