/* Sizes and addresses at a width under a byte. No type has one, so the linker has the library ask
 * this file for widths, and u8 stands in with 4 bits. */
#include "host.h"

#include "problem/packing.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
int __real_lnt_type_bits(lnt_type type);
int __wrap_lnt_type_bits(lnt_type type) { return type == LNT_U8 ? 4 : __real_lnt_type_bits(type); }
// NOLINTEND(bugprone-reserved-identifier)

static lnt_device *cpu;

static void check_laws(int bits) {
  for (lnt_wide offset = -40; offset <= 40; offset++) {
    const lnt_wide byte = lnt_byte_of(bits, offset), end = lnt_bytes_before(bits, offset);
    const int bit = lnt_bit_of(bits, offset);
    CHECK(bit >= 0 && bit < 8 && 8 * byte + bit == offset * bits);
    CHECK(end == byte + (bit != 0));
    const lnt_wide holder = lnt_offset_of(bits, offset);
    CHECK(holder * bits <= 8 * offset && 8 * offset < (holder + 1) * bits);
  }
  CHECK(lnt_offset_of(bits, lnt_bytes_before(bits, (lnt_wide)INT64_MAX + 1)) ==
        (lnt_wide)INT64_MAX + 1);
}

static void check_footprint(const char *layout, size_t buffer, int64_t origin, size_t span) {
  lnt_tensor *tensor;
  OK(lnt_tensor_create(&tensor, cpu, LNT_U8, layout_of(layout), 0, &err));
  CHECK(lnt_buffer_bytes(lnt_tensor_buffer(tensor)) == buffer);
  CHECK(lnt_tensor_offset(tensor) == origin && lnt_tensor_span_bytes(tensor) == span);
  CHECK((uintptr_t)lnt_tensor_pointer(tensor) % LNT_BUFFER_ALIGN == 0);
  lnt_tensor_release(tensor);
}

static void check_views(void) {
  unsigned char memory[4] = {0};
  lnt_tensor *whole = borrow(cpu, LNT_U8, "7:1", memory), *view;
  lnt_buffer *buffer = lnt_tensor_buffer(whole);
  CHECK(lnt_buffer_bytes(buffer) == 4);
  OK(lnt_tensor_view(&view, buffer, LNT_U8, layout_of("2:-1"), 4, &err));
  CHECK(lnt_tensor_pointer(view) == memory + 2 && lnt_tensor_span_bytes(view) == 2);
  lnt_tensor_release(view);
  REFUSES(lnt_tensor_view(&view, buffer, LNT_U8, layout_of("2:1"), 3, &err), LNT_EINVALID,
          "must start on a byte");
  REFUSES(lnt_tensor_view(&view, buffer, LNT_U8, layout_of("3:1"), 6, &err), LNT_EBOUNDS,
          "6 to 8 of a buffer that holds 8");

  lnt_tensor *backward = borrow(cpu, LNT_U8, "4:-1", memory + 2);
  CHECK(lnt_buffer_pointer(lnt_tensor_buffer(backward)) == memory);
  CHECK(lnt_tensor_pointer(backward) == memory + 2 && lnt_tensor_span_bytes(backward) == 3);
  lnt_tensor_release(backward);
  lnt_tensor_release(whole);
}

static void check_transfers(void) {
  unsigned char from[2] = {0x21, 0x43}, to[2] = {0xff, 0xff};
  lnt_tensor *source = borrow(cpu, LNT_U8, "4:1", from);
  lnt_tensor *three = borrow(cpu, LNT_U8, "3:1", to), *four = borrow(cpu, LNT_U8, "4:1", to);
  REFUSES(lnt_tensor_transfer(three, source, &err), LNT_EINVALID, "destination ends inside");
  OK(lnt_tensor_transfer(four, source, &err));
  CHECK(memcmp(from, to, sizeof to) == 0);
  lnt_tensor_release(source);
  lnt_tensor_release(three);
  lnt_tensor_release(four);
}

static const char script[] =
    "local cpu = lt.device 'cpu'\n"
    "local t = cpu:tensor('u8', lt.layout(6))\n"
    "for i = 0, 5 do t:set(i, i + 1) end\n"
    "assert(t:bytes() == '\\x21\\x43\\x65' and t:get(3) == 4, 'the lower offset is lower')\n"
    "t:view(lt.layout(3, 2)):fill(15)\n"
    "assert(t:bytes() == '\\x2f\\x4f\\x6f', 'a fill keeps the other halves')\n"
    "local back = lt.copy(cpu:tensor('u8', lt.layout(5)), t:view(lt.layout(5, -1), 4))\n"
    "assert(back:bytes() == '\\x4f\\x2f\\x0f', 'a copy')\n"
    "local v = t:view(lt.layout{6})\n"
    "assert(lt.einsum('k,k->', v, v):get(0) == 3 * 225 + 4 + 16 + 36, 'a product')\n"
    "local spec = lt.spec('u8', lt.layout(5), { align = 1 })\n"
    "assert(lt.plan { 'copy', spec, out = spec, device = cpu }:info().bytes == 6, 'the info')\n";

static const char plans[] =
    "local core, cpu = require 'lunatile.core', lt.device 'cpu'\n"
    "local function refuses(text, ...)\n"
    "  local ok, why = pcall(...)\n"
    "  assert(not ok and why:find(text), why)\n"
    "end\n"
    "local t = cpu:tensor('u8', lt.layout(16))\n"
    "t:set(4, 9)\n"
    "lt.copy(t:view(lt.layout(4)), t:view(lt.layout(4), 4))\n"
    "lt.copy(t:view(lt.layout(2, 3), 8), t:view(lt.layout(2, -1), 10))\n"
    "assert(t:get(0) == 9)\n"
    "refuses('overlaps', lt.copy, t:view(lt.layout(5)), t:view(lt.layout(5), 4))\n"
    "local function slot(name, size)\n"
    "  return { name = name, type = 'u8', layout = lt.layout(size), access = 'write', align = 1 }\n"
    "end\n"
    "local function fill(size)\n"
    "  local out = lt.spec('u8', lt.layout(size), { align = 1 })\n"
    "  return { lt.plan { 'fill', out = out, device = cpu }, { out = 'x', value = 1 } }\n"
    "end\n"
    "local scratch = core.sequence(cpu, {}, { slot('x', 1023) }, { fill(1023) })\n"
    "assert(scratch:workspace_bytes() == 512)\n"
    "core.sequence(cpu, { slot('x', 5) }, {}, { fill(5) })\n"
    "refuses('spans', core.sequence, cpu, { slot('x', 5) }, {}, { fill(6) })\n";

int main(void) {
  OK(lnt_device_open(&cpu, "cpu", 0, &err));
  for (int bits = 1; bits <= 8 * LNT_MAX_TYPE_BYTES; bits *= 2)
    check_laws(bits);
  check_footprint("8:1", 4, 0, 4);
  check_footprint("5:1", 3, 0, 3);
  check_footprint("0:1", 0, 0, 0);
  check_footprint("4:-1", 257, 512, 3);
  check_views();
  check_transfers();
  lnt_context_destroy(context_with((lnt_context_options){0}, script));
  lnt_context_destroy(context_with((lnt_context_options){0}, plans));
  lnt_device_release(cpu);
  layout_of(NULL);
  return report();
}
