local families = require "spec.tuning.families"
local lt = require "lunatile"
local support = require "spec.support"

local cases = dofile "spec/tuning/released/cases.lua"

local function read(name)
  local file <close> = assert(io.open("spec/tuning/released/" .. name, "rb"))
  return file:read "a"
end

for form, load in pairs {
  store = function(store) support.write_file(store:path(), read "records.sqlite") end,
  export = function(store) store:import(read "records.txt") end,
} do
  describe(("the last release's %s"):format(form), function()
    local store = families.fresh_stores(before_each, after_each)
    before_each(function() load(store()) end)

    it("opens whole", function()
      assert.equal(#cases.cpu + 2, #store():list())
      assert.equal(read "records.txt", store():export())
    end)

    it("still chooses for every operation on the CPU", function()
      for i, request in ipairs(cases.cpu) do
        request.device = "cpu"
        assert.equal("record", lt.plan(request):info().chosen_by, i)
      end
    end)

    local with_compiler = support.with_compiler(it, pending)

    with_compiler("still chooses a kernel that is as it was", function()
      local info = lt.plan(cases.unchanged):info()
      assert.same({ "record", 64, 5e-6 }, { info.chosen_by, info.config.threads, info.measured_s })
    end)

    with_compiler("retires the record of a kernel that was edited since", function()
      local plan = lt.plan(cases.edited)
      assert.equal("model", plan:info().chosen_by)
      assert.matches("the record of hopper_gemm .* is stale", plan:explain())
    end)
  end)
end
