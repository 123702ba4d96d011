-- Made records.sqlite and records.txt, run from the root by Lunatile 0.1.0. The CPU's records are
-- tuned. The H100's have that release's keys and versions, but times that are made up.
local cases = dofile "spec/tuning/released/cases.lua"
local keys = require "lunatile.records.key"
local lt = require "lunatile"

local store = lt.records "spec/tuning/released/records.sqlite"
for _, request in ipairs(cases.cpu) do
  lt.tune(request, { device = "cpu", budget = 0.1, records = store:path() })
end
for request, version in pairs { [cases.unchanged] = 3, [cases.edited] = "" } do
  local record = keys.problem((require("lunatile.request").read(request)))
  local second = lt.candidates(request)[2]
  request.family, request.config = second.family, second.config
  record.family, record.config = second.family, second.config
  record.version = keys.version(version, { lt.plan(request) })
  record.outcome, record.seconds, record.note = "best", 5e-6, ""
  store:import("lunatile records 1\n" .. require("lunatile.records.data").encode(record))
end
assert(io.open("spec/tuning/released/records.txt", "w")):write(store:export()):close()
