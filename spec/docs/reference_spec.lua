local core = require "lunatile.core"
local lt = require "lunatile"
local manual = require "lunatile.cli.manual"
local pages = require "spec.docs.pages"
local support = require "spec.support"

local entries, described = {}, {}
for _, area in ipairs(manual.areas()) do
  for _, entry in ipairs(area.entries) do
    table.insert(entries, entry)
    for _, name in ipairs(entry.names) do
      assert(not described[name], name .. " has two entries")
      described[name] = true
    end
  end
end

local function method_table(value)
  return getmetatable(value).__index
end

---Every class that a script can hold, with its methods.
local function classes()
  for module in pairs(package.preload) do
    local part = module:match "^lunatile%.([%w_]+)"
    if part and part ~= "cli" and part ~= "init" then
      require(module)
    end
  end
  local copy = lt.tiled_copy { threads = { 4, 8 } }
  local array = lt.global("x", "f32", lt.layout { 4, 8 })
  local tile = lt.swizzled_tile("bf16", { 64, 64 }, 1)
  local mma = lt.tiled_mma { atom = "SM80_16x8x16_F32BF16BF16F32_TN", atoms = { 1, 1 } }
  local all = {
    Array = method_table(array),
    Partition = method_table(copy:partition_S(array)),
    Predicate = method_table(lt.predicate(lt.make_identity_layout { 4, 4 }, { 3, 3 })),
    TiledCopy = method_table(copy),
    TiledMma = method_table(mma),
    TmaTile = method_table(lt.tma_tile("bf16", lt.row_major { 64, 64 }, tile)),
    Wgmma = method_table(lt.wgmma { type = "bf16", a = tile, b = tile }),
  }
  for class, methods in pairs(core.classes) do
    all[class] = methods
  end
  return all
end

---Classes that no script is given, and methods that only the DSL's modules call.
local internal = {
  Draft = true, Function = true,
  ["Array:element"] = true, ["Array:outside"] = true, ["Array:sizes"] = true,
  ["Partition:keeps_whole"] = true, ["Partition:widest_vector"] = true,
}

local function public_names()
  local names = {}
  for name in pairs(lt) do
    names["lt." .. name] = true
  end
  for class, methods in pairs(classes()) do
    for name in pairs(methods) do
      local has_own = described[class .. ":" .. name]
      local is_function_too = lt[name] and (class == "Layout" or class == "Composed")
        or class == "Tile" and lt[name] and not has_own
        or class == "Tensor" and (lt[name] or described["Tile:" .. name]) and not has_own
      local is_internal = internal[class] or internal[class .. ":" .. name] or name:find "^__"
      if not (is_function_too or is_internal) then
        names[class .. ":" .. name] = true
      end
    end
  end
  return names
end

local function difference(these, those)
  local names = {}
  for name in pairs(these) do
    names[#names + 1] = not those[name] and name or nil
  end
  table.sort(names)
  return table.concat(names, " ")
end

describe("the reference manual", function()
  it("has an entry in lua/lunatile/cli/manual/ for every public name and method", function()
    assert.equal("", difference(public_names(), described))
  end)

  it("describes nothing that does not exist", function()
    assert.equal("", difference(described, public_names()))
  end)

  it("lists all the arguments that each function takes, and one more is refused", function()
    local owners, wrong = classes(), {}
    owners.lt = lt
    for _, entry in ipairs(entries) do
      for _, signature in ipairs(entry.signatures) do
        local owner, joint, name, list = signature:match "^(%w+)([.:])([%w_]+)([({].*)"
        local is_table = list and list:sub(1, 1) == "{"
        if list and name ~= "einsum" and (is_table or not list:find("...", 1, true)) then
          local count = is_table and 1 or select(2, list:gsub("[%w_]+", ""))
          local given = { table.unpack({ 1, 2, 3, 4, 5, 6 }, 1, count + (joint == ":" and 2 or 1)) }
          local _, why = pcall(owners[owner][name], table.unpack(given))
          if not tostring(why):find(("%s takes at most %d argument"):format(name, count)) then
            table.insert(wrong, ("%s: %s"):format(signature, why))
          end
        end
      end
    end
    assert.same({}, wrong)
  end)

  it("has only methods that say so when they are called with a dot", function()
    for class, methods in pairs(classes()) do
      for name, method in pairs(methods) do
        if described[class .. ":" .. name] then
          support.refuses(method, "self must be a lunatile." .. class, "colon")
        end
      end
    end
  end)

  it("gives each entry a law and an example of its own", function()
    for _, entry in ipairs(entries) do
      assert.matches("%a", entry.law)
      assert.not_matches("\n## ", entry.law)
    end
  end)

  it("is what docs/reference.md holds", function()
    local file <close> = assert(io.open "docs/reference.md")
    assert(file:read "a" == manual.page(), "run: tools/run help --markdown >docs/reference.md")
  end)
end)

describe("the manual's example of", function()
  local with_compiler = support.with_compiler(it, pending)
  for _, entry in ipairs(entries) do
    local compiles = entry.example:find ":kernel{" or entry.example:find "assert%(lt.gpu"
    local declare = compiles and with_compiler or it
    declare(entry.names[1] .. " prints what it says", function()
      pages.check_lua('lt = require "lunatile" ' .. entry.example)
    end)
  end
end)
