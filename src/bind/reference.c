/* Plans of the CPU's reference operations. Each function takes a device, the slots in the order
 * that its operation expects, and then the layouts through which it walks those tensors. */
#include "runtime/cpu/reference.h"
#include "bind/contraction.h"
#include "bind/layout.h"
#include "bind/plan.h"
#include "bind/runtime.h"

enum { DEVICE = 1, SLOTS, FIRST_LAYOUT };

static void read_slots(lua_State *L, lnt_slot slots[LNT_MAX_SLOTS], int count) {
  if (lnt_lua_slots(L, SLOTS, slots) != count)
    lnt_lua_raise(L, "this reference operation takes %d slots", count);
}

static void read_layout(lua_State *L, int position, int rank, lnt_composed *out) {
  lnt_lua_composed(L, FIRST_LAYOUT + position, "a reference operation's layout", out);
  if (lnt_layout_rank(&out->inner) != rank)
    lnt_lua_raise(L, "this reference operation takes layouts of rank %d", rank);
}

static int push_plan(lua_State *L, const lnt_slot *slots, int count, lnt_host_function *run,
                     const void *state, size_t state_bytes) {
  lnt_plan **plan = lnt_lua_new_plan(L);
  lnt_error err;
  lnt_lua_check(
      L,
      lnt_plan_host(plan, lnt_lua_device(L, DEVICE), slots, count, run, state, state_bytes, &err),
      &err);
  return 1;
}

/* Takes a Contraction in place of the layouts. */
static int reference_contraction(lua_State *L) {
  const lnt_grouped *grouped = &lnt_lua_contraction(L, FIRST_LAYOUT)->grouped;
  int count = 6;
  for (int role = LNT_OPERAND_SCALE_A; role < LNT_OPERAND_COUNT; role++)
    count += grouped->present[role];
  lnt_slot slots[LNT_MAX_SLOTS];
  read_slots(L, slots, count);
  return push_plan(L, slots, count, lnt_reference_contraction, grouped, sizeof *grouped);
}

/* There are two slots, of which the one at `out_slot` is written. */
static int push_elementwise(lua_State *L, lnt_host_function *run, int out_slot, bool has_source) {
  lnt_slot slots[LNT_MAX_SLOTS];
  lnt_elementwise state = {0};
  read_layout(L, 0, 1, &state.out);
  if (has_source)
    read_layout(L, 1, 1, &state.source);
  read_slots(L, slots, 2);
  state.out_type = slots[out_slot].type;
  state.source_type = slots[1 - out_slot].type;
  return push_plan(L, slots, 2, run, &state, sizeof state);
}

static int reference_copy(lua_State *L) { return push_elementwise(L, lnt_reference_copy, 1, true); }

static int reference_fill(lua_State *L) {
  return push_elementwise(L, lnt_reference_fill, 0, false);
}

static int reference_randn(lua_State *L) {
  return push_elementwise(L, lnt_reference_randn, 0, true);
}

void lnt_lua_open_reference(lua_State *L) {
  static const luaL_Reg functions[] = {{"reference_contraction", reference_contraction},
                                       {"reference_copy", reference_copy},
                                       {"reference_fill", reference_fill},
                                       {"reference_randn", reference_randn},
                                       {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
