---Reaching the peers: C modules that the build makes when it finds their library, and Python.
local shell = require "bench.shell"

local M = {}

---@param name string
---@param needs string What the build must have found.
---@return table
function M.module(name, needs)
  if not package.searchpath(name, package.cpath) then
    error(("the %s peer is not in this build, which did not find %s"):format(name, needs), 0)
  end
  return (require(name))
end

---Times cases with bench/peers.py, all in one process, since importing a framework takes seconds.
---@param request bench.Request
---@param peer "xla"|"cudnn"|"cudnn_attention"|"fused" The last has bench/fused_peers.py instead.
---@param cases {name: string, line: string}[]
---@return table<string, number> seconds By case name.
function M.python(request, peer, cases)
  local words = peer == "fused" and { "python3", "-B", request.root .. "/bench/fused_peers.py" }
    or { "python3", request.root .. "/bench/peers.py", peer }
  words[#words + 1] = request.brief and "--brief" or nil
  for _, case in ipairs(cases) do
    words[#words + 1] = case.line
  end
  local seconds = {}
  for name, value in shell.output(words):gmatch "([^\t\n]+)\t([^\n]+)\n" do
    seconds[name] = tonumber(value)
  end
  return seconds
end

return M
