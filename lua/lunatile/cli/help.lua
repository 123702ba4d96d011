---`help` at the prompt, and `lunatile help`: looks things up in the reference manual.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local display = require "lunatile.cli.prompt.display"
local lt = require "lunatile"
local manual = require "lunatile.cli.manual"
local tables = require "lunatile.support.tables"

local M = { summary = "give the law and an example of a function or method" }

M.usage = [[
usage: lunatile help [TOPIC]
TOPIC is a function (composition), a method (Tensor:fill), a class (Tensor) or an area (algebra).
Without one, this lists the areas.
  --markdown  print the whole reference manual
]]

local WIDTH = 80

---@param wanted fun(name: string, area: lunatile.ManualArea): any
---@return string[] names
---@return lunatile.ManualEntry[] entries
local function search(wanted)
  local names, entries = {}, {}
  for _, area in ipairs(manual.areas()) do
    for _, entry in ipairs(area.entries) do
      for _, name in ipairs(entry.names) do
        if wanted(name, area) then
          names[#names + 1] = name:gsub("^lt%.", "")
          entries[#entries + 1] = entries[#entries] ~= entry and entry or nil
        end
      end
    end
  end
  return names, entries
end

---@param text string Markdown.
---@return string
local function prose(text)
  local lines = {}
  for word in text:gsub("`", ""):gsub("%[([^]]*)%]%(([%w-]+%.md)[^)]*%)", "docs/%2"):gmatch "%S+" do
    if #lines > 0 and #lines[#lines] + #word < WIDTH then
      lines[#lines] = lines[#lines] .. " " .. word
    else
      lines[#lines + 1] = "  " .. word
    end
  end
  return table.concat(lines, "\n")
end

---@param entry lunatile.ManualEntry
---@return string
local function describe(entry)
  return ("%s\n\n%s\n\nExample:\n  %s"):format(table.concat(entry.signatures, "\n"),
    prose(entry.law), entry.example:gsub("\n", "\n  "))
end

---@return string
local function overview()
  local lines = {
    'Ask for a function, help(composition); a method, help "Tensor:fill"; the methods',
    'of a value, help(layout{4, 8}); or one of these areas, help "algebra".\n',
  }
  for _, area in ipairs(manual.areas()) do
    lines[#lines + 1] = ("  %-12s%s"):format(area.name, area.introduction:match "^[^.]*")
  end
  return table.concat(lines, "\n")
end

---@param class string
---@return string?
local function methods_of(class)
  local names = core.classes[class] and args.sorted_keys(core.classes[class])
    or search(function(name) return name:match "^(%w+):" == class end)
  return names[1] and ("Methods of %s:\n%s"):format(class, display.columns(names, WIDTH))
end

---@param topic string
---@return string?
local function by_name(topic)
  local short = topic:match "[%w_]*$"
  local class = topic:match "^(%u%w*)[.:]"
  for _, wanted in ipairs {
    function(name) return name == (class and class .. ":" .. short or topic) end,
    function(name) return name == "lt." .. short and not topic:find "^%l*:" end,
    function(name) return name:match ":(.*)" == short end,
    function(name) return name == "lt." .. short end,
  } do
    local _, entries = search(wanted)
    if entries[1] then
      return table.concat(tables.map(entries, describe), "\n\n")
    end
  end
  return methods_of(topic)
end

---@param topic string
---@return string?
local function by_area(topic)
  local found
  local names = search(function(_, area)
    found = area.name == topic and area or found
    return area.name == topic
  end)
  return found and ("%s\n\n%s\n\n%s"):format(found.title, prose(found.introduction),
    display.columns(names, WIDTH))
end

---@param value any
---@return string?
local function by_value(value)
  for name, public in pairs(lt) do
    if rawequal(public, value) then
      return by_name("lt." .. name)
    end
  end
  for class, methods in pairs(core.classes) do
    for name, method in pairs(methods) do
      if rawequal(method, value) then
        return by_name(class .. ":" .. name)
      end
    end
  end
  return args.class(value) and methods_of(args.class(value) --[[@as string]])
end

---@param topic any
---@return string? text
---@return string? why Why there is none.
local function look_up(topic)
  if type(topic) ~= "string" then
    return topic == lt and overview() or by_value(topic),
      "the manual has no entry for " .. core.describe(topic)
  end
  local area, entry = by_area(topic), by_name(topic)
  if area or entry then
    return area and entry and area .. "\n\n" .. entry or area or entry
  end
  local similar = search(function(name) return name:lower():find(topic:lower(), 1, true) end)
  return nil, ("the manual has no entry for %s%s"):format(core.describe(topic),
    similar[1] and ". It has:\n" .. display.columns(similar, WIDTH) or "")
end

---The prompt's `help`, which also prints as the overview.
M.at_prompt = setmetatable({}, {
  __tostring = overview,
  __call = function(self, ...)
    local topic = ...
    if select("#", ...) == 0 or topic == self then
      print(overview())
    elseif topic == nil then
      print 'that name has no value; help "name", in quotes, searches the manual'
    else
      local text, why = look_up(topic)
      print(text or why)
    end
  end,
})

---@param arguments string[]
---@param find fun(name: string): lunatile.Subcommand?
---@return integer status
function M.run(arguments, find)
  if #arguments > 1 then
    io.stderr:write(M.usage)
    return 2
  elseif arguments[1] == "--markdown" then
    io.stdout:write(manual.page())
  elseif arguments[1] then
    local text, why = look_up(arguments[1])
    local command = find(arguments[1])
    if command and command.summary then
      text = (text and text .. "\n\n" or "") .. command.usage:gsub("\n*$", "", 1)
    end
    print(text or error(why, 0))
  else
    print(overview())
  end
  return 0
end

return M
