local reported = require "spec.families.common.reported"
local on_devices = require("spec.support").on_devices(it, pending)

reported(on_devices, "e4m3", "f16")
