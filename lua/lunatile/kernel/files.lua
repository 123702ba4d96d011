---Finds the text of a kernel and of its headers.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local read = require("lunatile.support.files").read

local M = {}

local MAX_TEXT_BYTES = 16 << 20

---The same text, whichever editor saved it.
---@param text any
---@param what string
---@return string
local function normalize(text, what)
  if #check.text(text, what) > MAX_TEXT_BYTES then
    args.fail("%s passes the limit of %d bytes of CUDA source", what, MAX_TEXT_BYTES)
  end
  if text:sub(1, 3) == "\u{feff}" then
    text = text:sub(4)
  end
  return text:find("\r", 1, true) and text:gsub("\r\n?", "\n") or text
end

---@param path string
---@return string
local function folder_of(path)
  return path:match "^(.+)/" or path:match "^/" or "."
end

---@class lunatile.KernelText
---@field text string
---@field label string What the compiler's messages call it.
---@field folder string? Where the files that it includes are.

---@param name string
---@param script string?
---@return lunatile.KernelText
local function find_file(name, script)
  local built_in = name:match "^lunatile:(.*)"
  if built_in then
    local text = core.embedded("kernels/" .. built_in)
    args.expect(text, name, "kernel: file", "one of Lunatile's own kernels")
    return { text = normalize(text, name), label = name }
  end

  local paths, failures = { name }, {}
  if script and folder_of(script) ~= "." and name:sub(1, 1) ~= "/" then
    paths = { folder_of(script) .. "/" .. name, name }
  end
  for i, path in ipairs(paths) do
    local text, why = read(path, MAX_TEXT_BYTES)
    if text then
      return { text = normalize(text, path), label = path, folder = folder_of(path) }
    end
    failures[i] = why
  end
  args.fail("kernel: cannot read the file (%s)", table.concat(failures, "; "))
  error "unreachable"
end

---@param description lunatile.KernelDescription
---@return lunatile.KernelText
function M.main(description)
  if (description.source == nil) == (description.file == nil) then
    args.fail("kernel %s: give either source or file", description.name)
  end
  local script = core.calling_script()
  if description.file ~= nil then
    return find_file(check.text(description.file, "kernel: file"), script)
  end
  return {
    text = normalize(description.source, "kernel: source"),
    label = "source of " .. description.name,
    folder = script and folder_of(script),
  }
end

---@param headers any
---@return string[] names_and_texts Alternating, in a fixed order.
function M.headers(headers)
  headers = check.map(headers, "kernel: headers")
  local list = {}
  for _, name in ipairs(args.sorted_keys(headers)) do
    args.expect(type(name) == "string" and name:find '^[^%c"<>]+$' and not name:find "^lunatile/",
      name, "kernel: a header's name", "a file name outside lunatile/")
    list[#list + 1] = name
    list[#list + 1] = normalize(headers[name], "kernel: header " .. name)
  end
  return list
end

return M
