---@meta
---The layout algebra that C defines. docs/layouts.md gives each operation's law.

---An integer, lt.all, or a list of tuples.
---@alias lunatile.Tuple integer|lunatile.All|table

---A layout, an integer, lt.all, text, or a by-mode list of tilers.
---@alias lunatile.Tiler lunatile.Layout|lunatile.Tuple|string

---@alias lunatile.AnyLayout lunatile.Layout|lunatile.Composed|string
---@alias lunatile.Shape lunatile.Tuple|lunatile.AnyLayout

---The placeholder that CuTe writes `_`.
---@class lunatile.All

---@class lunatile.Swizzle
---@overload fun(offset: integer): integer
local Swizzle = {}

---@return integer bits
---@return integer base
---@return integer shift
function Swizzle:parts() end

---A function from coordinates to offsets, or to coordinates.
---@class lunatile.Layout
---@overload fun(...: lunatile.Tuple): any
local Layout = {}

---A layout under outer stages. It has a layout's methods, though those that need strides refuse it.
---@class lunatile.Composed: lunatile.Layout
---@overload fun(...: lunatile.Tuple): integer
local Composed = {}

---The outermost stage, and what lies under it.
---@return lunatile.Swizzle|lunatile.Layout outer
---@return any offset An integer, or the origin of a coordinate layout.
---@return lunatile.Layout|lunatile.Composed inner
function Composed:parts() end

---@class lunatile.core
---@field algebra lunatile.algebra
local core = {}

---@param access table {layout, element bytes, vector or 0, is a write, offset}
---@return table
function core.banks(access) end

---@param access table
---@return table
function core.sectors(access) end

---@param access table
---@return integer
function core.widest_vector(access) end

---@param tile lunatile.Layout
---@param ... table The accesses.
---@return lunatile.Swizzle
function core.find_swizzle(tile, ...) end

---Whether standard output is a terminal.
---@return boolean
function core.prints_to_terminal() end

---@class lunatile.algebra
---@field all lunatile.All
local lt = {}

---Any value of the notation: a boolean, integer, tuple, tiler, swizzle or layout.
---@param text string
---@return any
function lt.parse(text) end

---A layout from a shape and stride (column-major without one), from text, or as it is.
---@param shape lunatile.Tuple|lunatile.AnyLayout
---@param stride lunatile.Tuple?
---@return lunatile.Layout
function lt.layout(shape, stride) end

---The compact layout whose leftmost leaf is fastest.
---@param shape lunatile.Shape
---@return lunatile.Layout
function lt.col_major(shape) end

---The compact layout whose rightmost leaf is fastest.
---@param shape lunatile.Shape
---@return lunatile.Layout
function lt.row_major(shape) end

---The layout whose modes are these layouts.
---@param ... lunatile.Layout|string
---@return lunatile.Layout
function lt.make_layout(...) end

---Sw<bits,base,shift>.
---@param bits integer
---@param base integer
---@param shift integer
---@return lunatile.Swizzle
function lt.swizzle(bits, base, shift) end

---The unevaluated composition c -> outer(offset + inner(c)).
---@param outer lunatile.Swizzle|lunatile.AnyLayout
---@param offset integer
---@param inner lunatile.AnyLayout
---@return lunatile.Composed
function lt.composed(outer, offset, inner) end

---A coordinate's 1-D index, or its value if there is a stride or a layout.
---@param coordinate lunatile.Tuple
---@param shape lunatile.Shape
---@param stride lunatile.Tuple?
---@return any
function lt.crd2idx(coordinate, shape, stride) end

---The coordinate with this 1-D index, or with this offset if there is a stride.
---@param index lunatile.Tuple
---@param shape lunatile.Tuple
---@param stride lunatile.Tuple?
---@return any
function lt.idx2crd(index, shape, stride) end

---An integer or nested lists.
---@param x lunatile.Shape
---@return any
function lt.shape(x) end

---The product of the extents.
---@param x lunatile.Shape
---@return integer
function lt.size(x) end

---The size of each mode.
---@param x lunatile.Shape
---@return integer[]
function lt.product_each(x) end

---The number of modes.
---@param x lunatile.Shape
---@return integer
function lt.rank(x) end

---0 for an integer, else one more than the deepest mode.
---@param x lunatile.Shape
---@return integer
function lt.depth(x) end

---The stride that counts in steps with the leftmost leaf fastest.
---@param x lunatile.Shape
---@param step integer?
---@return any
function lt.compact_col_major(x, step) end

---The same with the rightmost leaf fastest.
---@param x lunatile.Shape
---@param step integer?
---@return any
function lt.compact_row_major(x, step) end

