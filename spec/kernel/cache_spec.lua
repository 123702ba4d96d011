-- The disk cache shows only between processes, so most of these run the command.
local lt = require "lunatile"
local support = require "spec.support"

local quote, with_compiler = support.quote, support.with_compiler(it, pending)

-- Prints whether the kernel came from the cache, then its log. The environment varies it.
local SCRIPT = support.write_file(support.temp_dir() .. "/compile.lua", [[
  local lt = require "lunatile"
  local info = lt.device { arch = os.getenv "K_ARCH" or "sm_90a" }:kernel {
    name = "k",
    source = (os.getenv "K_PREFIX" or "") .. (" "):rep(os.getenv "K_PADDING" or 0)
      .. '\n#include "outer.cuh"\n'
      .. '// #include <absent.h>\nextern "C" __global__ void k(int *x) { *x = X; }',
    headers = {
      ["outer.cuh"] = '#include "inner.cuh"',
      ["inner.cuh"] = "#define X " .. (os.getenv "K_INNER" or "1"),
      ["unused.cuh"] = os.getenv "K_UNUSED" or "",
    },
    options = { os.getenv "K_OPTION" },
    params = { { name = "x", type = "i32", access = "write" } },
  }:info()
  io.write(info.cached and "hit" or "miss", "\n", info.log)
]])

local function command(cache, variables)
  return ("env LUNATILE_CACHE=%s %s %s %s")
    :format(quote(cache), variables or "", quote(support.command), quote(SCRIPT))
end

local function run(cache, variables)
  local output, ok = support.shell(command(cache, variables))
  assert(ok, output)
  return output:match "^(%a+)\n(.*)"
end

