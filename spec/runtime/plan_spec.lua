local lt = require "lunatile"
local core = require "lunatile.core"
local support = require "spec.support"

local refuses = support.refuses
local on_devices = support.on_devices(it, pending)
local cpu = lt.device "cpu"
local matrix = lt.row_major { 4, 8 }

local function slot(name, access, extra)
  local result = { name = name, type = "f32", layout = matrix, access = access }
  for key, value in pairs(extra or {}) do
    result[key] = value
  end
  return result
end

---A plan of no steps: launching it only checks its arguments.
local function checker(slots, dev) return core.sequence(dev or cpu, slots, {}, {}) end

local function tensor(layout, dev) return (dev or cpu):tensor("f32", layout or matrix) end

describe("a plan's slots", function()
  it("are read back as they were declared", function()
    local slots = {
      slot("out", "write", { align = 16 }),
      slot("c", "read", { align = 4, optional = true, same_as = "out" }),
      { name = "any", type = "i8", access = "read", align = 1 },
      { name = "beta", type = "f32", default = 0, needs = "c", default_with = 0.5 },
      { name = "z", type = "c64", default = { 1, -2 } },
    }
    local plan = checker(slots)
    assert.same(slots, plan:slots())
    assert.equal(cpu, plan:device())
    assert.equal("plan{out, c, any, beta, z} on cpu", tostring(plan))
  end)

  it("are refused when they make no sense", function()
    local function refused(slots, ...) refuses(function() checker(slots) end, ...) end
    refused({ slot("x", "read"), slot("x", "read") }, "two slots are named x")
    refused({ slot("x", "modify") }, "the access of x", "modify")
    refused({ slot("x", "read", { align = 24 }) }, "power of two", "24")
    refused({ slot("x", "read", { algn = 16 }) }, "unknown key", "algn")
    refused({ slot("x", "read", { same_as = "y" }) }, "same_as of x", "y")
    refused({ slot("stream", "read") }, "cannot be named stream")
    refused({ slot(("x"):rep(64), "read") }, "63 bytes")
    refused({ slot("x", "write", { layout = lt.layout({ 4, 8 }, { 0, 1 }) }) }, "not injective")
    refused({ slot("x", "read", { layout = lt.layout(1 << 62) }) }, "overflows")
    refused({ { name = "n", type = "u8", default = 256 } }, "the default of n", "256")
    refused({ { name = "n", type = "u8", default_with = 1 } }, "needs no tensor")
    refused({ [2] = slot("x", "read") }, "holes")
    local many = {}
    for i = 1, 4097 do
      many[i] = { name = "n" .. i, type = "i32" }
    end
    refused(many, "at most 4096")
  end)

  it("leave the DSL a table of notes", function()
    local plan = checker {}
    core.notes(plan).kept = 1
    assert.same({ kept = 1 }, core.notes(plan))
    assert.same({}, core.notes(checker {}))
  end)
end)

