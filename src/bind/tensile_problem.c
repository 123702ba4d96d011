/* The TensileProblem class: one problem of a config, which it keeps alive. */
#include "bind/tensile.h"

#include "bind/reader.h"
#include "bind/runtime.h"
#include "problem/tensile.h"

#include <string.h>

#define CONFIG "lunatile.TensileConfig"
#define PROBLEM "lunatile.TensileProblem"

/* ---- Tables as nodes ---- */

/* Nothing that is read lies deeper than a type's lists of lists, so a cycle elsewhere is harmless.
 */
enum { DEEPEST_TABLE = 2, MOST_VALUES = 1 << 16 };

typedef struct converter {
  lnt_lua_reader reader; /* Keeps the nodes and their texts alive. */
  int values;
  lnt_reading reading;
} converter;

static const lnt_node *to_node(converter *c, int index, int depth);

/* A table is a list if its keys are 1 to n, and otherwise a map. */
static void convert_table(converter *c, lnt_node *node, int table, int depth) {
  lua_State *L = c->reader.L;
  const lua_Integer length = (lua_Integer)lua_rawlen(L, table);
  int pairs = 0, positions = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), pairs++) {
    if (++c->values > MOST_VALUES)
      lnt_lua_raise(L, "problem: the tables pass the limit of %d values", MOST_VALUES);
    positions +=
        lua_isinteger(L, -2) && lua_tointeger(L, -2) >= 1 && lua_tointeger(L, -2) <= length;
  }
  const bool is_list = positions == pairs && pairs == length;
  node->kind = is_list ? LNT_NODE_LIST : LNT_NODE_MAP;
  node->count = is_list ? pairs : 2 * pairs;
  node->items = lnt_lua_anchored(&c->reader, (size_t)node->count * sizeof(void *));
  if (!is_list)
    lua_pushnil(L);
  for (int at = 0; at < node->count; lua_pop(L, 1)) {
    if (is_list) {
      lua_rawgeti(L, table, at + 1);
    } else {
      if (!lua_next(L, table))
        lnt_lua_raise(L, "problem: a table changed while it was read");
      node->items[at++] = to_node(c, lua_gettop(L) - 1, DEEPEST_TABLE + 1);
    }
    node->items[at++] = to_node(c, lua_gettop(L), depth + 1);
  }
  lua_pop(L, is_list ? 0 : 1);
}

static const lnt_node *to_node(converter *c, int index, int depth) {
  lua_State *L = c->reader.L;
  luaL_checkstack(L, 8, NULL);
  lnt_node *node = lnt_lua_anchored(&c->reader, sizeof *node);
  node->reading = &c->reading;
  const int type = lua_type(L, index);
  if (type == LUA_TTABLE && depth <= DEEPEST_TABLE) {
    convert_table(c, node, index, depth);
    return node;
  }
  int whole = 0;
  node->integer = type == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
  node->kind = whole ? LNT_NODE_INTEGER : LNT_NODE_TEXT;
  if (type == LUA_TBOOLEAN)
    node->kind = LNT_NODE_FLAG, node->integer = lua_toboolean(L, index);
  if (type == LUA_TBOOLEAN || type == LUA_TNUMBER || type == LUA_TSTRING)
    luaL_tolstring(L, index, NULL);
  else
    lua_pushfstring(L, "a %s", lua_typename(L, type));
  node->text = lnt_lua_string(L, -1, "problem: a key or value");
  lnt_lua_anchor(&c->reader);
  return node;
}

/* ---- Making problems ---- */

static int config_release(lua_State *L) {
  lnt_tensile_config **config = luaL_checkudata(L, 1, CONFIG);
  lnt_tensile_config_destroy(*config);
  *config = NULL;
  return 0;
}

static lnt_tensile_config **new_config(lua_State *L) { return lnt_lua_new_owner(L, CONFIG, 0); }

static void push_problem(lua_State *L, int config, int position) {
  *(int *)lua_newuserdatauv(L, sizeof position, 1) = position;
  lua_pushvalue(L, config);
  lua_setiuservalue(L, -2, 1);
  luaL_setmetatable(L, PROBLEM);
}

static int tensile_problem(lua_State *L) {
  if (!lua_istable(L, 1))
    lnt_lua_expected(L, 1, "problem: the ProblemType", "a table");
  if (!lua_istable(L, 2))
    lnt_lua_expected(L, 2, "problem: the sizes", "a table");
  lua_settop(L, 2);
  converter c = {.reader = lnt_lua_reader_new(L)};
  const lnt_node *type = to_node(&c, 1, 0), *exact = to_node(&c, 2, 0);
  LNT_LUA_CALL(L, lnt_tensile_config_read, new_config(L), type, exact);
  push_problem(L, lua_gettop(L), 0);
  return 1;
}

