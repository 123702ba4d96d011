local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local on_devices = support.on_devices(it, pending)
local L, rows, cpu = lt.layout, lt.row_major, tensors.cpu

local function sizes(layout)
  local list = {}
  for mode = 1, layout:rank() do
    list[mode] = layout:inner():mode(mode - 1):size()
  end
  return list
end

local function coordinates(index, shape)
  local list = {}
  for mode, extent in ipairs(shape) do
    list[mode], index = index % extent, index // extent
  end
  return list
end

---Adds every product of a filter tap with the input under it.
local function by_definition(x, w, out_layout, options)
  local input, filter, output = sizes(x:layout()), sizes(w:layout()), sizes(out_layout)
  local last, list = #input, {}
  for i = 1, out_layout:size() do
    local place, sum = coordinates(i - 1, output), 0
    for j = 0, w:layout():size() - 1 do
      local tap = coordinates(j, filter)
      local at, inside = { place[1], [last] = tap[last] }, tap[1] == place[last]
      for mode = 2, last - 1 do
        at[mode] = place[mode] * options.stride[mode - 1] + tap[mode] * options.dilation[mode - 1]
          - options.padding[mode - 1]
        inside = inside and at[mode] >= 0 and at[mode] < input[mode]
      end
      sum = sum + (inside and x:get(table.unpack(at, 1, last)) * w:get(j) or 0)
    end
    list[i] = sum
  end
  return list
end

describe("lt.conv", function()
  on_devices("slides the filter without flipping it", function(dev)
    local x = tensors.of(dev, "f32", { 1, 2, 3, 4, 5 }, L { 1, 5, 1 })
    local w = tensors.of(dev, "f32", { 1, 10, 100 }, L { 1, 3, 1 })
    assert.same({ 321, 432, 543 }, tensors.list(lt.conv(x, w)))
    assert.same({ 210, 321, 432, 543, 54 }, tensors.list(lt.conv(x, w, { padding = 1 })))
    assert.same({ 210, 432, 54 }, tensors.list(lt.conv(x, w, { padding = 1, stride = 2 })))
    assert.same({ 531 }, tensors.list(lt.conv(x, w, { dilation = 2 })))
    assert.same({ 0, 0 }, tensors.list(lt.conv(x:view(L { 1, 0, 1 }), w, { padding = 2 })))
  end)

  for _, case in ipairs {
    { "images", rows { 2, 6, 5, 3 }, rows { 4, 3, 2, 3 }, { 2, 1 }, { 1, 2 }, { 1, 2 } },
    { "channels first", L "(2,5,5,3):(75,5,1,25)", L { 2, 3, 3, 3 }, { 1, 1 }, { 1, 0 }, { 1, 1 } },
    { "volumes", rows { 1, 3, 4, 4, 2 }, rows { 2, 2, 2, 3, 2 }, { 1, 2, 1 }, { 1, 0, 1 },
      { 2, 1, 1 } },
    { "a reversed input", L "(2,7,2):(14,-2,1)", rows { 3, 2, 2 }, { 3 }, { 4 }, { 1 } },
    { "a swizzled input with split modes",
      lt.composition(lt.swizzle(1, 1, 2), L "(2,(2,4),2):(16,(8,2),1)"), rows { 3, 3, 2 }, { 1 },
      { 2 }, { 2 } },
  } do
    on_devices("handles " .. case[1] .. ", with no workspace", function(dev)
      local x = tensors.make(cpu, "f32", case[2], tensors.pattern(1))
      local w = tensors.make(cpu, "f32", case[3], tensors.pattern(2))
      local options =
        { stride = case[4], padding = case[5], dilation = case[6], workspace_limit = 0 }
      local out = lt.conv(tensors.move(x, dev), tensors.move(w, dev), options)
      assert.same(by_definition(x, w, out:layout(), options), tensors.list(out))
      local verdict = lt.verify { "conv", x, w, out = out, stride = case[4], padding = case[5],
        dilation = case[6] }
      assert(verdict.ok, verdict.message)
    end)
  end

  it("names the cause of bad input", function()
    local x, w = cpu:tensor("f32", rows { 1, 4, 4, 3 }), cpu:tensor("f32", rows { 2, 3, 3, 3 })
    for _, case in ipairs {
      { w, { stride = 0 }, "stride must be an integer of at least 1" },
      { w, { padding = { 1 } }, "padding must be an integer or a list of 2" },
      { w, { padding = -1 }, "at least 0" },
      { w, { padding = math.maxinteger }, "64 bits" },
      { w, { dilation = 2 }, "a window of 3 with dilation 2 does not fit an input of 4" },
      { w, { out = cpu:tensor("f32", rows { 1, 4, 4, 2 }) }, "2 in the result but 4 in out" },
      { w:view(rows { 2, 3, 3, 2 }), {}, "3 channels but the filter has 2" },
      { w:view(rows { 2, 3, 3 }), {}, "the same one to three spatial modes" },
    } do
      support.refuses(function() lt.conv(x, case[1], case[2]) end, case[3])
    end
  end)
end)

describe("a problem with its own strides", function()
  local function sliding(stride, pad_end)
    return lt.problem({
      OperationType = "TensorContraction", DataType = "S", NumIndicesC = 2,
      IndexAssignmentsA = { 0, 2 }, IndexAssignmentsB = { 2, 1 },
      ZeroPadA = { { 0, 2, 1, pad_end } },
    }, { sizes = { 3, 1, 3 }, stridesA = { stride, 1 } })
  end

  on_devices("is refused if a padded read would leave the buffer", function(dev)
    local a, b = tensors.of(dev, "f32", { 1, 2, 3, 4, 5 }), tensors.of(dev, "f32", { 1, 10, 100 })
    support.refuses(function() lt.einsum(sliding(2, 1), a, b) end,
      "0 to 5 of a", "leave its buffer")
    assert.same({ 210, 432, 54 }, tensors.list(lt.einsum(sliding(2, 2), a, b)))
  end)

  it("needs exactly the elements that it reads", function()
    for stride = 0, 7 do
      for pad_end = 0, 12 do
        local count, edge = 0, 3 * stride + 2 - pad_end
        for i = 0, 8 do
          local position = i // 3 * stride + i % 3
          count = math.max(count, position < edge and position or 0)
        end
        assert.equal(L(count), sliding(stride, pad_end):specs().a:layout())
      end
    end
  end)

  it("takes flat tensors, but none with other gaps or another type", function()
    local problem, flat = sliding(2, 2), cpu:tensor("f32", L(20))
    local out = cpu:tensor("f32", L(4)):fill(7)
    assert.same({ 0, 0, 0, 7 }, tensors.list(lt.einsum(problem, flat, flat, { out = out })))
    support.refuses(function() lt.einsum(problem, flat, flat:view(L(5, 2))) end, "without gaps")
    support.refuses(function() lt.einsum(problem, flat, cpu:tensor("f64", L(3))) end,
      "b must be f32, but is f64")
  end)
end)
