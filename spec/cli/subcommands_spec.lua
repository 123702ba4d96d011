local lt = require "lunatile"
local support = require "spec.support"

local function run(rest, environment)
  local output, _, code =
    support.shell(("%s %s %s"):format(environment or "", support.quote(support.command), rest))
  return output, code
end

local function assert_fails(rest, status, cause)
  local output, code = run(rest .. " >/dev/null")
  assert.matches(cause, output, 1, true)
  assert.not_matches("traceback", output)
  assert.equal(status, code)
end

describe("a subcommand", function()
  it("is listed by --help, and has its own", function()
    local listed = {}
    for name in run "--help":match "\nCommands.*":gmatch "\n  (%a+)" do
      listed[name] = true
      local output, code = run(name .. " --help 2>/dev/null")
      assert.matches("^usage: lunatile " .. name, output)
      assert.equal(0, code)
    end
    assert.is_true(listed.show and listed.doctor and listed.help)
  end)

  it("is never one of the command's other modules", function()
    assert_fails("init", 1, "cannot open init")
  end)

  it("fails when its output is lost", function()
    local output, code = run "show 4:1 >/dev/full"
    assert.matches("cannot write to standard output", output)
    assert.equal(1, code)
  end)
end)

describe("lunatile show", function()
  it("draws a layout, in one word or several, or an atom", function()
    assert.same({ lt.show("(4,8):(8,1)", { color = false }) .. "\n", 0 },
      { run "show '(4,8):(8,1)'" })
    assert.equal(lt.show("Sw<2,0,2> o 16:1", { color = false }) .. "\n",
      (run "show 'Sw<2,0,2>' o 16:1"))
    assert.equal(lt.show(lt.atom "SM75_U32x4_LDSM_N", { color = false }) .. "\n",
      (run "show SM75_U32x4_LDSM_N"))
  end)

  it("draws an atom with template arguments, a tiled MMA or a tiled copy", function()
    local F16, tensor_memory = "SM80_16x8x8_F16F16F16F16_TN", "SM100_TMEM_LOAD_16dp64b1x"
    for words, subject in pairs {
      ["'cute::SM100_MMA_TF32_SS<64, 8>'"] = lt.atom "SM100_MMA_TF32_SS<64,8>",
      [F16 .. " --atoms '(2,1)' --tile '(_,16)'"] =
        lt.tiled_mma { atom = F16, atoms = { 2, 1 }, tile = { 32, 16 } },
      ["--threads '(4,2)' --values '(1,2)'"] =
        lt.tiled_copy { threads = { 4, 2 }, values = { 1, 2 } },
      [tensor_memory .. " --type f32"] = lt.tiled_copy { atom = tensor_memory, type = "f32" },
    } do
      assert.equal(lt.show(subject, { color = false }) .. "\n", (run("show " .. words)))
    end
  end)

  it("passes on the picture's options", function()
    local options = { tiler = { 2, 2 }, rows = 3, color = false }
    assert.equal(lt.show("(8,8):(8,1)", options) .. "\n",
      (run "show --rows=3 '(8,8):(8,1)' --tiler '<2,2>'"))
  end)

  it("writes SVG to a file, or to standard output", function()
    local path = support.quote(support.temp_dir() .. "/a b.svg")
    assert.same({ "", 0 }, { run("show '(4,8):(8,1)' --svg " .. path) })
    assert.equal(lt.svg "(4,8):(8,1)", (support.shell("cat " .. path)))
    assert.equal(lt.svg "(4,8):(8,1)", (run "show '(4,8):(8,1)' --svg -"))
  end)

  it("refuses bad input, and leaves the file as it was", function()
    local path = support.quote(support.write_file(support.temp_dir() .. "/kept.svg", "kept"))
    assert_fails("show '(4,8):(8,' --svg " .. path, 1, "column 10")
    assert.equal("kept", (support.shell("cat " .. path)))
    assert_fails("show 4:1 --svg " .. path .. "/below", 1, "kept.svg/below")
    assert_fails("show 4:1 --rows many", 1, "rows")
    assert_fails("show", 2, "name a layout")
    assert_fails("show 4:1 --svg", 2, "--svg needs a value")
    assert_fails("show 4:1 --png x", 2, "--png is not an option")
  end)
end)

describe("lunatile help", function()
  it("finds a name however it is written", function()
    for _, name in ipairs { "coalesce", "lt.coalesce", "Layout:coalesce", "a:coalesce" } do
      assert.matches("^lt.coalesce%(A, profile%)\n", (run("help " .. name)))
    end
    assert.matches("^Tensor:fill%(", (run "help t:fill"))
    assert.matches("Device:info%(%).*Plan:info%(%)", (run "help info"))
    assert.matches("^Algebra\n.*zipped_divide", (run "help algebra"))
  end)

  it("offers the names that hold an unknown one", function()
    assert_fails("help DIVIDE", 1, "zipped_divide")
    assert_fails("help '%('", 1, 'lunatile: the manual has no entry for "%("')
  end)

  it("gives a subcommand's usage too", function()
    local function help(name) return (support.shell(support.command .. " help " .. name)) end
    assert.matches("^usage: lunatile bench", help "bench")
    assert.matches("^lt.tune.*usage: lunatile tune", help "tune")
  end)
end)

describe("lunatile doctor", function()
  it("reports the driver and the devices, or how to get them", function()
    local output, code = run "doctor"
    if support.gpu() then
      assert.matches("cuda:0  " .. support.gpu():info().name, output, 1, true)
      assert.matches("\ndriver +supports CUDA %d+%.%d", output)
    else
      assert.matches("\ndriver +no usable GPU.*install NVIDIA's driver.*\ndevices +cpu, and",
        output)
    end
    assert.equal(0, code)
  end)

  support.with_compiler(it, pending)("tries NVRTC, and counts what that cached", function()
    local cache = support.temp_dir()
    local output = run("doctor", "LUNATILE_CACHE=" .. support.quote(cache))
    assert.matches("\nNVRTC +%d+%.%d+ in /[^\n]*\n +compiles a kernel", output)
    assert.matches(cache .. "/cubins\n          1 file", output, 1, true)
  end)

  it("says how to get NVRTC", function()
    local output, code = run("doctor", "LUNATILE_NVRTC=/absent/libnvrtc.so")
    assert.matches("\nNVRTC +missing: .*pip install .* nvidia%-cuda%-nvrtc", output)
    assert.equal(support.gpu() and 1 or 0, code)
  end)

  it("notices a cache that others can write", function()
    local cache = support.quote(support.temp_dir())
    support.shell(("mkdir -m 777 %s/cubins"):format(cache))
    assert.matches("not private to you", (run("doctor", "LUNATILE_CACHE=" .. cache)))
  end)
end)
