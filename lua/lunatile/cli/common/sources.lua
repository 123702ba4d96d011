---Where a subcommand's problems come from: an einsum with extents, a Lua list or a Tensile config.
local args = require "lunatile.support.args"
local einsums = require "lunatile.cli.common.einsums"
local devices = require "lunatile.tensor.device"
local lt = require "lunatile"
local tables = require "lunatile.support.tables"

local M = {}

local DEFAULT_TYPE = "bf16"

M.OPTIONS = {
  device = "text", type = args.sorted_keys(lt.types), ["out-type"] = args.sorted_keys(lt.types),
  alpha = "number", beta = "number", shard = "text",
}

M.USAGE = [[
PROBLEMS is one of:
  EINSUM EXTENTS...  row-major operands, as in 'mk,nk->mn' m=1,16,128:512:128 n=k=1024:8192:x2
  FILE.lua           a script that returns a list of problems
  FILE.yaml          a Tensile config; its kernel parameters are ignored
options:
  --device NAME      cuda, cuda:N or cpu; default: $LUNATILE_DEVICE, else cuda
  --type TYPE        of the inputs of an einsum with extents (default: bf16)
  --out-type TYPE    of its result (default: the promoted type)
  --alpha NUMBER     default: 1
  --beta NUMBER      default: 0, so that C is not read
  --shard I/N        take every Nth problem; let I run from 0 to N-1, or from 1 to N
]]

---@class lunatile.Case
---@field position integer Before sharding, from 1.
---@field name string
---@field types string
---@field sizes string
---@field note string? How what runs differs from what was asked for.
---@field request table For `lt.plan`, without a device.

---The device to measure, which never falls back to the CPU.
---@param values table
---@return lunatile.Device
function M.device(values)
  local ok, device = pcall(lt.device, values.device or devices.preferred() or "cuda")
  if not ok then
    args.fail("%s%s", device, values.device and "" or "; --device cpu runs on the CPU instead")
  end
  devices.check_timed(device, values.device and "--device" or "LUNATILE_DEVICE")
  return device
end