---The compact layout in which parts of smaller order vary faster.
---@param x lunatile.Shape
---@param order lunatile.Tuple
---@return lunatile.Layout
function lt.make_ordered_layout(x, order) end

---The compact layout of the same shape, with its strides in the same order.
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function lt.make_layout_like(a) end

---The coordinate layout whose value lists the index into each mode.
---@param x lunatile.Shape
---@return lunatile.Layout
function lt.make_identity_layout(x) end

---An increasing layout of gcd(size, count) indices whose copies tile the shape.
---@param x lunatile.Shape
---@param count integer
---@return lunatile.Layout
function lt.domain_distribute(x, count) end

---Whether the two nest alike.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function lt.congruent(x, y) end

---Whether y nests at least as x does.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function lt.weakly_congruent(x, y) end

---Whether each integer of x is the size of the part of y that faces it.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function lt.compatible(x, y) end

---Whether each integer of x divides that size.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function lt.weakly_compatible(x, y) end

---Whether that size divides each integer of x.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function lt.softly_compatible(x, y) end

---True guarantees that copies of the tiler partition the shape.
---@param x lunatile.Shape
---@param tiler lunatile.Tiler
---@return boolean
function lt.evenly_divides(x, tiler) end

---Divides a shape, rounding up.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return any
function lt.ceil_div(x, y) end

---The shape formed by every y-th element.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return any
function lt.shape_div(x, y) end

---Each integer of x, raised to a multiple of the one of y that faces it.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return any
function lt.round_up(x, y) end

---The value at a coordinate, as calling the layout gives it.
---@param a lunatile.AnyLayout
---@param ... lunatile.Tuple
---@return any
function lt.eval(a, ...) end

---An integer or nested lists.
---@param a lunatile.Layout|string
---@return any
function lt.stride(a) end

---The extents and strides of the innermost layout, left to right.
---@param a lunatile.AnyLayout
---@return integer[] extents
---@return integer[] strides
function lt.leaves(a) end

---The mode of the first leaf with stride 1 and an extent other than 1; a list if it is nested.
---@param a lunatile.Shape A layout, or a shape if there is a stride.
---@param stride lunatile.Tuple?
---@return integer|integer[]|nil
function lt.leading_dim(a, stride) end

---The innermost plain layout.
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function lt.inner(a) end

---The same stages over another innermost layout.
---@param a lunatile.AnyLayout
---@param inner lunatile.Layout|string
---@return lunatile.Layout
function lt.with_inner(a, inner) end

---Highest offset minus lowest, plus 1.
---@param a lunatile.AnyLayout
---@return integer
function lt.cosize(a) end

---Bounds on the offsets; 0 and -1 for an empty layout.
---@param a lunatile.AnyLayout
---@return integer lowest
---@return integer highest
function lt.range(a) end

---Whether all offsets differ; nil if unknown.
---@param a lunatile.AnyLayout
---@return boolean?
function lt.is_injective(a) end

---Whether the offsets are 0..size-1 in some order; nil if unknown.
---@param a lunatile.AnyLayout
---@return boolean?
function lt.is_contiguous(a) end

---Whether a(i) == offset + b(j) for any i and j; nil if unknown.
---@param a lunatile.AnyLayout
---@param b lunatile.AnyLayout
---@param offset integer?
---@return boolean?
function lt.overlaps(a, b, offset) end

---How many entries a coordinate layout's values have; 0 for integer strides.
---@param a lunatile.AnyLayout
---@return integer
function lt.axes(a) end

---The layout that gives one entry of a coordinate layout's values.
---@param a lunatile.AnyLayout
---@param axis integer
---@return lunatile.Layout
function lt.axis(a, axis) end

---A mode, counting from 0. Further numbers pick modes of that.
---@param a lunatile.AnyLayout
---@param ... integer
---@return lunatile.Layout
function lt.mode(a, ...) end

---The same leaves in one flat tuple.
---@param x lunatile.Shape
---@return any
function lt.flatten(x) end

---The leaves of a flat tuple or layout, nested like the profile.
---@param x lunatile.Shape
---@param profile lunatile.Shape
---@return any
function lt.unflatten(x, profile) end

---With one more mode at the end.
---@param a lunatile.AnyLayout
---@param mode lunatile.Layout|string
---@return lunatile.Layout
function lt.append(a, mode) end

---With one more mode at the start.
---@param a lunatile.AnyLayout
---@param mode lunatile.Layout|string
---@return lunatile.Layout
function lt.prepend(a, mode) end

---With the modes from `first` up to but not including `last` made into one.
---@param a lunatile.AnyLayout
---@param first integer
---@param last integer
---@return lunatile.Layout
function lt.group(a, first, last) end

