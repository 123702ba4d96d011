local lt = require "lunatile"
local oracle = require "spec.problem.tensile_oracle"
local support = require "spec.support"
local on_devices = support.on_devices(it, pending)

local function vector(dev, values)
  local tensor = dev:tensor("f32", lt.layout(#values))
  for i, value in ipairs(values) do
    tensor:set(i - 1, value)
  end
  return tensor
end

local function run(dev, problem, a, b)
  local out = select(3, problem:tensors(dev))
  oracle.flat(out):fill(0 / 0)
  a, b = vector(dev, a), vector(dev, b)
  lt.plan { problem, a, b, out = out } { a, b, out = out }
  local values = {}
  for i = 1, out:layout():size() do
    values[i] = oracle.flat(out):get(i - 1)
  end
  return values
end

local function line(outputs, stride, pad_end, mirrored)
  return lt.problem({
    OperationType = "TensorContraction", DataType = "s", NumIndicesC = 2,
    IndexAssignmentsA = { 0, 2 }, IndexAssignmentsB = { 2, 1 }, ZeroPadA = { { 0, 2, 1, pad_end } },
    MirrorDimsA = mirrored,
  }, { sizes = { outputs, 1, 3 }, stridesA = { stride, 1 } })
end

describe("a zero-padded problem", function()
  local signal, taps = { 1, 2, 3, 4, 5 }, { 1, 10, 100 }

  on_devices("convolves a line", function(dev)
    assert.same({ 210, 321, 432, 543, 54 }, run(dev, line(5, 1, 1), signal, taps))
  end)

  on_devices("mirrors before it pads", function(dev)
    assert.same({ 12, 123, 234, 345, 450 }, run(dev, line(5, 1, 1, { 2 }), signal, taps))
  end)

  on_devices("strides its anchor, and is refused if that reads past the end", function(dev)
    assert.same({ 210, 432, 54 }, run(dev, line(3, 2, 2), signal, taps))
    support.refuses(function() run(dev, line(3, 2, 1), signal, taps) end, "would leave its buffer")
  end)

  on_devices("convolves an image that is padded left and below", function(dev)
    local problem = lt.problem({
      OperationType = "TensorContraction", DataType = "s", NumIndicesC = 3,
      IndexAssignmentsA = { 3, 0, 4, 1 }, IndexAssignmentsB = { 3, 4, 2 },
      ZeroPadA = { { 0, 3, 1, 0 }, { 1, 4, 0, 3 } },
    }, { sizes = { 3, 3, 1, 2, 2 }, stridesA = { 1, 1, 3, 3 } })
    assert.same({ 4010, 5421, 6532, 7040, 8754, 9865, 70, 87, 98 },
      run(dev, problem, { 1, 2, 3, 4, 5, 6, 7, 8, 9 }, { 1, 10, 100, 1000 }))
  end)

  on_devices("may pad, mirror and conjugate both inputs", function(dev)
    oracle.check(dev, lt.problem({
      OperationType = "TensorContraction", DataType = "c", NumIndicesC = 3,
      IndexAssignmentsA = { 0, 3, 4, 2 }, IndexAssignmentsB = { 4, 1, 3, 2 },
      ZeroPadA = { { 0, 3, 2, 1 } }, ZeroPadB = { { 1, 4, 1, 3 } }, MirrorDimsA = { 4 },
      MirrorDimsB = { 3, 4 }, ComplexConjugateA = true, ComplexConjugateB = true,
    }, { sizes = { 6, 5, 2, 3, 4 }, stridesA = { 1, 1, 9 }, stridesB = { 1, 2, 14 } }))
  end)

  on_devices("counts the pads of 4xi8 in whole elements", function(dev)
    oracle.check(dev, lt.problem({
      DataType = "4xi8", DestDataType = "i", ZeroPadA = { { 0, 2, 1, 2 } }, MirrorDimsA = { 2 },
    }, { sizes = { 6, 5, 3 }, stridesA = { 1, 1 } }))
  end)

  it("is refused at planning if a list of sizes leaves a pad open", function()
    local problem = lt.problem({ DataType = "s", ZeroPadA = { { 0, 2, -1, 1 } } }, { 5, 1, 3 })
    support.refuses(function() lt.plan { problem, device = "cpu" } end,
      "padStart/padEnd for [[0, 2, -1, 1]] must be specified")
  end)
end)