---The columns of a measurement of each case. Those of the cases' own text are as wide as the
---longest, and a table leaves one out if no case has any.
---@param cases lunatile.Case[]
---@param own lunatile.Column[] The subcommand's.
---@return lunatile.Column[]
function M.columns(cases, own)
  local function fitted(key)
    local width
    for _, case in ipairs(cases) do
      width = case[key] and math.max(width or 0, #case[key]) or width
    end
    return { key = key, width = math.min(width or 0, 60), detail = #cases > 0 and not width }
  end
  return args.joined(
    { { key = "problem", format = "%d" }, fitted "name", fitted "types", fitted "sizes" }, own,
    { { key = "flops", detail = true }, { key = "bytes", detail = true },
      { key = "device", detail = true }, { key = "reason" }, fitted "note" })
end

---A request's tensors stand only for their specs.
---@param item table
---@param values table
---@return table request
---@return string? sizes
local function copy_request(item, values)
  local request, sizes = {}, nil
  if item.extents ~= nil then
    args.expect(type(item[1]) == "string" and item[2] == nil, item[2] or item[1],
      "the only positional item beside extents", "an einsum string")
    args.expect(type(item.extents) == "table", item.extents, "extents", "a table")
    local inputs = item.type or values.type or DEFAULT_TYPE
    request, sizes = einsums.request(item[1], item.extents, inputs)
    request.type = item.out_type or values["out-type"]
  end
  local own = item.extents and { extents = true, type = true, out_type = true } or {}
  for key, value in pairs(item) do
    if key ~= "name" and key ~= "device" and not own[key] then
      request[key] = args.is_operand(value) and value:spec() or value
    end
  end
  return request, sizes
end

---@param item any
---@param values table
---@return lunatile.Case
local function to_case(item, values)
  item = args.class(item) == "TensileProblem" and { item } or item
  if type(item) == "table" and item.space ~= nil then -- A user's own kernel, for lt.tune.
    return { name = tostring(item.name or "kernel"), types = "", sizes = "", request = item }
  end
  args.expect(type(item) == "table" and item[1] ~= nil, item, "a problem",
    "an lt.problem, an lt.plan request, or {EINSUM, extents = {...}}")
  args.expect(item.name == nil or type(item.name) == "string", item.name, "name", "a string")
  local request, sizes = copy_request(item, values)
  local first = request[1]
  local case = { name = item.name or tostring(first), request = request }
  local tensile = args.class(first) == "TensileProblem"
  if tensile then
    case.name, case.note = item.name or first.name, first.note
    case.types, case.sizes = table.concat(first.types, ","), table.concat(first.sizes, ",")
  else
    local specs = tables.map(request, function(it) return args.is_operand(it) and it end)
    local types = tables.map(specs, function(spec) return spec:type() end)
    local shapes = tables.map(specs, function(spec) return tostring(spec:layout():shape()) end)
    local out = args.is_operand(request.out) and request.out:type() or request.type
    case.types = table.concat(types, ",") .. (out and "->" .. tostring(out) or "")
    case.sizes = sizes or table.concat(shapes, " ")
  end
  request.alpha = args.default(request.alpha, values.alpha)
  if not tensile or first.use_beta then
    request.beta = args.default(request.beta, values.beta)
  end
  return case
end

---Standard output is for the rows, so what a list prints goes to standard error.
---@param path string
---@return table[]
local function run_list(path)
  local function print_aside(...)
    local texts = table.pack(...)
    for i = 1, texts.n do
      texts[i] = tostring(texts[i])
    end
    io.stderr:write(table.concat(texts, "\t"), "\n")
  end
  local globals = setmetatable({ lt = lt, print = print_aside }, { __index = _G })
  local chunk, why = loadfile(path, "t", globals)
  io.output(io.stderr)
  local _ <close> = setmetatable({}, { __close = function() io.output(io.stdout) end })
  local items = (chunk or args.fail("%s", why))()
  if type(items) ~= "table" or #args.sorted_keys(items) ~= #items or type(items[1]) == "string" then
    args.fail("%s must return a list of problems, even for one: return {PROBLEM, ...}", path)
  end
  return items
end

---@param words string[]
---@return table[] items
---@return "einsum"|"list"|"config" kind
local function read_items(words)
  local first = words[1]
    or args.fail "name the problems: an einsum and its extents, FILE.lua or FILE.yaml"
  local suffix = first:lower():match "%.(%a+)$"
  local is_file = suffix == "lua" or suffix == "yaml" or suffix == "yml" or first:find "/"
  if not is_file and (#words > 1 or first:find "," or first:find "%->") then
    return tables.map(einsums.combinations(table.move(words, 2, #words, 1, {})),
      function(extents) return { first, extents = extents } end), "einsum"
  elseif #words > 1 then
    args.fail("only one file can be given, but %s follows %s", words[2], first)
  elseif suffix == "lua" then
    return run_list(first), "list"
  end
  return lt.problems(first), "config"
end

---Shard N is shard 0, so ranks from 0 and job numbers from 1 both cover everything once.
---@param text string?
---@return integer shard
---@return integer shards
local function read_shard(text)
  local shard, shards = (text or "0/1"):match "^(%d+)/(%d+)$"
  shard, shards = math.tointeger(tonumber(shard or "")), math.tointeger(tonumber(shards or ""))
  if not (shard and shards and shards >= 1 and shard <= shards) then
    args.fail("--shard must be I/N, with N at least 1 and I from 0 to N, got %q", text)
  end
  return shard % shards, shards --[[@as integer]]
end

---The same words and values always give the same cases.
---@param words string[]
---@param values table
---@return lunatile.Case[] cases Those of this shard.
---@return string[] notes What the user should know about how they will run.
function M.load(words, values)
  local shard, shards = read_shard(values.shard)
  local items, kind = read_items(words)
  local cases, typed = {}, false
  for position, item in ipairs(items) do
    typed = typed or type(item) == "table" and item.extents ~= nil
    if position % shards == shard then
      local ok, case = pcall(to_case, item, values)
      if not ok then
        args.fail("%s%s", kind == "list" and ("%s: problem %d: "):format(words[1], position) or "",
          case)
      end
      case.position, cases[#cases + 1] = position, case
    end
  end
  if #items == 0 then
    args.fail("%s has no problems", words[1])
  elseif not typed and (values.type or values["out-type"]) then
    args.fail("--type and --out-type are for an einsum with extents; %s gives its own types",
      words[1])
  end

  local notes = {}
  if kind == "config" then
    notes[1] = ("%s: its kernel parameters are ignored, as are its DataInitType settings"):format(
      words[1])
  end
  local beta = values.beta or 0
  notes[#notes + 1] = ("using alpha = %s and beta = %s%s"):format(values.alpha or 1, beta,
    kind == "list" and ", unless a problem says otherwise"
    or kind == "config" and beta ~= 0 and ", or beta = 0 where UseBeta is false" or "")
  if shards > 1 then
    notes[#notes + 1] = ("shard %s: %d of %d problems"):format(values.shard, #cases, #items)
  end
  return cases, notes
end

return M
