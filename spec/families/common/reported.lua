---The inputs on which GEMM libraries have been reported wrong, for every family that accepts them.
local assert = require "luassert"
local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local L, rows, cpu = lt.layout, lt.row_major, tensors.cpu
local TEXT = "mk,nk->mn"

local function random(dev, type, layout, seed)
  return tensors.move(cpu:tensor(type, layout):randn(seed), dev)
end

local function filled(dev, type, layout, value)
  return tensors.move(cpu:tensor(type, layout):fill(value), dev)
end

---Every bit is set, which is NaN in a float.
local function blank(dev, type, layout)
  local tensor = dev:tensor(type, layout)
  return tensor:set_bytes(("\xff"):rep(#tensor:bytes()))
end

local function assert_right(request)
  local verdict = lt.verify(request)
  assert(verdict.ok, verdict.message)
end

---Each is given a device, the types of inputs and result, and `run(text, a, b, options)`, which
---gives nil if the family declines.
local CASES = {}
local function case(name, body) CASES[#CASES + 1] = { name = name, body = body } end

case("ignores a c full of NaN when beta is 0", function(dev, input, output, run)
  local ones, square = filled(dev, input, rows { 129, 64 }, 1), rows { 129, 129 }
  local out = run(TEXT, ones, ones,
    { out = blank(dev, output, square), c = blank(dev, output, square), beta = 0 })
  assert.is_true(not out or out:bytes() == filled(cpu, output, square, 64):bytes())
end)

case("gives beta * c when K is 0", function(dev, input, output, run)
  local empty, square = dev:tensor(input, rows { 128, 0 }), rows { 128, 128 }
  local out = run(TEXT, empty, empty,
    { out = blank(dev, output, square), c = filled(dev, output, square, 3), beta = 2 })
  assert.is_true(out:bytes() == filled(cpu, output, square, 6):bytes())
end)

case("does nothing for an empty M, N or batch", function(dev, input, output, run)
  local around, source = blank(dev, output, L(4096)), random(dev, input, L(4096), 1)
  for _, size in ipairs { { 0, 16, 16 }, { 2, 0, 16 }, { 2, 16, 0 } } do
    assert(run("lmk,lnk->lmn", source:view(rows { size[1], size[2], 64 }),
      source:view(rows { size[1], size[3], 64 }), { out = around:view(rows(size)) }))
  end
  assert.is_nil(around:bytes():find "[^\xff]")
end)

---The size for the CPU and a real GPU, or the emulator's.
local function size_on(dev, full, small)
  return dev == cpu and full or support.sized(full, small)
end

case("covers a large batch", function(dev, input, output, run, verify)
  local batch = size_on(dev, 65536, 9)
  local source = random(dev, input, L(16 * batch + 64), 1)
  local a = source:view(L({ batch, 2, 16 }, { 16, 16, 1 }))
  local b = source:view(L({ batch, 2, 16 }, { 16, 16, 1 }), 32)
  verify { "lmk,lnk->lmn", a, b,
    out = run("lmk,lnk->lmn", a, b, { out = blank(dev, output, rows { batch, 2, 2 }) }) }
end)

case("follows each pointer that moves by one element", function(dev, input, output, run, verify)
  local operand, result = rows { 128, 64 }, rows { 128, 128 }
  local inputs, addends = random(dev, input, L(1 << 15), 1), random(dev, output, L(1 << 15), 2)
  for _, moved in ipairs { "none", "a", "b", "c", "out" } do
    local function shift(name) return name == moved and 1 or 0 end
    local a, b = inputs:view(operand, shift "a"), inputs:view(operand, 8192 + shift "b")
    local c = addends:view(result, shift "c")
    local out = blank(dev, output, L(1 << 15)):view(result, shift "out")
    verify { TEXT, a, b, c = c, out = run(TEXT, a, b, { out = out, c = c }) }
  end
end)

case("reads columns 130 to 193, and rows 1733 apart", function(dev, input, output, run, verify)
  local b = random(dev, input, rows { 64, 64 }, 2)
  local columns = random(dev, input, rows { 64, 256 }, 1):view(L "(64,64):(256,1)", 130)
  for _, a in ipairs { columns, random(dev, input, L "(64,64):(1733,1)", 3) } do
    verify { TEXT, a, b, out = run(TEXT, a, b, { out = blank(dev, output, rows { 64, 64 }) }) }
    verify { TEXT, b, a, out = run(TEXT, b, a, { out = blank(dev, output, rows { 64, 64 }) }) }
  end
end)

case("writes 470 columns of 512 and no others", function(dev, input, output, run, verify)
  local a, b = random(dev, input, rows { 32, 64 }, 1), random(dev, input, rows { 470, 64 }, 2)
  local out, assert_guards = tensors.guarded(dev, output, L "(32,470):(512,1)")
  verify { TEXT, a, b, out = run(TEXT, a, b, { out = out }) }
  assert_guards()
end)

case("takes out as c, but refuses any other overlap", function(dev, input, output, run, verify)
  local square = rows { 128, 128 }
  local a, memory = random(dev, input, square, 1), random(dev, output, L(1 << 15), 2)
  local out, before = memory:view(square), tensors.move(memory, cpu):view(square)
  if not run(TEXT, a, a, { out = out, c = out, beta = 2 }) then
    return
  end
  verify { TEXT, a, a, out = out, c = before, beta = 2 }
  support.refuses(function() run(TEXT, a, a, { out = out, c = memory:view(square, 128) }) end,
    "overlaps c")
  if input == output then
    support.refuses(function() run(TEXT, memory:view(square, 8192), a, { out = out }) end,
      "overlaps a")
  end
end)

case("sums an odd and large number of products", function(dev, input, output, run, verify)
  local k = size_on(dev, 50257, 1105)
  local a = random(dev, input, rows { 24, k }, 1)
  local b = a:view(rows { 16, k }, 8 * k - 5)
  verify { TEXT, a, b, out = run(TEXT, a, b, { out = blank(dev, output, rows { 24, 16 }) }) }
end)

---The families that run an aligned square product of these types.
local function families_for(dev, input, output, compute)
  local matrix, names, seen = lt.spec(input, rows { 256, 256 }), {}, {}
  for _, candidate in ipairs(lt.candidates { TEXT, matrix, matrix, type = output, compute = compute,
    device = dev }) do
    names[#names + 1] =
      candidate.estimate_s and not seen[candidate.family] and candidate.family or nil
    seen[candidate.family] = true
  end
  return names
end

---Declares the specs for one mix of types.
---@param on_devices spec.Declare
---@param input string
---@param output string
---@param compute string?
return function(on_devices, input, output, compute)
  local function verify(request)
    request.compute = compute
    return request.out and assert_right(request)
  end
  for _, own in ipairs(CASES) do
    on_devices(("every family of %s %s"):format(compute or input, own.name), function(dev)
      local runs = 0
      for _, family in ipairs(families_for(dev, input, output, compute)) do
        local ok, fault = pcall(own.body, dev, input, output, function(text, a, b, options)
          local offer = lt.candidates { text, a, b, out = options.out, c = options.c,
            compute = compute, family = family }[1]
          options.family, options.compute, runs = family, compute, runs + (offer.refusal and 0 or 1)
          return not offer.refusal and lt.einsum(text, a, b, options) or nil
        end, verify)
        if not ok then
          error(("%s: %s"):format(family, fault), 0)
        end
      end
      assert.is_true(runs > 0)
    end)
  end
end