---The modes from `first` up to but not including `last`.
---@param a lunatile.AnyLayout
---@param first integer
---@param last integer
---@return lunatile.Layout
function lt.take(a, first, last) end

---The listed modes, in that order.
---@param a lunatile.AnyLayout
---@param ... integer|integer[]
---@return lunatile.Layout
function lt.select_modes(a, ...) end

---The parts that face lt.all.
---@param coordinate lunatile.Tuple
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function lt.slice(coordinate, a) end

---@param ... lunatile.Tuple
---@return lunatile.Layout
function Layout:slice(...) end

---What to add to the slice's values to get the layout's.
---@param coordinate lunatile.Tuple
---@param a lunatile.AnyLayout
---@return any
function lt.slice_offset(coordinate, a) end

---@param ... lunatile.Tuple
---@return any
function Layout:slice_offset(...) end

---The parts that face an integer.
---@param coordinate lunatile.Tuple
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function lt.dice(coordinate, a) end

---@param ... lunatile.Tuple
---@return lunatile.Layout
function Layout:dice(...) end

---The same function with as few leaves as possible.
---@param a lunatile.AnyLayout
---@param profile lunatile.Tuple?
---@return lunatile.Layout
function lt.coalesce(a, profile) end

---Coalesced, without the leaves of stride 0.
---@param a lunatile.AnyLayout
---@param profile lunatile.Tuple?
---@return lunatile.Layout
function lt.filter(a, profile) end

---With extent 1 for each leaf of stride 0.
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function lt.filter_zeros(a) end

---The indices whose digits all lie in leaves of stride 0.
---@param a lunatile.Layout|string
---@return lunatile.Layout
function lt.nullspace(a) end

---R(i) == a(b(i)).
---@param a lunatile.Swizzle|lunatile.AnyLayout
---@param b lunatile.Tiler|lunatile.Composed|lunatile.Swizzle
---@return lunatile.Layout
function lt.composition(a, b) end

---R(i) == a(i), in another shape.
---@param a lunatile.AnyLayout
---@param shape lunatile.Shape
---@return lunatile.Layout
function lt.with_shape(a, shape) end

---Where to place copies of a so that they reach the target.
---@param a lunatile.Layout|string
---@param target lunatile.Tuple?
---@return lunatile.Layout
function lt.complement(a, target) end

---a(R(i)) == i.
---@param a lunatile.AnyLayout|lunatile.Swizzle
---@return lunatile.Layout
function lt.right_inverse(a) end

---a(R(a(i))) == a(i).
---@param a lunatile.AnyLayout|lunatile.Swizzle
---@return lunatile.Layout
function lt.left_inverse(a) end

---a(R(i)) == b(R(i)) == i.
---@param a lunatile.AnyLayout
---@param b lunatile.AnyLayout
---@return lunatile.Layout
function lt.max_common_layout(a, b) end

---The size of max_common_layout.
---@param a lunatile.AnyLayout
---@param b lunatile.AnyLayout
---@return integer
function lt.max_common_vector(a, b) end

---(tile, rest) in each mode that the tiler names.
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function lt.logical_divide(a, tiler) end

---(tile, rest).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function lt.zipped_divide(a, tiler) end

---(tile, each mode of the rest...).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function lt.tiled_divide(a, tiler) end

---(each mode of the tile..., each mode of the rest...).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function lt.flat_divide(a, tiler) end

---(block, copies) in each mode that the tiler names.
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function lt.logical_product(a, tiler) end

---(block, copies).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function lt.zipped_product(a, tiler) end

---(block, each mode of the copies...).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function lt.tiled_product(a, tiler) end

---(each mode of the block..., each mode of the copies...).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function lt.flat_product(a, tiler) end

---Copies of a arranged by b, each staying together.
---@param a lunatile.AnyLayout
---@param b lunatile.Layout|string
---@return lunatile.Layout
function lt.blocked_product(a, b) end

---Copies of a arranged by b, interleaved.
---@param a lunatile.AnyLayout
---@param b lunatile.Layout|string
---@return lunatile.Layout
function lt.raked_product(a, b) end

---Repeats a until it has this shape.
---@param a lunatile.AnyLayout
---@param shape lunatile.Shape
---@param order lunatile.Tuple?
---@return lunatile.Layout
function lt.tile_to_shape(a, shape, order) end

---One tile, and its offset.
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@param coordinate lunatile.Tuple
---@param projection lunatile.Tuple?
---@return lunatile.Layout
---@return any origin
function lt.local_tile(a, tiler, coordinate, projection) end

