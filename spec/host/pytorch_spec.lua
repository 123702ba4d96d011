local support = require "spec.support"

describe("PyTorch", function()
  local name = "exchanges tensors both ways with no copy"
  local _, installed = support.shell [[python3 -c 'import importlib.util as u
raise SystemExit(not u.find_spec("torch"))']]
  if not installed then
    pending(name .. " (needs PyTorch)")
    return
  end

  local function exchange(arguments)
    local lua = support.shell("ldd " .. support.quote(support.command))
      :match "liblua%S* => (.-) %(0x"
    local output, ok = support.shell(("python3 spec/host/pytorch.py %s %s %s"):format(
      support.quote(lua), support.quote(support.build .. "/lunatile.so"), arguments))
    assert(ok and output:find "0 checks failed\n$", output)
  end

  it(name .. (support.gpu() and " on the GPU" or " on the CPU"), function()
    exchange(support.gpu() and "cuda" or "cpu")
  end)

  local on_hardware = support.on_hardware(it, pending, "PyTorch")
  on_hardware("shares its context and tensors with NCCL", function()
    exchange "cuda nccl"
  end)
end)
