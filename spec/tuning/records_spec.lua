local core = require "lunatile.core"
local data = require "lunatile.tuning.records.data"
local families = require "spec.tuning.families"
local lt = require "lunatile"
local support = require "spec.support"

local quote = support.quote
local HEADING = "lunatile records 1\n"

local function line(fields)
  local record = { device = "card", structure = "s", problem = "p", family = "f", version = "v",
    config = { tile = { 1, 2 } }, outcome = "best", note = "", seconds = 2.5, m = 1, n = 2, k = 3,
    batch = 4 }
  for key, value in pairs(fields or {}) do
    record[key] = value
  end
  return data.encode(record) .. "\n"
end

local function contents(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

describe("data as text", function()
  it("reads back what was written", function()
    local value = { 1, -2.5, 0.1 + 0.2, math.huge, math.mininteger, false, 'a"\\\n\0\255',
      { ["two words"] = {}, [7] = true, ["end"] = 1 }, layout = lt.layout "(2,3):(3,1)" }
    assert.same(value, data.decode(data.encode(value)))
    assert.is_nil(data.encode(value):find "%c")
  end)

  it("is never code", function()
    for _, text in ipairs { "", "1", "{1 + 1}", "{f()}", "{x}", "{a = 1, a = 2}", "{1} {2}", '{"',
      "{[1] = }", '{"\\999"}', '{parse"("}', "{,}", "{[false] = 1}", "{[false{}}",
      ("{"):rep(99) .. ("}"):rep(99) } do
      local value, why = data.decode(text)
      assert.is_nil(value, text)
      assert.is_string(why)
    end
  end)
end)

describe("a record store", function()
  local store = families.fresh_stores(before_each, after_each)

  it("is empty, and stays off the disk, until it is written", function()
    assert.same({}, store():list())
    assert.equal(HEADING, store():export())
    assert.is_nil(io.open(store():path()))
  end)

  it("keeps text as text", function()
    local text = "'); DROP TABLE records; --\n\"%s\\"
    store():import(HEADING .. line { family = text, config = { [text] = text } })
    assert.same({ text, { [text] = text } }, { store():list()[1].family, store():list()[1].config })
  end)

  it("merges to the same records in any order, keeping failures and the faster time", function()
    local exports = {
      HEADING .. line() .. line { m = 5 }, HEADING .. line { seconds = 1.5 } .. line { m = 6 },
      HEADING .. line { m = 5, outcome = "wrong", seconds = 0, note = "why" },
    }
    local other = lt.records(support.temp_dir() .. "/new folder/other.sqlite")
    for i = 1, 3 do
      store():import(exports[i])
      other:import(exports[4 - i])
    end
    assert.equal(store():export(), other:export())
    local list = store():list()
    assert.same({ 1.5, "wrong", 3 }, { list[1].seconds, list[2].outcome, #list })
    local before = contents(other:path())
    assert.same({ 0, 3 }, { store():merge(other:path()) })
    assert.equal(before, contents(other:path()))
    support.refuses(function() store():merge(other:path() .. "x") end, "there is no store at")
  end)

  it("imports an export however it was saved, or joined to another", function()
    local text = "\u{feff}" .. HEADING:upper() .. "\n# A comment.\n  " .. line() .. "\u{feff}"
      .. HEADING .. line { m = 5 }
    assert.same({ 2, 2 }, { store():import((text:gsub("\n", " \r\n"))) })
    assert.equal(HEADING .. line() .. line { m = 5 }, store():export())
  end)

  it("imports nothing from a bad export, and names the line", function()
    local function refuses(text, ...)
      support.refuses(function() store():import(text, "x.txt") end, ...)
    end
    local good = HEADING .. line()
    refuses(good .. line():sub(1, 40), "x.txt, line 3 is not a record")
    refuses(good .. line { seconds = -1 }, "line 3: seconds must be a positive number")
    refuses(good .. line { m = 1.5 }, "line 3: m must be a count")
    refuses(good .. line { config = "os.exit()" }, "line 3: config must be a table")
    refuses(good .. line { outcome = "good" }, "line 3: outcome must be")
    refuses(good .. line { speed = 1 }, 'line 3: unknown key "speed"')
    refuses(good .. "lunatile records 2\n", "in format 2")
    refuses(line(), "line 1 must be the heading")
    refuses("", "is empty")
    refuses("l\0u\0", "UTF-16")
    assert.is_nil(io.open(store():path()))
  end)

  local damages = {
    ["is from a newer Lunatile"] = function(bytes)
      return bytes:sub(1, 18) .. "\2\2" .. bytes:sub(21, 63) .. "\2" .. bytes:sub(65) -- And in WAL.
    end,
    ["another program's database"] = function(bytes) return (bytes:gsub("Lntl", "Else")) end,
    ["not a SQLite database"] = function() return "Not a database at all." end,
    ["is damaged"] = function(bytes) return bytes:sub(1, 4096) .. ("\255"):rep(#bytes - 4096) end,
    ["malformed"] = function(bytes) return bytes:sub(1, 4096) end,
  }
  for cause, damage in pairs(damages) do
    it(("is reported, left untouched and stops no launch: %s"):format(cause), function()
      local path = store():path()
      store():import(HEADING .. line())
      local bytes = damage(contents(path))
      support.write_file(path, bytes)

      local a = lt.device "cpu":tensor("f64", lt.row_major { 2, 3 }):fill(2)
      assert.equal(12, lt.einsum("mk,nk->mn", a, a):get(1, 1))
      local explained = lt.plan { "mk,nk->mn", a, a }:explain()
      assert.is_truthy(explained:find(cause, 1, true), explained)
      support.refuses(function() lt.tune { "mk,nk->mn", a, a, device = "cpu" } end, path, cause)
      support.refuses(function() store():list() end, cause)
      support.refuses(function() store():import(HEADING .. line()) end, cause)
      assert.is_truthy(lt.tune { "mk,nk->mn", a, a, device = "cpu", records = false }.plan)
      assert.equal(bytes, contents(path))
      assert.equal("records.sqlite\n", (support.shell("ls " .. quote(path:match "^(.*)/"))))
    end)
  end

  ---A command that adds records one at a time, and prints the number of each once it is in.
  local function writer(name, count)
    return ("%s -e %s"):format(quote(support.command), quote(([[
      local store = require("lunatile").records(%q)
      for i = 1, %d do
        store:import((%q):gsub("m = 1", "m = " .. i) .. "")
        io.write(i, "\n"):flush()
      end]]):format(store():path(), count, HEADING .. line { family = name })))
  end

  it("takes the records of several processes at once", function()
    local commands = {}
    for i = 1, 4 do
      commands[i] = writer("writer " .. i, 15) .. " >/dev/null &"
    end
    assert.equal("", (support.shell(table.concat(commands, "\n") .. "\nwait")))
    assert.equal(60, #store():list())
  end)

  it("loses no finished record to kill -9", function()
    local total = 0
    for round = 1, 12 do
      local pipe <close> = assert(io.popen("echo $$; exec " .. writer("round " .. round, 100000)))
      local process, finished = pipe:read "n", pipe:read "n"
      os.execute(("sleep 0.00%d; kill -9 %d"):format(round % 10, process))
      for number in pipe:lines "n" do
        finished = number
      end
      local count = #store():list()
      assert.is_true(count - total == finished or count - total == finished + 1)
      total = count
    end
  end)

  it("reaches no file that a script names, in a context without files", function()
    core.settings.files = false
    finally(function() core.settings.files = nil end)
    support.refuses(function() lt.records "x.sqlite" end, "no files")
    support.refuses(function() store():merge "x.sqlite" end, "no files")
    support.refuses(function() lt.tune({}, { records = "x.sqlite" }) end, "no files")
  end)
end)