---One thread's element of every tile, and its offset.
---@param a lunatile.AnyLayout
---@param threads lunatile.Layout|string
---@param thread integer
---@param projection lunatile.Tuple?
---@return lunatile.Layout
---@return any origin
function lt.local_partition(a, threads, thread, projection) end

---The tile that threads with blocks of values cover, and (thread, value) -> its index.
---@param threads lunatile.Layout|string
---@param values lunatile.Layout|string
---@return integer[] tile
---@return lunatile.Layout tv
function lt.make_layout_tv(threads, values) end

---The same memory in elements `factor` times wider.
---@param a lunatile.AnyLayout
---@param factor integer
---@return lunatile.Layout
function lt.upcast(a, factor) end

---The same memory in elements `factor` times narrower.
---@param a lunatile.AnyLayout
---@param factor integer
---@return lunatile.Layout
function lt.downcast(a, factor) end

---The same memory in elements of another width.
---@param a lunatile.AnyLayout
---@param old_width integer
---@param new_width integer
---@return lunatile.Layout
function lt.recast(a, old_width, new_width) end

---The equal layout over elements, for one whose swizzle acts on bytes. A swizzle gives a swizzle.
---@param a lunatile.AnyLayout|lunatile.Swizzle
---@param type string|number An element type, or its size in bytes.
---@return lunatile.Layout
function lt.swizzle_in_bytes(a, type) end

---CUDA C++ that defines the layout as the device function `name`.
---@param a lunatile.AnyLayout
---@param name string
---@return string
function lt.lower(a, name) end

Layout.shape = lt.shape
Layout.size = lt.size
Layout.product_each = lt.product_each
Layout.rank = lt.rank
Layout.depth = lt.depth
Layout.compact_col_major = lt.compact_col_major
Layout.compact_row_major = lt.compact_row_major
Layout.make_ordered_layout = lt.make_ordered_layout
Layout.make_layout_like = lt.make_layout_like
Layout.make_identity_layout = lt.make_identity_layout
Layout.domain_distribute = lt.domain_distribute
Layout.congruent = lt.congruent
Layout.weakly_congruent = lt.weakly_congruent
Layout.compatible = lt.compatible
Layout.weakly_compatible = lt.weakly_compatible
Layout.softly_compatible = lt.softly_compatible
Layout.evenly_divides = lt.evenly_divides
Layout.ceil_div = lt.ceil_div
Layout.shape_div = lt.shape_div
Layout.round_up = lt.round_up
Layout.eval = lt.eval
Layout.stride = lt.stride
Layout.leaves = lt.leaves
Layout.leading_dim = lt.leading_dim
Layout.inner = lt.inner
Layout.with_inner = lt.with_inner
Layout.cosize = lt.cosize
Layout.range = lt.range
Layout.is_injective = lt.is_injective
Layout.is_contiguous = lt.is_contiguous
Layout.overlaps = lt.overlaps
Layout.axes = lt.axes
Layout.axis = lt.axis
Layout.mode = lt.mode
Layout.flatten = lt.flatten
Layout.unflatten = lt.unflatten
Layout.append = lt.append
Layout.prepend = lt.prepend
Layout.group = lt.group
Layout.take = lt.take
Layout.select_modes = lt.select_modes
Layout.coalesce = lt.coalesce
Layout.filter = lt.filter
Layout.filter_zeros = lt.filter_zeros
Layout.nullspace = lt.nullspace
Layout.composition = lt.composition
Layout.with_shape = lt.with_shape
Layout.complement = lt.complement
Layout.right_inverse = lt.right_inverse
Layout.left_inverse = lt.left_inverse
Layout.max_common_layout = lt.max_common_layout
Layout.max_common_vector = lt.max_common_vector
Layout.logical_divide = lt.logical_divide
Layout.zipped_divide = lt.zipped_divide
Layout.tiled_divide = lt.tiled_divide
Layout.flat_divide = lt.flat_divide
Layout.logical_product = lt.logical_product
Layout.zipped_product = lt.zipped_product
Layout.tiled_product = lt.tiled_product
Layout.flat_product = lt.flat_product
Layout.blocked_product = lt.blocked_product
Layout.raked_product = lt.raked_product
Layout.tile_to_shape = lt.tile_to_shape
Layout.local_tile = lt.local_tile
Layout.local_partition = lt.local_partition
Layout.make_layout_tv = lt.make_layout_tv
Layout.upcast = lt.upcast
Layout.downcast = lt.downcast
Layout.recast = lt.recast
Layout.swizzle_in_bytes = lt.swizzle_in_bytes
Layout.lower = lt.lower
Layout.predicate = lt.predicate
Layout.show = lt.show
Layout.svg = lt.svg
