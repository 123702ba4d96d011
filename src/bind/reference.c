/* Plans of the CPU's reference operations. Each function takes a device, the slots in the order
 * that its operation expects, and then the layouts through which it walks those tensors. */
#include "runtime/cpu/reference.h"
#include "bind/contraction.h"
#include "bind/plan.h"
#include "bind/reader.h"
#include "bind/runtime.h"

#include <string.h>

enum { DEVICE = 1, SLOTS, FIRST, SECOND };

/* A host step that is being read. */
typedef struct step {
  lnt_lua_reader reader;
  lnt_patches patches;
  lnt_lua_template state;
  size_t state_bytes;
} step;

/* Returns the state, zeroed. */
static void *start(step *s, lua_State *L, int slot_count, size_t state_bytes) {
  lua_settop(L, SECOND);
  *s = (step){lnt_lua_reader_new(L), .state.patches = &s->patches, .state_bytes = state_bytes};
  lnt_lua_slots(&s->reader, SLOTS, &s->reader.signature);
  if (s->reader.signature.count != slot_count)
    lnt_lua_raise(L, "this reference operation takes %d slots", slot_count);
  return s->state.bytes = memset(lnt_lua_anchored(&s->reader, state_bytes), 0, state_bytes);
}

static int finish(const step *s, lnt_host_function *body) {
  lua_State *L = s->reader.L;
  lnt_plan **plan = lnt_lua_new_plan(L);
  LNT_LUA_CALL(L, lnt_plan_host, plan, lnt_lua_device(L, DEVICE), &s->reader.signature, body,
               s->state.bytes, s->state_bytes, &s->patches);
  return 1;
}

/* Pops the layout. */
static void read_layout(step *s, int rank, lnt_composed *out) {
  lnt_lua_sized_layout(&s->reader, "a reference operation's layout", s->state, out);
  if (lnt_layout_rank(&out->inner) != rank)
    lnt_lua_raise(s->reader.L, "this reference operation takes layouts of rank %d", rank);
}

static void read_size(step *s, int table, const char *key, int64_t *out) {
  lua_getfield(s->reader.L, table, key);
  lnt_lua_size(&s->reader, key, s->state, out, LNT_I64);
}

/* Reads the list on top of the stack. */
static void read_pads(step *s, lnt_input_rules *rules) {
  lua_State *L = s->reader.L;
  rules->pad_count = lnt_lua_list_length(L, -1, "an input's pads", LNT_MAX_PADS);
  for (int i = 0; i < rules->pad_count; i++) {
    lua_geti(L, -1, i + 1);
    lua_getfield(L, -1, "position");
    read_layout(s, 3, &rules->pads[i].position);
    read_size(s, -1, "low", &rules->pads[i].low);
    read_size(s, -1, "high", &rules->pads[i].high);
    lua_pop(L, 1);
  }
}

static void read_problem(step *s, lnt_grouped *grouped) {
  lua_State *L = s->reader.L;
  read_size(s, SECOND, "m", &grouped->m);
  read_size(s, SECOND, "n", &grouped->n);
  read_size(s, SECOND, "k", &grouped->k);
  read_size(s, SECOND, "batch", &grouped->batch);
  lua_getfield(L, SECOND, "grouped");
  const int layouts = lua_gettop(L);
  for (int role = 0; role < LNT_OPERAND_COUNT; role++, lua_settop(L, layouts))
    if (lua_getfield(L, layouts, lnt_operand_names[role]) != LUA_TNIL ||
        (role == LNT_OPERAND_C && lua_getfield(L, layouts, "out") != LUA_TNIL))
      read_layout(s, 3, &grouped->layouts[role]);
  for (int role = 0; role < 2; role++, lua_settop(L, layouts)) {
    grouped->inputs[role].pad_count = 0;
    if (lua_getfield(L, SECOND, "padding") != LUA_TNIL &&
        lua_getfield(L, -1, lnt_operand_names[role]) != LUA_TNIL)
      read_pads(s, &grouped->inputs[role]);
  }
}

/* Takes a Contraction in place of the layouts, and then perhaps a problem over extents. */
static int reference_contraction(lua_State *L) {
  const lnt_grouped *highest = &lnt_lua_contraction(L, FIRST)->grouped;
  int count = 6;
  for (int role = LNT_OPERAND_SCALE_A; role < LNT_OPERAND_COUNT; role++)
    count += highest->present[role];
  step s;
  lnt_grouped *grouped = start(&s, L, count, sizeof *grouped);
  *grouped = *highest;
  if (!lua_isnil(L, SECOND))
    read_problem(&s, grouped);
  return finish(&s, lnt_reference_contraction);
}

/* There are two slots, of which the one at `out_slot` is written. */
static int push_elementwise(lua_State *L, lnt_host_function *body, int out_slot, bool has_source) {
  step s;
  lnt_elementwise *state = start(&s, L, 2, sizeof *state);
  for (int i = 0; i <= has_source; i++) {
    lua_pushvalue(L, FIRST + i);
    read_layout(&s, 1, i == 0 ? &state->out : &state->source);
  }
  state->out_type = s.reader.signature.slots[out_slot].type;
  state->source_type = s.reader.signature.slots[1 - out_slot].type;
  return finish(&s, body);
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
