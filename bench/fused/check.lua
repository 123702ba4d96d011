---Compares samples of results with a reference. It reads memory a page at a time, with no kernel.
local lt = require "lunatile"
local core = require "lunatile.core"

local PAGE = 1024
local LEAST_SAMPLES, MOST_SAMPLES, MOST_READS, MOST_PAGES = 2, 200, 1e5, 2000
local PROBES = 500

---Half a unit in the last place, at most, with room for the arithmetic in f32 before it.
local ROUNDING = { f32 = 2e-5, bf16 = 2 ^ -8 + 2e-5, f16 = 2 ^ -11 + 2e-5, e4m3 = 2 ^ -4 + 2e-5 }

local Reader = {}
Reader.__index = Reader

function Reader:__call(...)
  local offset, run = self.layout(...), self.run
  local page = self.pages[offset // PAGE]
  if not page then
    local first = offset // PAGE * PAGE
    local layout = lt.layout(math.min(PAGE, self.layout:size() - first))
    local part <close> = self.tensor:view(layout, first)
    page = lt.device "cpu":tensor(part:type(), layout, { zero = false })
    core.transfer(page, part)
    self.pages[offset // PAGE], run.pages = page, run.pages + 1
  end
  run.reads = run.reads + 1
  return page:get(offset % PAGE)
end

---The last coordinate in the first sample, the first in the third, and otherwise any.
function Reader:pick()
  local coordinate, sample = {}, self.run.sample
  for mode, size in ipairs(self.shape) do
    coordinate[mode] = sample == 1 and size - 1 or sample == 3 and 0 or math.random(size) - 1
  end
  return table.unpack(coordinate)
end

function Reader:expect(expected, slack, ...)
  local got, run = self(...), self.run
  local is_close = math.abs(got - expected) <= self.rounding * math.abs(expected) + slack
  if not is_close then
    error(("%s(%s) is %s but should be %s"):format(self.name, table.concat({ ... }, ","), got,
      expected), 0)
  end
  run.errors, run.squares = run.errors + (got - expected) ^ 2, run.squares + expected ^ 2
end

---Raises if a sample is wrong, or if one of many more elements is NaN.
---@param reference function One of references.lua.
---@param arguments any[] Compact tensors, and numbers.
---@param results lunatile.Tensor[] Compact.
---@param most_samples integer?
---@return number error Relative, in the L2 norm.
return function(reference, arguments, results, most_samples)
  local run, values = { reads = 0, pages = 0, errors = 0, squares = 0 }, {}
  local function reader(tensor, name)
    local layout = tensor:layout()
    return setmetatable({ tensor = tensor, name = name, layout = layout, run = run, pages = {},
      shape = lt.product_each(layout), rounding = ROUNDING[tensor:type()] or 0 }, Reader)
  end
  for i, argument in ipairs(arguments) do
    values[i] = type(argument) == "number" and argument or reader(argument)
  end
  for i, result in ipairs(results) do
    table.insert(values, reader(result, "result " .. i))
    for _ = 1, math.min(PROBES, result:layout():size()) do
      local index = math.random(result:layout():size()) - 1
      local value = result:get(index)
      assert(value == value, ("result %d is NaN or unwritten at index %d"):format(i, index))
    end
  end
  for sample = 1, most_samples or MOST_SAMPLES do
    if sample <= LEAST_SAMPLES or run.reads < MOST_READS and run.pages < MOST_PAGES then
      run.sample = sample
      reference(table.unpack(values))
    end
  end
  return run.errors > 0 and math.sqrt(run.errors / run.squares) or 0
end
