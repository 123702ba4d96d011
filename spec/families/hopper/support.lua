---Runs the cases of spec/families/hopper/cases.lua.
local assert = require "luassert"
local cases = require "spec.families.hopper.cases"
local core = require "lunatile.core"
local crowded = require "bench.barriers.crowded"
local lt = require "lunatile"
local support = require "spec.support"

local M = {}

---What fills memory that a kernel must not use: NaN, where the type has one.
local function poison(tensor)
  return tensor:fill(lt.types[tensor:type()].kind == "float" and 0 / 0 or 111)
end

---A tensor in a poisoned buffer, so that a stray read spoils the result and a stray write shows.
function M.guarded(dev, element, layout, shift)
  local _, highest = layout:range()
  local buffer = poison(dev:tensor(element, lt.layout(highest + 1 + 1024)))
  return buffer:view(layout, 512 + (shift or 0)), buffer
end

function M.assert_guards_intact(tensor, buffer)
  poison(tensor)
  local untouched <close> = poison(buffer:device():tensor(buffer:type(), buffer:layout()))
  assert(buffer:bytes() == untouched:bytes(), "the kernel wrote outside its result")
end

function M.assert_right(request)
  local check = lt.verify(request)
  assert(check.ok, check.message)
  assert.is_true(check.checked > 0)
end

function M.assert_compiled_cleanly(plan)
  assert.equal("hopper_gemm", plan:info().family)
  for _, kernel in ipairs(plan:info().kernels) do
    assert.matches("Used %d+ registers", kernel.log)
    assert.equal(0, kernel.spill_bytes, kernel.log)
    assert.equal(0, kernel.stack_bytes, kernel.log)
    assert.is_nil(kernel.log:find("Potential Performance Loss", 1, true), kernel.log)
  end
end

function M.compile(case, dev)
  local plan = lt.plan(cases.request(case, dev))
  M.assert_compiled_cleanly(plan)
  assert.matches(case.says or "hopper_gemm", plan:explain(), 1, true)
end

local function merged(...)
  local all = {}
  for _, fields in ipairs { ... } do
    for key, value in pairs(fields) do
      all[key] = value
    end
  end
  return all
end

---Launches a case without c, with it, and with c as out, and checks each result and the guards.
function M.run(case, dev)
  local request, tensors, buffers = cases.request(case, dev), {}, {}
  local plan = lt.plan(request)
  assert.matches(case.says or "hopper_gemm", plan:explain(), 1, true)
  for seed, slot in ipairs(plan:slots()) do
    if slot.access then
      tensors[slot.name], buffers[slot.name] = M.guarded(dev, slot.type, slot.layout)
      if slot.name ~= "out" and slot.name ~= "c" then
        buffers[slot.name]:view(slot.layout:is_injective() and slot.layout
          or lt.layout(slot.layout:cosize()), 512):randn(seed)
      end
    end
  end
  local out, c = tensors.out, tensors.c
  local sides = { out = out, bias = tensors.bias, scale_a = tensors.scale_a,
                  scale_b = tensors.scale_b }
  local described = { request[1], tensors.a, tensors.b, samples = support.sized(40000, 10000) }
  for _, key in ipairs { "activation", "compute", "stride", "padding", "dilation" } do
    described[key] = request[key]
  end
  local function check(launched, verified)
    plan(merged({ tensors.a, tensors.b }, sides, launched))
    M.assert_right(merged(described, sides, verified or launched))
  end

  check({ c = c, beta = 0 }, {}) -- c is all poison, and must not be read.
  poison(out)
  check { c = c:randn(9), alpha = lt.types[c:type()].kind == "float" and 0.25 or 2, beta = -3 }
  if not request.c then
    check({ c = lt.copy(out, c) }, { c = c })
  end
  M.assert_guards_intact(out, buffers.out)
end

---Declares specs for Hopper. The emulator is crowded, so that the persistent blocks of a small
---problem take many tiles each.
function M.on_hopper(it, pending)
  local on_hopper = support.on_hopper(it, pending)
  return function(name, body)
    on_hopper(name, function(dev)
      local _ <close> = not support.gpu() and crowded()
      body(dev)
    end)
  end
end

---Declares two specs for each case of a group: that it compiles cleanly, and that it is right.
function M.declare(it, pending, group)
  local with_compiler, on_hopper = support.with_compiler(it, pending), M.on_hopper(it, pending)
  for _, case in ipairs(cases[group]) do
    local nvrtc = case.nvrtc and core.find_compiler(lt.device { arch = "sm_90a" })
    if nvrtc and nvrtc < case.nvrtc then
      pending(case.name .. " (needs a later NVRTC)")
    else
      with_compiler("compiles cleanly: " .. case.name, function(dev) M.compile(case, dev) end)
      on_hopper("is right: " .. case.name, function(dev) M.run(case, dev) end)
    end
  end
end

return M