local function entries(cache)
  local paths = {}
  for path in support.shell("find " .. quote(cache) .. " -type f"):gmatch "[^\n]+" do
    paths[#paths + 1] = path
  end
  return paths
end

describe("the cubin cache", function()
  with_compiler("serves a later process, log and all", function()
    local cache = support.temp_dir() .. "/not/yet/made"
    local first, log = run(cache)
    assert.equal("miss", first)
    assert.matches("Used %d+ registers", log)
    assert.same({ "hit", log }, { run(cache) })
    assert.equal("700\n700\n600\n",
      (support.shell("cd " .. quote(cache) .. " && stat -c %a . cubins cubins/*")))
  end)

  with_compiler("is keyed on source, headers reached, options and target", function()
    local cache = support.temp_dir()
    run(cache)
    for _, change in ipairs { "K_PREFIX=//", "K_INNER=2", "K_OPTION=-DY", "K_ARCH=sm_80" } do
      assert.equal("miss", run(cache, change), change)
    end
    assert.equal("hit", (run(cache, "K_UNUSED=changed")))
    assert.equal(5, #entries(cache))
  end)

  with_compiler("keeps nothing that may depend on another file", function()
    local cache = support.temp_dir()
    local header = support.write_file(support.temp_dir() .. "/other.cuh", "\n")
    for _, variable in ipairs {
      "K_PREFIX=" .. quote(('#include "%s"'):format(header)),
      "K_PREFIX=" .. quote(('/**/ # /**/ inc\\\nlude "%s"'):format(header)),
      "K_PREFIX=" .. quote(('#define OTHER "%s"\n#include OTHER'):format(header)),
      "K_PREFIX=" .. quote(('#if __has_include("%s")\n#endif'):format(header)),
      "K_OPTION=" .. quote("--pre-include=" .. header),
    } do
      assert.equal("miss", run(cache, variable), variable)
      assert.same({}, entries(cache), variable)
    end
  end)

  with_compiler("rebuilds a damaged entry", function()
    local cache = support.temp_dir()
    run(cache)
    local path = entries(cache)[1]
    local file <close> = assert(io.open(path, "rb"))
    local whole = file:read "a"
    local function flipped(at)
      return whole:sub(1, at - 1) .. string.char(whole:byte(at) ~ 0x80) .. whole:sub(at + 1)
    end
    for name, damaged in pairs {
      empty = "", short = whole:sub(1, -2), long = whole .. "\0", format = flipped(1),
      size = flipped(24), key = flipped(100), image = flipped(whole:find("\127ELF", 1, true) + 99),
      log = flipped(#whole),
    } do
      support.write_file(path, damaged)
      assert.equal("miss", run(cache), name)
    end
    assert.equal("hit", (run(cache)))
  end)

  with_compiler("does not take one key's entry for another's", function()
    local cache, other = support.temp_dir(), support.temp_dir()
    run(cache)
    run(other, "K_INNER=2")
    assert(os.rename(entries(other)[1], entries(cache)[1]))
    assert.equal("miss", (run(cache)))
  end)

  with_compiler("is not trusted where others may write", function()
    local cache = support.temp_dir()
    run(cache)
    support.shell("chmod 777 " .. quote(cache .. "/cubins"))
    assert.equal("miss", (run(cache)))
  end)

  with_compiler("costs only time when it cannot be written", function()
    assert.equal("miss", (run(support.write_file(support.temp_dir() .. "/a_file", ""))))
  end)

  with_compiler("serves what it has when it is read-only", function()
    local cache = support.temp_dir()
    run(cache)
    support.shell("chmod -R a-w " .. quote(cache))
    finally(function() support.shell("chmod -R u+w " .. quote(cache)) end)
    local unprivileged = support.shell "id -u" == "0\n" and " setpriv --bounding-set=-all" or ""
    assert.equal("hit", (run(cache, unprivileged)))
    assert.equal("miss", (run(cache, "K_INNER=2" .. unprivileged)))
    assert.equal(1, #entries(cache))
  end)

  with_compiler("leaves nothing behind when there is no room for an entry", function()
    local cache = support.temp_dir()
    for _, bytes in ipairs { 0, 512 } do
      assert.equal("miss", (run(cache, "prlimit --fsize=" .. bytes)))
    end
    assert.equal("miss", (run(cache, "LUNATILE_CACHE_MIB=0")))
    assert.same({}, entries(cache))
  end)

  with_compiler("takes one entry from 16 processes that race", function()
    local cache = support.temp_dir() .. "/new"
    local output = support.shell((command(cache) .. " && echo succeeded & "):rep(16) .. "wait")
    assert.equal(16, select(2, output:gsub("succeeded", "")))
    assert.equal(1, #entries(cache))
    assert.equal("hit", (run(cache)))
  end)

  with_compiler("drops the entries used longest ago, to stay within its size", function()
    local cache = support.temp_dir()
    local function third(number) -- Three of these entries fit.
      return run(cache, "LUNATILE_CACHE_MIB=1 K_PADDING=300000 K_INNER=" .. number)
    end
    for number = 1, 3 do
      third(number)
    end
    assert.same({ "hit", "miss" }, { third(1), (third(4)) })
    assert.equal(3, #entries(cache))
    assert.same({ "hit", "hit", "hit", "miss" }, { third(1), third(3), third(4), (third(2)) })

    run(cache, "LUNATILE_CACHE_MIB=1 K_PADDING=2000000")
    assert.equal(3, #entries(cache), "an entry that can never fit must not push the others out")
  end)

  with_compiler("counts entries and abandoned drafts, and leaves other files alone", function()
    local cache = support.temp_dir()
    run(cache)
    local others = "notes.txt 0123456789abcdef.cu 0123456789abcdef0"
    support.shell(("cd %s/cubins && touch -d yesterday %s $(seq -f %%016.f.abcdef 8200)")
      :format(quote(cache), others))
    run(cache, "K_INNER=2")
    assert.equal(8192 + 3, #entries(cache))
    local listing, all_there = support.shell(("cd %s/cubins && ls %s"):format(quote(cache), others))
    assert(all_there, listing)
    assert.same({ "hit", "hit" }, { run(cache), (run(cache, "K_INNER=2")) })
  end)

  with_compiler("refuses a size that is not a count", function()
    for _, size in ipairs { "-1", "1G", "1.5", "99999999999999999999" } do
      local output = support.shell(command(support.temp_dir(), "LUNATILE_CACHE_MIB=" .. size))
      assert.matches("LUNATILE_CACHE_MIB must be a whole number", output)
    end
  end)

  with_compiler("falls back to XDG_CACHE_HOME, then to HOME", function()
    local home, xdg = support.temp_dir(), support.temp_dir()
    run("", ("HOME=%s XDG_CACHE_HOME=%s"):format(quote(home), quote(xdg)))
    assert.same({ 1, 0 }, { #entries(xdg .. "/lunatile"), #entries(home) })
    run("", ("HOME=%s XDG_CACHE_HOME="):format(quote(home)))
    assert.matches(home .. "/.cache/lunatile/cubins/", entries(home)[1], 1, true)
  end)
end)

describe("a device", function()
  with_compiler("compiles one structure once, whatever the sizes", function(dev)
    local function make(layout)
      return dev:kernel {
        name = "k", source = 'extern "C" __global__ void k(const l_t l) {}',
        params = { { name = "l", type = "layout", layout = layout } },
      }
    end
    local first, second = make(lt.row_major { 3, 5 }), make(lt.layout { 700, 11 })
    assert.is_true(second:info().cached)
    assert.equal(first:source(), second:source())
    assert.not_equal(first:source(), make(lt.layout { { 2, 3 }, 5 }):source())
  end)
end)

describe("LUNATILE_NVRTC", function()
  with_compiler("is honoured or refused, never passed over", function()
    local causes = { ["/absent/libnvrtc.so"] = "No such file", ["libm.so.6"] = "no nvrtcVersion" }
    for library, cause in pairs(causes) do
      local output, ok = support.shell(command(support.temp_dir(), "LUNATILE_NVRTC=" .. library))
      assert.is_false(ok)
      assert.matches("cannot use LUNATILE_NVRTC=" .. library, output, 1, true)
      assert.matches(cause, output, 1, true)
    end
  end)
end)
