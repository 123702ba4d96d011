local lt = require "lunatile"
local support = require "spec.support"

describe("the example host", function()
  it("reads its script again for each round, and survives a broken one", function()
    local folder = support.temp_dir()
    local output, ok = support.shell(([[
      cp examples/embed/tiling.lua %s && cd %s && mkfifo in out || exit
      %s tiling.lua <in >out &
      exec 3>in 4<out
      round() { while read -r line <&4; do echo "$line"; case $line in edit*) break; esac; done; }
      round
      sed -i 's/planned on/replanned on/' tiling.lua && echo >&3 && round
      echo 'nonsense(' >tiling.lua && echo >&3 && round
      exec 3>&-
      wait $!]]):format(support.quote(folder), support.quote(folder),
      support.quote(support.build .. "/spec/c/embed_example")))
    assert(ok, output)
    assert.matches("planned on " .. tostring(lt.gpu() or lt.device()) .. ": ", output, 1, true)
    assert.matches("matches the reference", output)
    assert.matches("^planned on .*\nreplanned on .*\nkeeping the last plan: tiling.lua:2:", output)
    assert.equal(3, select(2, output:gsub("ran 4 layers on 485 tokens", "")))
  end)
end)