static int tensile_problems(lua_State *L) {
  size_t bytes;
  const char *text = luaL_checklstring(L, 1, &bytes), *file = lnt_lua_string(L, 2, "the file");
  lnt_tensile_config **config = new_config(L);
  LNT_LUA_CALL(L, lnt_tensile_config_parse, config, text, bytes, file);
  const int owner = lua_gettop(L), count = lnt_tensile_config_count(*config);
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    push_problem(L, owner, i);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

/* ---- Asking one ---- */

const lnt_tensile_problem *lnt_lua_tensile_problem(lua_State *L, int index) {
  const int *position = luaL_checkudata(L, index, PROBLEM);
  lua_getiuservalue(L, index, 1);
  const lnt_tensile_config *config = *(lnt_tensile_config **)luaL_checkudata(L, -1, CONFIG);
  lua_pop(L, 1);
  if (!config) /* Only a finalizer can see this. */
    lnt_lua_raise(L, "the Tensile problem was freed");
  return lnt_tensile_config_problem(config, *position);
}

/* Which of the first `tensors` of A, B, C and D the key names after its stem, or -1. */
static int tensor_named(const char *key, const char *stem, int tensors) {
  const size_t length = strlen(stem);
  if (strncmp(key, stem, length) != 0 || strlen(key) != length + 1)
    return -1;
  return key[length] >= 'A' && key[length] < 'A' + tensors ? key[length] - 'A' : -1;
}

static void push_types(lua_State *L, const lnt_tensile_problem_type *type) {
  const lnt_tensile_data triple[] = {type->input, type->dest, type->compute};
  lua_createtable(L, 3, 0);
  for (int i = 0; i < 3; i++) {
    lua_pushstring(L, lnt_tensile_letter(triple[i]));
    lua_rawseti(L, -2, i + 1);
  }
}

/* Its upvalue is the table of methods. */
static int problem_index(lua_State *L) {
  const lnt_tensile_problem *problem = lnt_lua_tensile_problem(L, 1);
  const lnt_tensile_problem_type *type = problem->type;
  const char *key = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
  const int strided = tensor_named(key, "strides", 4), indexed = tensor_named(key, "indices", 4);
  const int padded = tensor_named(key, "zeroPad", 2);
  if (strided >= 0)
    lnt_lua_push_integers(L, problem->strides[strided].values, problem->strides[strided].count);
  else if (indexed >= 0)
    lnt_lua_push_integers(L, type->indices[indexed].values, type->indices[indexed].count);
  else if (padded >= 0)
    lnt_lua_push_tensile_pads(L, problem->zero_pad[padded]);
  else if (strcmp(key, "sizes") == 0)
    lnt_lua_push_integers(L, problem->sizes.values, problem->sizes.count);
  else if (strcmp(key, "name") == 0)
    lua_pushstring(L, type->name);
  else if (strcmp(key, "types") == 0)
    push_types(L, type);
  else if (strcmp(key, "use_beta") == 0)
    lua_pushboolean(L, type->use_beta);
  else if (strcmp(key, "compute") == 0)
    lua_pushstring(L, type->rounding);
  else if (strcmp(key, "activation") == 0)
    lua_pushstring(L, type->activation);
  else if (strcmp(key, "refusal") == 0)
    lua_pushstring(L, type->refusal);
  else if (strcmp(key, "note") == 0)
    lua_pushstring(L, type->note);
  else if (strcmp(key, "entry") == 0 && problem->line > 0)
    lua_pushinteger(L, problem->entry);
  else if (strcmp(key, "group") == 0 && problem->line > 0)
    lua_pushinteger(L, problem->group);
  else if (strcmp(key, "line") == 0 && problem->line > 0)
    lua_pushinteger(L, problem->line);
  else
    lua_getfield(L, lua_upvalueindex(1), key);
  return 1;
}

static int problem_change(lua_State *L) { lnt_lua_raise(L, "a Tensile problem cannot be changed"); }

static int problem_text(lua_State *L) {
  const lnt_tensile_problem *problem = lnt_lua_tensile_problem(L, 1);
  lua_pushfstring(L, "%s %s", problem->type->name, lnt_tensile_show_list(problem->sizes).text);
  return 1;
}

static bool same_list(lnt_tensile_list a, lnt_tensile_list b) {
  return a.count == b.count && memcmp(a.values, b.values, (size_t)a.count * sizeof *a.values) == 0;
}

/* Problems are equal if they compute the same from the same memory, wherever they came from. */
static int problem_equal(lua_State *L) {
  bool same = luaL_testudata(L, 1, PROBLEM) && luaL_testudata(L, 2, PROBLEM);
  if (same) {
    const lnt_tensile_problem *a = lnt_lua_tensile_problem(L, 1),
                              *b = lnt_lua_tensile_problem(L, 2);
    same = strcmp(a->type->name, b->type->name) == 0 && a->type->dest == b->type->dest &&
           a->type->compute == b->type->compute && a->type->bias_stride == b->type->bias_stride &&
           !a->type->refusal == !b->type->refusal && same_list(a->sizes, b->sizes);
    for (int tensor = LNT_TENSILE_A; tensor <= LNT_TENSILE_D; tensor++)
      same = same && same_list(a->strides[tensor], b->strides[tensor]);
    for (int input = LNT_TENSILE_A; input <= LNT_TENSILE_B; input++) {
      const lnt_tensile_pads left = a->zero_pad[input], right = b->zero_pad[input];
      same = same && left.count == right.count &&
             memcmp(left.entries, right.entries, (size_t)left.count * sizeof *left.entries) == 0;
    }
  }
  lua_pushboolean(L, same);
  return 1;
}

void lnt_lua_open_tensile_problem(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__newindex", problem_change},
                                         {"__tostring", problem_text},
                                         {"__eq", problem_equal},
                                         {NULL, NULL}};
  lnt_lua_set_function(L, "tensile_problem", tensile_problem);
  lnt_lua_set_function(L, "tensile_problems", tensile_problems);
  lnt_lua_set_integer(L, "tensile_config_bytes", LNT_TENSILE_MAX_CONFIG_BYTES);

  lnt_lua_class(L, "TensileProblem", NULL, metamethods);
  luaL_getmetatable(L, PROBLEM);
  lua_getfield(L, -1, "__index");
  lua_pushcclosure(L, problem_index, 1);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
  lnt_lua_class(L, "TensileConfig", NULL, (const luaL_Reg[]){{"__gc", config_release}, {0}});
}
