---The layout algebra's public names. lua/types/algebra.lua describes those that C defines. The
---others load on their first call, which keeps start-up short.
local core = require "lunatile.core"

---@class lunatile
local lt = core.algebra

---Counts the shared-memory wavefronts of a read or write, and finds the threads that collide.
---@param options lunatile.AccessOptions|lunatile.Partition
---@return lunatile.BankReport
function lt.banks(options)
  return require("lunatile.algebra.access").banks(options)
end

---Counts the 32-byte sectors of global memory that a read or write touches.
---@param options lunatile.AccessOptions|lunatile.Partition
---@return lunatile.SectorReport
function lt.sectors(options)
  return require("lunatile.algebra.access").sectors(options)
end

---The most values that every thread can move with one instruction.
---@param options lunatile.AccessOptions|lunatile.Partition
---@return integer
function lt.widest_vector(options)
  return require("lunatile.algebra.access").widest_vector(options)
end

---A swizzle that frees a tile's writes and reads of bank conflicts, or else the best there is.
---@param options lunatile.SwizzleOptions
---@return lunatile.Swizzle
---@return lunatile.SwizzleReport
function lt.find_swizzle(options)
  return require("lunatile.algebra.access").find_swizzle(options)
end

---The layouts of one hardware instruction or shared-memory tile.
---@param name string
---@return lunatile.Atom
function lt.atom(name)
  return require("lunatile.tiling.atoms").atom(name)
end

---The names of all atoms, or of those of one kind.
---@param kind lunatile.AtomKind?
---@return string[]
function lt.atoms(kind)
  return require("lunatile.tiling.atoms").names(kind)
end

---Which elements of a coordinate layout lie inside a shape.
---@param coordinates lunatile.Layout|string
---@param shape lunatile.Shape
---@param origin integer[]? Added to every coordinate, as `local_tile` returns it.
---@return lunatile.Predicate
function lt.predicate(coordinates, shape, origin)
  return require("lunatile.algebra.predicate").new(coordinates, shape, origin)
end

---The steps of a composition, complement, divide or product, with the actual numbers.
---@param op string|function The operation, or its name.
---@param a lunatile.AnyLayout
---@param b lunatile.Tiler?
---@return string
function lt.explain(op, a, b)
  return require("lunatile.algebra.explain").explain(op, a, b)
end

---A picture as text for a terminal.
---@param subject lunatile.Drawable
---@param options lunatile.PictureOptions?
---@return string
function lt.show(subject, options)
  return require("lunatile.algebra.terminal").show(subject, options)
end

---The same picture as SVG text. With `file`, also writes it there.
---@param subject lunatile.Drawable
---@param options lunatile.PictureOptions|string|nil A string is the file.
---@return string
function lt.svg(subject, options)
  return require("lunatile.algebra.svg").svg(subject, options)
end

for _, class in ipairs { core.classes.Layout, core.classes.Composed } do
  class.predicate, class.show, class.svg = lt.predicate, lt.show, lt.svg
end

return lt
