---The examples that are written in Lua, each with the buffers of a case.
local lt = require "lunatile"
local workload = require "bench.workload"

local M = {}

---@class bench.LanguageCase
---@field name string
---@field group string
---@field example string
---@field type string
---@field sizes integer[]
---@field variant "plain"|"causal"|"padded"|"extent"
---The last plans for any first size up to twice its own.

---@class bench.Example What an example's file returns.
---@field kernel lunatile.LuaKernel
---@field verify (fun(...): number)? It takes the kernel's arguments.
---@field tables function?

---@class bench.Problem
---@field case bench.LanguageCase
---@field inputs lunatile.Layout[] Of the tensors that each set of buffers has its own of.
---@field out lunatile.Layout
---@field shared (fun(dev: lunatile.Device, example: bench.Example): ...)? Makes the other inputs.
---@field varying table<integer, boolean>? The arguments whose first size may be an extent.
---@field causal boolean?
---@field flops number? Unless memory bounds it.

local matrix = lt.row_major

---Each takes the case and its sizes.
---@type table<string, fun(case: bench.LanguageCase, ...: integer): table>
local PROBLEMS = {}

function PROBLEMS.transpose(_, rows, columns)
  return { inputs = { matrix { rows, columns } }, out = matrix { columns, rows } }
end

function PROBLEMS.rmsnorm(case, rows, width)
  return { inputs = { matrix { rows, width } }, out = matrix { rows, width },
    varying = { true, false, true },
    shared = function(dev) return dev:tensor(case.type, lt.layout { width }):randn(0) end }
end

---Every page is full, so that all of the cache is written.
function PROBLEMS.rotary(_, sequences, length, heads, features, page_size)
  return { inputs = { matrix { sequences * length, heads, features } },
    out = matrix { sequences * length // page_size, page_size, heads, features },
    shared = function(dev, example)
      return example.tables(dev, sequences, length, features, page_size)
    end }
end

function PROBLEMS.stencil(_, rows, columns)
  return { inputs = { matrix { rows, columns } }, out = matrix { rows, columns } }
end

function PROBLEMS.gemm(_, m, n, k)
  return { inputs = { matrix { m, k }, matrix { n, k } }, out = matrix { m, n },
    varying = { true, false, true }, flops = 2.0 * m * n * k }
end

---By convention, a causal mask halves the operations.
function PROBLEMS.attention(case, batch, heads, length, features)
  local layout, causal = matrix { batch, heads, length, features }, case.variant == "causal"
  return { inputs = { layout, layout, layout }, out = layout, causal = causal,
    flops = (causal and 2.0 or 4.0) * layout:size() * length }
end

---@param case bench.LanguageCase
---@return bench.Problem
function M.of(case)
  local problem = PROBLEMS[case.example](case, table.unpack(case.sizes))
  problem.case = case
  return problem
end

---Runs an example's file as `require` would, but keeps all that it returns.
---@param root string
---@param name string
---@param edit (fun(text: string): string)?
---@return bench.Example
function M.example(root, name, edit)
  local path = ("%s/examples/%s.lua"):format(root, name)
  local file <close> = assert(io.open(path))
  local text = file:read "a"
  local chunk = assert(load(edit and edit(text) or text, "@" .. path))
  local kernel, verify, tables = chunk("examples." .. name)
  return { kernel = kernel, verify = verify, tables = tables }
end

---A problem's buffers on a device.
---@class bench.Instance
---@field problem bench.Problem
---@field dev lunatile.Device
---@field load bench.Workload
---@field arguments lunatile.Tensor[][] For each set.
---@field bytes integer What a launch must move: each tensor, once.
local Instance = {}
Instance.__index = Instance

---@param problem bench.Problem
---@param example bench.Example
---@param dev lunatile.Device
---@param rotated_bytes integer?
---@return bench.Instance
function M.instance(problem, example, dev, rotated_bytes)
  local load = workload.new(dev, problem.case.type, problem.inputs, problem.out, rotated_bytes)
  local self = setmetatable({ problem = problem, dev = dev, load = load, arguments = {},
    bytes = load.bytes }, Instance)
  local shared = problem.shared and { problem.shared(dev, example) } or {}
  for _, tensor in ipairs(shared) do
    self.bytes = self.bytes + tensor:layout():size() * lt.types[tensor:type()].bytes
  end
  for i, set in ipairs(load.sets) do
    self.arguments[i] = table.move(shared, 1, #shared, #set + 1, { table.unpack(set) })
    table.insert(self.arguments[i], set.out)
  end
  return self
end

---@param kernel lunatile.LuaKernel
---@param dev lunatile.Device? If not that of the buffers.
---@return lunatile.Plan
function Instance:plan(kernel, dev)
  local problem, given = self.problem, {}
  for i, tensor in ipairs(self.arguments[1]) do
    given[i] = tensor:spec()
    if problem.case.variant == "extent" and problem.varying[i] then
      local rows, columns = table.unpack(tensor:layout():shape())
      given[i] = lt.spec(tensor:type(), matrix { lt.extent("rows", 1, 2 * rows), columns })
    end
  end
  given[#given + 1] = problem.causal
  given[#given + 1] = { device = dev or self.dev }
  return kernel:plan(table.unpack(given))
end

---Launches a plan on the first set and checks it. Raises if it is wrong.
---@param name string
---@param plan lunatile.Plan
---@param example bench.Example
---@return bench.Contender contender With its `error`.
function Instance:checked(name, plan, example)
  local contender = { name = name, launch = function(set) plan(self.arguments[set]) end }
  contender.error = self.load:check(contender, function(set)
    if not example.verify then
      return workload.verify("mk,nk->mn", set, nil, true)
    end
    local arguments = { table.unpack(self.arguments[1]) }
    arguments[#arguments + 1] = self.problem.causal
    return example.verify(table.unpack(arguments))
  end)
  return contender
end

function Instance:__close() self.load:__close() end

return M
