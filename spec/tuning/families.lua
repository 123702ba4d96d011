---Families for the tuning specs. They run on the CPU, and take only f64 products with their K.
local lt = require "lunatile"

local M = {}

---A request for such a product.
function M.request(k, fields)
  local request = fields or {}
  local m = request.m or 24
  request[1], request.m, request.device = "mk,nk->mn", nil, "cpu"
  request[2] = lt.spec("f64", lt.row_major { m, k })
  request[3] = lt.spec("f64", lt.row_major { 16, k })
  return request
end

---Gives each spec an empty store of its own, in use until it ends.
---@return fun(): lunatile.Store
function M.fresh_stores(before_each, after_each)
  local usual, store
  before_each(function()
    usual = lt.records()
    store = lt.records(require("spec.support").temp_dir() .. "/records.sqlite"):use()
  end)
  after_each(function() usual:use() end)
  return function() return store end
end

---The rows' statuses, by the label of their configs.
function M.statuses(rows)
  local statuses = {}
  for _, row in ipairs(rows) do
    if row.config and row.config.label then
      statuses[row.config.label] = row.status
    end
  end
  return statuses
end

---A plan that multiplies `config.passes` times, unless `config.flaw` names a way to go wrong.
function M.build(problem, config)
  local operands, dev = problem.operands, problem.device
  local function product(out)
    return lt.plan { problem.text, operands.a, operands.b, out = out, device = dev,
      family = "reference_contraction" }
  end
  local steps = {}
  for i = 1, config.passes or 1 do
    steps[i] = { product(operands.out) }
  end
  if config.flaw == "scaled" then
    steps = { { product(operands.out), { alpha = 1.001, beta = 0, c = false } } }
  elseif config.flaw == "adds" then -- Right if out starts as zeros.
    steps = { { product(operands.out), { alpha = 1, beta = 1, c = "out" } } }
  elseif config.flaw == "partial" then -- Leaves out the last row.
    local function shorter(operand)
      local shape = operand:layout():shape()
      return lt.spec("f64", lt.row_major { shape[1] - 1, shape[2] })
    end
    steps = { { lt.plan { problem.text, shorter(operands.a), operands.b,
      out = shorter(operands.out), device = dev, family = "reference_contraction" } } }
  elseif config.flaw == "unbuildable" then
    error "it cannot be built"
  end
  return steps
end

---Registers a family whose model believes each config's `guess`. Those marked `wide` are offered
---only for tuning.
function M.register(name, k, configs, fields)
  local family = fields or {}
  family.name, family.operation = name, "contraction"
  family.options = { "passes", "guess", "flaw", "wide", "label" }
  function family.accepts(problem)
    return problem.device:info().kind == "cpu" and problem.operands.a:type() == "f64"
      and problem.k == k, "it takes other products"
  end
  function family.configs(_, _, wide)
    local list = {}
    for _, config in ipairs(configs) do
      list[#list + 1] = (wide or not config.wide) and config or nil
    end
    return list
  end
  function family.cost(_, config)
    return config.guess and config.guess * 1e-12, "it has no guess"
  end
  family.build = family.build or M.build
  lt.register(family)
end

return M
