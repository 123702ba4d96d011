local rooms = require "spec.rooms"
local support = require "spec.support"

-- Checks a made-up tree, whose paths are under `folder`.
local function faults_of(folder, files)
  local tree = {}
  for path, text in pairs(files) do
    tree[folder .. path] = text
  end
  return table.concat(rooms.faults(tree), "\n")
end

local function lua_faults(files) return faults_of("lua/lunatile/", files) end
local function c_faults(files) return faults_of("src/", files) end

describe("the check of Lua's rooms", function()
  it("passes what runs downward, and is not misled by comments or strings", function()
    assert.equal("", lua_faults {
      ["support/a.lua"] = [==[
        -- require "lunatile"
        --[[ function() require(x) ]]
        local usage = [[require "lunatile"]] .. 'require \' (x) end' .. "--"
        local function f() for _ = 1, 2 do if usage then return options.require end end end
        local core = require("lunatile.core")]==],
      ["plan/init.lua"] = 'local a = lazy("lunatile.support.a").f',
      ["init.lua"] = 'require "lunatile.plan" package.loaded.lunatile = {}',
      ["cli/show.lua"] = "require 'lunatile'",
    })
  end)

  it("finds a circle, even a lazy one", function()
    assert.equal("circle: lunatile.plan -> lunatile.plan.a -> lunatile.plan.b -> lunatile.plan",
      lua_faults {
        ["plan/init.lua"] = 'lazy "lunatile.plan.a"',
        ["plan/a.lua"] = 'require "lunatile.plan.b"',
        ["plan/b.lua"] = 'require "lunatile.plan"',
      })
  end)

  for _, case in ipairs {
    { 'require "lunatile.tuning"', "loads lunatile.tuning, which is above it" },
    { 'lazy "lunatile.tuning"', "loads lunatile.tuning, which is above it" },
    { 'require "lunatile"', "loads lunatile, which is above it" },
    { 'require("lunatile.plan." .. name)', "loads a module by a computed name" },
    { "pcall(require, name)", "loads a module by a computed name" },
    { "local load = lazy", "loads a module by a computed name" },
    { "return package.loaded.lunatile", "loads a module by a computed name" },
    { 'function f() if x then end require "lunatile.plan" end',
      "loads lunatile.plan inside a function" },
    { 'lazy "lunatile.plan"', "loads lunatile.plan lazily, as only an init.lua may" },
    { 'require "lunatile.plan.gone"', "loads lunatile.plan.gone, which does not exist" },
  } do
    it("refuses a family that says " .. case[1], function()
      assert.equal("lua/lunatile/families/a.lua " .. case[2], lua_faults {
        ["families/a.lua"] = case[1], ["init.lua"] = "", ["plan/init.lua"] = "",
        ["tuning/init.lua"] = "",
      })
    end)
  end

  it("finds a module in no room", function()
    assert.equal("lua/lunatile/stray.lua is in no room", lua_faults { ["stray.lua"] = "" })
  end)
end)

describe("the check of C's rooms", function()
  it("passes what runs downward", function()
    assert.equal("", c_faults {
      ["lunatile/status.h"] = "#include <stdint.h>",
      ["lunatile/types.h"] = '#include "status.h"',
      ["ptx/a.c"] = '#include "lunatile/types.h"\n/* #include "bind/a.h" */',
      ["bind/a.h"] = '#include <lua.h>\n#include "lunatile/status.h"',
    })
  end)

  it("finds a circle", function()
    assert.equal("circle: algebra/a.h -> algebra/b.h -> algebra/a.h", c_faults {
      ["algebra/a.h"] = '#include "algebra/b.h"', ["algebra/b.h"] = '#include "a.h"',
    })
  end)

  for _, case in ipairs {
    { "runtime/device/a.c", '"runtime/plan/a.h"', "runtime/plan/a.h, which is above it" },
    { "runtime/device/a.c", "<runtime/plan/a.h>", "runtime/plan/a.h, which is above it" },
    { "runtime/kernel/a.c", '"lunatile/plan.h"', "lunatile/plan.h, which is above it" },
    { "lunatile/runtime.h", '"plan.h"', "plan.h, which is above it" },
    { "runtime/device/a.c", '"../plan/a.h"', "../plan/a.h, whose path hides its room" },
    { "runtime/open/a.c", "<lua5.4/lauxlib.h>", "lua5.4/lauxlib.h, but is below the bindings" },
    { "ptx/a.c", '"algebra/a.h"', "algebra/a.h, but ptx needs only support and element types" },
    { "ptx/a.c", "HEADER", "a file by a computed name" },
  } do
    it(("refuses %s in %s"):format(case[2], case[1]), function()
      assert.equal(("src/%s includes %s"):format(case[1], case[3]), c_faults {
        [case[1]] = "#  include " .. case[2], ["algebra/a.h"] = "", ["runtime/plan/a.h"] = "",
        ["lunatile/plan.h"] = "",
      })
    end)
  end

  it("finds a file in no room", function()
    assert.equal("src/runtime/a.c is in no room", c_faults { ["runtime/a.c"] = "" })
  end)
end)

describe("Lunatile's own rooms use only those below them, and form no circle", function()
  for _, folder in ipairs { "lua/lunatile", "src" } do
    local listing, exists = support.shell(("find %s -type f"):format(folder))
    if exists then
      it("in " .. folder, function()
        local tree = {}
        for path in listing:gmatch "[^\n]+" do
          local file <close> = assert(io.open(path))
          tree[path] = file:read "a"
        end
        assert.truthy(next(tree))
        assert.same({}, rooms.faults(tree))
      end)
    else
      pending(("in %s (needs the source tree)"):format(folder))
    end
  end
end)