describe("a launch", function()
  local plan = checker { slot("x", "read", { align = 16 }), slot("out", "write") }
  local x, out = tensor(), tensor()

  on_devices("takes slots by position or by name", function(dev)
    local fill, t = lt.plan { "fill", out = tensor(matrix, dev) }, tensor(matrix, dev)
    fill { t, 1 }
    assert.equal(1, t:get(3, 7))
    fill { t, value = 2 }
    assert.equal(2, t:get(3, 7))
    fill { value = 3, out = t, stream = dev:stream() }
    assert.equal(3, t:get(3, 7))
  end)

  it("refuses a malformed table", function()
    refuses(function() plan(x, out) end, "one table")
    refuses(function() plan({ x }, out) end, "nothing after it")
    refuses(function() plan { x } end, "out is missing")
    refuses(function() plan { x, out, out } end, "position 3", "takes 2")
    refuses(function() plan { x, out, x = x } end, "x is given twice")
    refuses(function() plan { x, ou = out } end, "unknown key", '"ou"', "x, out, stream")
    refuses(function() plan { x, out, [1.5] = 1 } end, "unknown key", "1.5")
    refuses(function() plan { x, matrix } end, "out must be")
    refuses(function() plan { x, out, stream = 0 } end, "stream must be")
  end)

  it("blames the script's line", function()
    refuses(function() plan {} end, ("plan_spec.lua:%d:"):format(debug.getinfo(1).currentline))
  end)

  it("refuses a tensor that is not what its slot describes", function()
    local freed, offline = tensor(), lt.device { arch = "sm_90a" }
    freed:free()
    refuses(function() plan { freed, out } end, "freed")
    refuses(function() plan { tensor(matrix, offline), out } end, "x is on device offline", "cpu")
    refuses(function() plan { x, out, stream = offline:current_stream() } end, "the stream is on")
    refuses(function() plan { cpu:tensor("i32", matrix), out } end, "x has type i32", "f32")
    refuses(function() plan { tensor(lt.layout { 4, 8 }), out } end, "(4,8):(1,4)", "(4,8):(8,1)")
    refuses(function() plan { tensor(lt.layout(64)):view(matrix, 2), out } end,
      "aligned to 8 bytes", "16")
  end)

  it("takes any layout whose modes are the same functions", function()
    plan { tensor(lt.layout({ { 2, 2 }, { 1, 8 } }, { { 8, 16 }, { 5, 1 } })), out }
    refuses(function() plan { tensor(lt.layout({ { 2, 2 }, 8 }, { { 16, 8 }, 1 })), out } end,
      "has layout")
    refuses(function() plan { tensor(lt.composition(lt.swizzle(2, 0, 3), matrix)), out } end,
      "has layout")
  end)

  it("refuses a layout that another slot took, even one of a plan that is gone", function()
    local columns = slot("y", "read", { layout = lt.layout { 4, 8 } })
    for _ = 1, 4 do
      refuses(function() checker { slot("x", "read"), columns } { x, x } end, "y has layout")
      collectgarbage()
      refuses(function() checker { columns, slot("x", "read") } { x, x } end, "y has layout")
    end
  end)

  it("takes an empty tensor at any address and with any strides", function()
    local empty = slot("out", "write", { layout = lt.row_major { 0, 8 }, align = 256 })
    local with_empty = checker { slot("x", "read"), empty }
    with_empty { x, x:view(lt.layout({ 0, 8 }, { 1, 3 }), 1) }
    refuses(function() with_empty { x, x:view(lt.row_major { 0, 7 }) } end, "has layout")
  end)

  it("checks that a written tensor of any layout is injective", function()
    local any = checker { { name = "out", type = "f32", access = "write" } }
    any { x:view(lt.layout(5, 3)) }
    refuses(function() any { x:view(lt.layout(5, 0)) } end, "out is written", "not injective")
  end)

  it("refuses overlap with a written tensor exactly when an element is shared", function()
    local block = lt.layout({ 4, 3 }, { 8, 1 })
    local blocks = checker {
      slot("x", "read", { layout = block }), slot("out", "write", { layout = block }),
    }
    local memory = tensor(lt.layout(128))
    for distance = 0, 40 do
      local shared = false
      for i = 0, 11 do
        for j = 0, 11 do
          shared = shared or block(i) == distance + block(j)
        end
      end
      local function launch() blocks { memory:view(block), memory:view(block, distance) } end
      if shared then
        refuses(launch, "out is written", "overlaps x")
      else
        launch()
      end
    end
  end)

  it("lets inputs overlap, and same_as coincide only exactly", function()
    local update = checker {
      slot("x", "read"), slot("c", "read", { same_as = "out" }), slot("out", "write"),
    }
    local memory = tensor(lt.layout(64))
    update { x, x, out }
    update { x, memory:view(matrix), memory:view(matrix) }
    refuses(function() update { x, memory:view(matrix, 1), memory:view(matrix) } end,
      "overlaps c", "very same view")
    refuses(function() update { out, x, out } end, "overlaps x")
  end)

  it("checks scalars against their types and the tensors they need", function()
    local scalars = checker {
      { name = "n", type = "i8" }, slot("c", "read", { optional = true }),
      { name = "beta", type = "f32", default = 0, needs = "c" },
    }
    scalars { 127, nil, 0.0 }
    scalars { 1, x, 2 }
    refuses(function() scalars {} end, "n is missing")
    refuses(function() scalars { 128 } end, "n: ", "128")
    refuses(function() scalars { "1" } end, "n must be")
    refuses(function() scalars { 1, beta = 0 / 0 } end, "beta is not zero", "needs c")
  end)

  it("makes every check on an offline device, and then refuses", function()
    local offline = lt.device { arch = "sm_90a" }
    local checked = checker(plan:slots(), offline)
    local a, b = tensor(matrix, offline), tensor(matrix, offline)
    refuses(function() checked { a, a } end, "overlaps x")
    refuses(function() checked { a, b } end, "no hardware")
  end)

  it("allocates no Lua memory", function()
    local arguments = { x, out = out }
    plan(arguments)
    collectgarbage "stop"
    finally(function() collectgarbage "restart" end)
    local before = collectgarbage "count"
    for _ = 1, 1000 do
      plan(arguments)
    end
    local after = collectgarbage "count"
    assert.equal(before, after)
  end)

  local function passes_in_c(arguments)
    local program = support.quote(support.build .. "/spec/c/launch_test")
    local output, ok = support.shell(program .. arguments)
    assert.equal("0 checks failed\n", output)
    assert.is_true(ok)
  end

  it("keeps its contract in C, on several threads #threads", function() passes_in_c "" end)

  it("outlives the state that loaded the module which made it", function()
    passes_in_c(" " .. support.quote(support.build .. "/lunatile.so"))
  end)
end)
