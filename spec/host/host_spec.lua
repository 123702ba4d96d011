local lt = require "lunatile"
local support = require "spec.support"

local function program(name) return support.build .. "/spec/c/" .. name end

local function passes(command)
  local output, ok = support.shell(command)
  assert.equal("0 checks failed\n", output)
  assert.is_true(ok)
end

describe("a C host", function()
  it("runs scripts in capped contexts, on several threads #threads", function()
    passes(support.quote(program "context_test") .. " " .. support.quote(support.temp_dir()))
  end)

  it("survives running out of memory anywhere", function()
    passes(support.quote(program "starved_test"))
  end)

  it("exchanges tensors through DLPack", function()
    passes(support.quote(program "dlpack_test"))
  end)

  it("finds sizes and addresses for a type of 4 bits", function()
    passes(support.quote(program "packing_test"))
  end)

  local sharing = "shares memory, streams and graphs with the CUDA runtime and cuBLAS"
  local built <close> = io.open(program "cuda_host_test")
  if built then
    support.on_hardware(it, pending, "the CUDA runtime")(sharing, function()
      passes(support.quote(program "cuda_host_test"))
    end)
  else
    pending(sharing .. " (needs a toolkit with both)")
  end
end)

describe("DLPack in Lua", function()
  local on_devices = support.on_devices(it, pending)

  on_devices("shares memory, which lasts until both sides let go", function(dev)
    collectgarbage()
    local before = dev:memory().used
    local t = dev:tensor("f32", lt.layout({ 3, 4 }, { 1, 8 }))
    local pointer, exported = t:pointer(), t:to_dlpack()
    t:set(2, 3, 7)
    t:free()
    local back = dev:from_dlpack(exported:take())
    assert.same({ pointer, "(3,4):(1,8)", 7 },
      { back:pointer(), tostring(back:layout()), back:get(2, 3) })
    do
      local _ <close> = back:to_dlpack()
    end
    back:free()
    assert.equal(before, dev:memory().used)
  end)

  it("hands a tensor over only once, and keeps it if that fails", function()
    local cpu = lt.device "cpu"
    local exported = cpu:tensor("f32", lt.layout(4)):to_dlpack()
    local offline = lt.device { arch = "sm_80" }
    support.refuses(function() offline:from_dlpack(exported) end, "on the CPU", "offline sm_80")
    assert.equal(4, cpu:from_dlpack(exported):layout():size())
    support.refuses(function() cpu:from_dlpack(exported) end, "already taken")
    support.refuses(function() exported:take() end, "already taken")
    support.refuses(function() cpu:from_dlpack(42) end, "got 42")
    support.refuses(function() offline:tensor("f32", lt.layout(4)):to_dlpack() end, "no memory")
  end)
end)
