---The state of one program's lowering: its names, registers and listing. forms.lua has the walk.
local code = require "lunatile.kernel.gpu.code"
local core = require "lunatile.core"
local forms = require "lunatile.kernel.gpu.forms"
local index = require "lunatile.kernel.ir.index"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"

local M = {}

---@alias lunatile.Text fun(r: lunatile.Index?): string
---@alias lunatile.Writer fun()

---@alias lunatile.Step<T> fun(g: lunatile.Lowering, it: lunatile.Instruction, form: any): T

---How an instruction is lowered. A value has `element` or `compute`, and any other `run`.
---@class lunatile.Handler
---@field home lunatile.Step<lunatile.Home?>? Of a value, or of the registers that it changes.
---@field anywhere lunatile.Step<any>? Whether it can be computed in a form that is not its home's.
---@field is_cheap lunatile.Step<any>? Whether `element` is better repeated than kept in registers.
---@field element lunatile.Step<lunatile.Text>?
---@field compute lunatile.Step<lunatile.Writer?>? Fills its registers, in place of `element`.
---@field run lunatile.Step<lunatile.Writer>?

---Where a value is best computed.
---@class lunatile.Home
---@field layout lunatile.Distribution
---@field strength integer Of two, an operation takes the stronger.
---@field pinned boolean? Whether it stems from registers, so that no other is free.
---@field is_fixed boolean? Of registers: whether a product was planned for this layout.

---@class lunatile.Lowering
---@field program lunatile.Program
---@field target lunatile.Device
---@field device lunatile.DeviceInfo
---@field instructions string The architecture whose instructions may be used.
---@field handlers table<string, lunatile.Handler>
---@field team lunatile.Team
---@field homes table<lunatile.Instruction|lunatile.Storage, lunatile.Home>
---@field positions table<lunatile.Instruction, integer>
---@field place lunatile.Instruction The one being planned or written.
---@field entries table[] The listing so far.
---@field buffers table[]
---@field headers string[] To include, by their stems.
---@field definitions string[] Code before the kernel.
---@field prologue string[] Code at its start.
---@field params {param: table, declaration: string}[] After those of the program.
---@field fixed table<string, lunatile.Size> Values for some of those.
---@field lengths table<string, integer> Of the arrays of registers, by name.
---@field messages string[] Of the faults that the kernel may raise.
---@field notes {place: {file: string, line: integer}, say: fun(): string}[]
---@field most_registers integer? For each thread, if not its even share.
---@field forms table<lunatile.Instruction, lunatile.Form[]>
---@field compacted table<string, table> Placements without their repeats, by their keys.
---@field bodies table<lunatile.Instruction, lunatile.Instruction[]>
---@field user {uses: integer, last: integer, depth: integer, declared: boolean?}
---@field [string] any
local Lowering = {}
Lowering.__index = Lowering
Lowering.need, Lowering.bind = forms.need, forms.bind
Lowering.plan, Lowering.plan_one, Lowering.number = forms.plan, forms.plan_one, forms.number

---@param program lunatile.Program
---@param target lunatile.Device
---@param handlers table<string, lunatile.Handler>
---@return lunatile.Lowering
function M.new(program, target, handlers)
  local device = target:info()
  return setmetatable({
    program = program, target = target, device = device, handlers = handlers, place = program,
    instructions = program.instructions or device.arch,
    homes = {}, forms = {}, compacted = {}, positions = {}, bodies = {}, lengths = {}, names = 0,
    live = 0, entries = {}, buffers = {}, headers = { "tiles" }, definitions = {}, prologue = {},
    params = {}, fixed = {}, messages = {}, notes = {},
  }, Lowering)
end

---Raises an error at the script's line for the instruction at hand.
---@param format string
---@param ... any
function Lowering:fail(format, ...) programs.fail(self.place, format, ...) end

---Adds a line to `explain`.
---@param say fun(): string
function Lowering:note(say) self.notes[#self.notes + 1] = { place = self.place, say = say } end

---@param stem string
---@return string name One that nothing else has.
function Lowering:name(stem)
  self.names = self.names + 1
  return stem .. self.names
end

---@param stem string Of a device header.
function Lowering:include(stem)
  for _, known in ipairs(self.headers) do
    if known == stem then
      return
    end
  end
  self.headers[#self.headers + 1] = stem
end

---Appends an entry to the listing; see core.write_listing.
---@param text string
---@param accesses table[]?
---@param nest string?
function Lowering:write(text, accesses, nest)
  local place = self.place
  self.entries[#self.entries + 1] =
    { text = text, file = place.file, line = place.line, accesses = accesses, nest = nest }
end

---The name of the parameter that gives an extent's value.
---@param size lunatile.Extent
---@return string
function Lowering:size(size)
  for name, known in pairs(self.fixed) do
    if rawequal(known, size) then
      return name
    end
  end
  local name = size.name and "size_" .. size.name
  name = name and not self.fixed[name] and name or self:name "size"
  local element = code.is_wide(index.size(size)) and "i64" or "i32"
  self.fixed[name] = size
  self.params[#self.params + 1] =
    { param = { name = name, type = element }, declaration = code.type(element) .. " " .. name }
  return name
end

---@param element string
---@param count integer
---@return integer words Of 32 bits.
function Lowering.words(element, count) return (count * core.types[element].bytes + 3) // 4 end

---@return integer words That a thread may have.
function Lowering:register_limit()
  return self.most_registers or math.min(255, 65536 // self.team.threads)
end

---Refuses registers that cannot fit beside the arrays that are alive.
---@param element string
---@param count integer
---@param beside integer
function Lowering:check_registers(element, count, beside)
  local most = self:register_limit()
  local words = self.words(element == "bool" and "u8" or element, count)
  if words + beside > most then
    self:fail("too many registers: each of %d threads would need %d for this tile%s, and has %d; "
      .. "use smaller tiles and a loop of lt.steps", self.team.size, words,
      beside > 0 and (" and %d for others"):format(beside) or "", most)
  end
end

---Declares registers, and gives the text of each.
---@param name string
---@param element string
---@param count integer
---@return lunatile.Text
function Lowering:registers(name, element, count)
  self:check_registers(element, count, 0)
  self:write(("%s %s[%d];"):format(code.type(element), name, count))
  return self:subscripts(name, count)
end

---@param name string
---@param count integer
---@return lunatile.Text
function Lowering:subscripts(name, count)
  self.lengths[name] = count
  return function(r)
    return ("%s[%s]"):format(name, code.index(self, r or placements.register(count)))
  end
end

return M
