---The header of a `.npy` file, versions 1.0 to 3.0: a Python dict of a type, an order and a shape.
local M = {}

local MAGIC = "\x93NUMPY"
local ALIGNMENT = 64
local MOST_HEADER_BYTES = 65535
local MOST_AXES = 64

---NumPy's codes for the types that both have.
local TYPES = {
  f8 = "f64", f4 = "f32", f2 = "f16", c8 = "c64", c16 = "c128",
  i1 = "i8", u1 = "u8", i4 = "i32", i8 = "i64",
}

local NUMBERS = { i = "int", u = "uint", f = "float", c = "complex" }
local OTHERS = {
  b = "bool", O = "object", S = "bytes", U = "str", M = "datetime64", m = "timedelta64",
  V = "void",
}

---The types that ml_dtypes saves under each code. Its other types share these codes, so the caller
---has to say which one a file holds.
local UNNAMED = { V2 = { "bf16" }, V1 = { "e4m3", "e5m2" }, f1 = { "e5m2" } }
local ML_DTYPES = { bf16 = "bfloat16", e4m3 = "float8_e4m3fn", e5m2 = "float8_e5m2" }

---@class lunatile.NpyHeader
---@field type string
---@field big_endian boolean?
---@field fortran_order boolean
---@field shape integer[]

---Text from a file, made safe to show.
---@param text string
---@return string
local function shown(text)
  return (text:sub(1, 100):gsub("[^ -~]", "?"))
end

---@param descr string
---@param named string? The type that the caller says it is.
---@return string? type
---@return string? why
local function type_of(descr, named)
  local code = descr:match "^[<>|=]?(.*)$"
  if TYPES[code] and (named or TYPES[code]) == TYPES[code] then
    return TYPES[code]
  elseif TYPES[code] then
    return nil, ("its type is '%s' (%s), not %s; load it as it is, and lt.copy converts it")
      :format(descr, TYPES[code], named)
  elseif UNNAMED[code] then
    local choices = {}
    for i, type in ipairs(UNNAMED[code]) do
      if type == named then
        return type
      end
      choices[i] = ('{type = "%s"} if it holds %s'):format(type, ML_DTYPES[type])
    end
    return nil, ("its type is '%s', which %s: pass %s"):format(descr,
      named and "cannot be " .. named or "NumPy has no name for", table.concat(choices, ", or "))
  end
  local kind, bytes = code:match "^(%a)(%d?%d?)"
  local name =
    NUMBERS[kind] and bytes ~= "" and NUMBERS[kind] .. 8 * tonumber(bytes) or OTHERS[kind]
  return nil, ("its type is '%s'%s, which Lunatile does not have")
    :format(shown(descr), name and " (" .. name .. ")" or "")
end

---@param text string What lies between the tuple's brackets.
---@return integer[]?
---@return string? why
local function shape_of(text)
  local shape = {}
  for item in (text:find "%S" and text:gsub(",?%s*$", ",", 1) or ""):gmatch "([^,]*)," do
    local extent = tonumber(item:match "^%s*(%d+)L?%s*$" or "") -- Python 2 wrote 3L.
    if math.type(extent) ~= "integer" then
      return nil, ("its shape (%s) is not a tuple of non-negative 64-bit integers")
        :format(shown(text))
    elseif #shape == MOST_AXES then
      return nil, ("its shape has more than %d axes"):format(MOST_AXES)
    end
    shape[#shape + 1] = extent
  end
  return shape
end

---The text of each key's value.
local VALUES = {
  descr = "^['\"]([^'\"]*)['\"]()", fortran_order = "^(%a+)()", shape = "^%(([^()]*)%)()",
}

---@param text string
---@param named string?
---@return lunatile.NpyHeader?
---@return string? why
local function parse(text, named)
  text = text:gsub("%s+", " ")
  local fields, at = {}, text:match "^ ?{ ?()"
  while at and not text:find("^} ?$", at) do
    local key, start = text:match("^['\"]([^'\"]*)['\"] ?: ?()", at)
    if not key then
      at = nil
    elseif not VALUES[key] or fields[key] then
      return nil, ("its header has an unknown or repeated key '%s'"):format(shown(key))
    elseif key == "descr" and text:find("^[[(]", start) then
      return nil, "its type is structured, which Lunatile does not have"
    else
      fields[key], at = text:match(VALUES[key], start)
      at = at and (text:match("^ ?, ?()", at) or text:match("^ ?()}", at))
    end
  end
  if not at then
    return nil, "its header is not a dict of descr, fortran_order and shape: " .. shown(text)
  end
  for _, key in ipairs { "descr", "fortran_order", "shape" } do
    if not fields[key] then
      return nil, ("its header has no '%s'"):format(key)
    end
  end
  if fields.fortran_order ~= "True" and fields.fortran_order ~= "False" then
    return nil, ("its fortran_order is %s, not True or False"):format(shown(fields.fortran_order))
  end
  local type, bad_type = type_of(fields.descr, named)
  local shape, bad_shape = shape_of(fields.shape)
  if not type or not shape then
    return nil, bad_type or bad_shape
  end
  return {
    type = type, big_endian = fields.descr:find "^>" ~= nil, shape = shape,
    fortran_order = fields.fortran_order == "True",
  }
end

---Reads a header, and leaves the file at the first element.
---@param file file*
---@param named string? The type that the caller says it holds.
---@return lunatile.NpyHeader?
---@return string? why
function M.read(file, named)
  local truncated = "it is truncated inside its header"
  local start, failure = file:read(#MAGIC + 2)
  if not start then
    return nil, failure or "it is empty"
  elseif start:find "^PK" then
    return nil, "it is a zip archive, such as .npz, not a .npy file; unzip it first"
  elseif start:sub(1, #MAGIC) ~= MAGIC:sub(1, #start) then
    return nil, "it is not a .npy file: it does not start with \\x93NUMPY"
  elseif #start < #MAGIC + 2 then
    return nil, truncated
  end
  local major, minor = start:byte(-2, -1)
  if major < 1 or major > 3 or minor ~= 0 then
    return nil, ("its format version is %d.%d, not 1.0, 2.0 or 3.0"):format(major, minor)
  end
  local format = major == 1 and "<I2" or "<I4"
  local field = file:read(format:packsize()) or ""
  if #field < format:packsize() then
    return nil, truncated
  end
  local length = format:unpack(field)
  if length > MOST_HEADER_BYTES then
    return nil, ("its header of %d bytes is over the limit of %d"):format(length, MOST_HEADER_BYTES)
  end
  local text = file:read(length) or ""
  if #text < length then
    return nil, truncated
  end
  return parse(text, named)
end

---@param header lunatile.NpyHeader
---@return string? bytes Nil if NumPy does not have the type.
function M.encode(header)
  for code, type in pairs(TYPES) do
    if type == header.type then
      local text = ("{'descr': '%s%s', 'fortran_order': %s, 'shape': (%s%s), }"):format(
        code:find "^.1$" and "|" or "<", code, header.fortran_order and "True" or "False",
        table.concat(header.shape, ", "), #header.shape == 1 and "," or "")
      local padding = (" "):rep(-(#MAGIC + 4 + #text + 1) % ALIGNMENT)
      return MAGIC .. string.pack("<BBs2", 1, 0, text .. padding .. "\n")
    end
  end
  return nil
end

return M
