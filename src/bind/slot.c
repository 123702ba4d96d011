/* Slots to and from Lua tables. */
#include "bind/layout.h"
#include "bind/plan.h"
#include "bind/reader.h"
#include "bind/scalar.h"

#include <stdio.h>
#include <string.h>

/* One slot's table. */
typedef struct reader {
  lua_State *L;
  lnt_lua_reader *plan;
  int table;
  lnt_patches *patches;
  const char *name;
  char what[LNT_MAX_NAME + 32];
} reader;

/* Pushes a field, and makes `what` its name in messages. Returns whether it is there. */
static bool push_field(reader *r, const char *key) {
  snprintf(r->what, sizeof r->what, "the %s of %.*s", key, LNT_MAX_NAME, r->name);
  return lua_getfield(r->L, r->table, key) != LUA_TNIL;
}

static const char *keep_string(const reader *r) {
  const char *text = lnt_lua_string(r->L, -1, r->what);
  lnt_lua_anchor(r->plan);
  return text;
}

static const lnt_scalar *keep_scalar(const reader *r, lnt_type type) {
  const lnt_scalar value = lnt_lua_scalar(r->L, -1, r->what, type);
  lnt_scalar *kept = lnt_lua_anchored(r->plan, sizeof *kept);
  *kept = value;
  return kept;
}

static const lnt_composed *keep_layout(const reader *r) {
  lnt_composed *kept = lnt_lua_anchored(r->plan, sizeof *kept);
  lnt_lua_sized_layout(r->plan, r->what, (lnt_lua_template){kept, r->patches}, kept);
  return kept;
}

static void read_tensor(reader *r, lnt_slot *slot) {
  static const char *const keys[] = {"name",   "type",     "layout",  "align",
                                     "access", "optional", "same_as", NULL};
  lua_State *L = r->L;
  lnt_lua_keys(L, r->table, lua_pushfstring(L, "tensor %s", r->name), keys);

  slot->kind = LNT_SLOT_READ;
  if (push_field(r, "access")) {
    const char *access = lua_type(L, -1) == LUA_TSTRING ? lnt_lua_string(L, -1, r->what) : "";
    if (strcmp(access, "write") == 0)
      slot->kind = LNT_SLOT_WRITE;
    else if (strcmp(access, "read") != 0)
      lnt_lua_expected(L, -1, r->what, "\"read\" or \"write\"");
  }
  if (push_field(r, "layout"))
    slot->layout = keep_layout(r);
  if (push_field(r, "align")) {
    const int64_t align = lnt_lua_integer(L, -1, r->what);
    if (align < 1 || align > LNT_WORKSPACE_ALIGN)
      lnt_lua_expected(L, -1, r->what, "a power of two up to 256");
    slot->align = (int)align;
  }
  if (push_field(r, "optional"))
    slot->optional = lnt_lua_flag_field(L, r->table, "optional", r->what);
  if (push_field(r, "same_as"))
    slot->same_as = keep_string(r);
}

static void read_scalar(reader *r, lnt_slot *slot) {
  static const char *const keys[] = {"name", "type", "default", "needs", "default_with", NULL};
  lnt_lua_keys(r->L, r->table, lua_pushfstring(r->L, "scalar %s", r->name), keys);

  slot->kind = LNT_SLOT_SCALAR;
  if (push_field(r, "default"))
    slot->default_value = keep_scalar(r, slot->type);
  if (push_field(r, "needs"))
    slot->needs = keep_string(r);
  if (push_field(r, "default_with"))
    slot->default_with = keep_scalar(r, slot->type);
}

static void read_slot(reader *r, lnt_slot *slot) {
  if (!lua_istable(r->L, r->table))
    lnt_lua_expected(r->L, r->table, "a slot", "a table");
  push_field(r, "name");
  r->name = keep_string(r);
  *slot = (lnt_slot){.name = r->name};
  if (strcmp(r->name, "stream") == 0 || strcmp(r->name, "workspace") == 0)
    lnt_lua_raise(r->L, "a slot cannot be named %s, which is an option of every launch", r->name);
  push_field(r, "type");
  slot->type = lnt_lua_type(r->L, -1, r->what);

  if (push_field(r, "access") || push_field(r, "layout"))
    read_tensor(r, slot);
  else
    read_scalar(r, slot);
}

int lnt_lua_list_length(lua_State *L, int index, const char *what, int most) {
  index = lua_absindex(L, index);
  if (!lua_istable(L, index))
    lnt_lua_expected(L, index, what, "a list");
  lua_Integer count = 0, last = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (!lua_isinteger(L, -2) || lua_tointeger(L, -2) < 1) {
      const int key = lua_absindex(L, -2);
      lnt_lua_expected(L, key, lua_pushfstring(L, "a key of %s", what), "a position from 1");
    }
    if (++count > most)
      lnt_lua_raise(L, "%s: at most %d are allowed", what, most);
    if (lua_tointeger(L, -2) > last)
      last = lua_tointeger(L, -2);
  }
  if (last != count)
    lnt_lua_raise(L, "%s must be a list without holes", what);
  return (int)count;
}

void lnt_lua_slots(lnt_lua_reader *plan, int index, lnt_signature *out) {
  lnt_lua_slots_up_to(plan, index, LNT_MAX_SLOTS, out);
}

void lnt_lua_slots_up_to(lnt_lua_reader *plan, int index, int most, lnt_signature *out) {
  lua_State *L = plan->L;
  const int top = lua_gettop(L);
  out->count = lnt_lua_list_length(L, index, "slots", most);
  out->slots = lnt_lua_anchored(plan, out->count * sizeof *out->slots);
  out->patches = lnt_lua_anchored(plan, out->count * sizeof *out->patches);
  for (int i = 0; i < out->count; i++) {
    lua_rawgeti(L, index, i + 1);
    reader r = {L, plan, top + 1, &out->patches[i], .name = "a slot"};
    read_slot(&r, &out->slots[i]);
    lua_settop(L, top);
  }
}

static void set_scalar(lua_State *L, const char *key, lnt_type type, const lnt_scalar *value) {
  if (value) {
    lnt_lua_push_scalar(L, type, *value);
    lua_setfield(L, -2, key);
  }
}

void lnt_lua_push_slot(lua_State *L, const lnt_slot *slot) {
  lua_newtable(L);
  lnt_lua_set_string(L, "name", slot->name);
  lnt_lua_set_string(L, "type", lnt_type_name(slot->type));
  if (slot->kind == LNT_SLOT_SCALAR) {
    set_scalar(L, "default", slot->type, slot->default_value);
    set_scalar(L, "default_with", slot->type, slot->default_with);
    lnt_lua_set_string(L, "needs", slot->needs);
    return;
  }
  lnt_lua_set_string(L, "access", slot->kind == LNT_SLOT_WRITE ? "write" : "read");
  lnt_lua_set_string(L, "same_as", slot->same_as);
  lnt_lua_set_integer(L, "align", slot->align);
  if (slot->optional)
    lnt_lua_set_boolean(L, "optional", true);
  if (slot->layout) {
    lnt_lua_push_composed(L, slot->layout);
    lua_setfield(L, -2, "layout");
  }
}
