local reported = require "spec.families.common.reported"
local on_devices = require("spec.support").on_devices(it, pending)

reported(on_devices, "f64", "f64")
reported(on_devices, "c64", "c64")
