/* Builds nodes from libyaml's events. Its own loader has no limits, and takes quadratic time. */
#include "problem/node.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum { MAX_DEPTH = 64, MAX_ANCHORS = 1 << 16, MAX_NODES = 1 << 21 };

/* A node, with the size that it would have if its aliases were copies. */
typedef struct subtree {
  const lnt_node *node;
  int nodes, height;
} subtree;

typedef struct anchor {
  const char *name;
  subtree tree; /* Its node is NULL while that is being read. */
} anchor;

typedef struct reader {
  yaml_parser_t parser;
  yaml_event_t event;
  const char *text;
  lnt_node here; /* Stands for the current event. */
  void *anchors; /* A tsearch tree. */
  int anchor_count, nodes;
} reader;

/* ---- Events ---- */

/* An encoding error carries only a byte offset. */
static int line_at(const reader *r, size_t offset) {
  const yaml_encoding_t encoding = r->parser.encoding;
  const bool big = encoding == YAML_UTF16BE_ENCODING;
  const size_t width = big || encoding == YAML_UTF16LE_ENCODING ? 2 : 1;
  int line = 1, previous = 0;
  for (size_t at = 0; at + width <= offset; at += width) {
    const int unit = width == 2 && r->text[at + !big] ? 0 : r->text[at + big];
    line += unit == '\r' || (unit == '\n' && previous != '\r');
    previous = unit;
  }
  return line;
}

/* Text pasted from a web page has these. They look like spaces, but YAML makes them part of a word.
 */
#define NO_BREAK_SPACE "\xc2\xa0"

static const char PASTED[] = "a no-break space (U+00A0) stands for a space";

/* Of the first outside a comment in what the parser has read, or 0. */
static int line_of_no_break_space(const reader *r) {
  bool in_comment = false;
  for (size_t at = 0; at + 1 < r->parser.offset; at++) {
    in_comment = r->text[at] == '#' || (in_comment && r->text[at] != '\n');
    if (!in_comment && memcmp(r->text + at, NO_BREAK_SPACE, 2) == 0)
      return line_at(r, at);
  }
  return 0;
}

static _Noreturn void refuse_text(reader *r) {
  const yaml_parser_t *parser = &r->parser;
  lnt_node *place = &r->here;
  if (parser->error == YAML_MEMORY_ERROR)
    lnt_node_refuse(place, LNT_ENOMEM, "out of memory");
  if (parser->error == YAML_READER_ERROR) {
    place->line = line_at(r, parser->problem_offset);
    lnt_node_refuse(place, LNT_EPARSE,
                    "%s: the file must be UTF-8, or UTF-16 with a byte-order mark",
                    parser->problem);
  }
  const int pasted = line_of_no_break_space(r), line = (int)parser->problem_mark.line + 1;
  place->line = pasted > 0 && pasted <= line ? pasted : line;
  if (place->line == pasted)
    lnt_node_refuse(place, LNT_EPARSE, PASTED);
  if (parser->error == YAML_SCANNER_ERROR && parser->unread > 0 && *parser->buffer.pointer == '\t')
    lnt_node_refuse(place, LNT_EPARSE, "YAML allows no tab here: use spaces");
  if (!parser->context)
    lnt_node_refuse(place, LNT_EPARSE, "%s", parser->problem);
  lnt_node_refuse(place, LNT_EPARSE, "%s in column %zu, %s that starts on line %zu",
                  parser->problem, parser->problem_mark.column + 1, parser->context,
                  parser->context_mark.line + 1);
}

static yaml_event_type_t advance(reader *r) {
  yaml_event_delete(&r->event);
  if (!yaml_parser_parse(&r->parser, &r->event))
    refuse_text(r);
  r->here.line = (int)r->event.start_mark.line + 1;
  return r->event.type;
}

static void count_nodes(reader *r, int nodes, int depth) {
  if (depth > MAX_DEPTH)
    lnt_node_refuse(&r->here, LNT_ELIMIT, "lists and maps nest past the limit of %d levels",
                    MAX_DEPTH);
  r->nodes += nodes;
  if (r->nodes > MAX_NODES)
    lnt_node_refuse(&r->here, LNT_ELIMIT,
                    "with its aliases expanded, the file passes the limit of %d values", MAX_NODES);
}

/* ---- Anchors ---- */

static int compare_anchors(const void *a, const void *b) {
  return strcmp(((const anchor *)a)->name, ((const anchor *)b)->name);
}

/* A name that is defined again means the newer node from there on. */
static anchor *define_anchor(reader *r, const char *name) {
  if (++r->anchor_count > MAX_ANCHORS)
    lnt_node_refuse(&r->here, LNT_ELIMIT, "the file passes the limit of %d anchors", MAX_ANCHORS);
  anchor *fresh = lnt_node_keep(&r->here, NULL, sizeof *fresh);
  fresh->name = lnt_node_keep(&r->here, name, strlen(name) + 1);
  anchor **slot = tsearch(fresh, &r->anchors, compare_anchors);
  if (!slot)
    lnt_node_refuse(&r->here, LNT_ENOMEM, "out of memory");
  return *slot = fresh;
}

static subtree read_alias(reader *r, int depth) {
  const anchor key = {.name = (const char *)r->event.data.alias.anchor};
  anchor **found = tfind(&key, &r->anchors, compare_anchors);
  if (!found || !(*found)->tree.node)
    lnt_node_refuse(&r->here, LNT_EPARSE, "the alias *%.60s %s", key.name,
                    found ? "is inside its own anchor" : "has no anchor before it");
  count_nodes(r, (*found)->tree.nodes, depth + (*found)->tree.height);
  return (*found)->tree;
}

/* ---- Scalars, as YAML 1.1 reads them ---- */

/* 010 is left as text: it is 8 in one version of YAML and 10 in the next. */
static bool read_integer(int64_t *out, const char *text) {
  const char *digits = text + (*text == '-' || *text == '+');
  if (*digits < '0' || *digits > '9' || (digits[0] == '0' && digits[1] && digits[1] != 'x'))
    return false;
  char bare[32], *end;
  size_t length = 0;
  for (; *text && length < sizeof bare - 1; text++)
    if (*text != '_')
      bare[length++] = *text;
  bare[length] = '\0';
  errno = 0;
  const int64_t value = strtoll(bare, &end, 0);
  if (*text || *end || errno)
    return false;
  *out = value;
  return true;
}

static void read_scalar(lnt_node *node, const yaml_event_t *event) {
  const char *text = (const char *)event->data.scalar.value;
  if (strlen(text) != event->data.scalar.length)
    lnt_node_refuse(node, LNT_EPARSE, "a value holds a NUL character");
  node->text = lnt_node_keep(node, text, strlen(text) + 1);
  node->kind = LNT_NODE_TEXT;
  if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
    return;
  if (strstr(text, NO_BREAK_SPACE))
    lnt_node_refuse(node, LNT_EPARSE, PASTED);
  node->integer = lnt_node_is(node, "true") || lnt_node_is(node, "yes") || lnt_node_is(node, "on");
  if (node->integer || lnt_node_is(node, "false") || lnt_node_is(node, "no") ||
      lnt_node_is(node, "off"))
    node->kind = LNT_NODE_FLAG;
  else if (!*text || lnt_node_is(node, "~") || lnt_node_is(node, "null"))
    node->kind = LNT_NODE_EMPTY;
  else if (read_integer(&node->integer, text))
    node->kind = LNT_NODE_INTEGER;
}

/* ---- Lists and maps ---- */

static void add_item(lnt_node *node, const lnt_node *item) {
  node->items = lnt_node_grow(node, node->items, node->count, sizeof(void *));
  node->items[node->count++] = item;
}

static bool is_merge_key(const lnt_node *key) { return lnt_node_is(key, "<<"); }

/* Appends the pairs of a map, or of each map in a list. The first of those wins, so it goes last.
 */
static void merge(lnt_node *into, reader *r, const lnt_node *value) {
  const bool is_list = value->kind == LNT_NODE_LIST;
  for (int i = is_list ? value->count - 1 : 0; i >= 0; i--) {
    const lnt_node *map = lnt_node_map(is_list ? value->items[i] : value, "what << merges");
    count_nodes(r, map->count, 0);
    for (int item = 0; item < map->count; item++)
      add_item(into, map->items[item]);
  }
}

/* Replaces the `<<` pairs with what they merge. That goes before the map's own pairs, which so win.
 */
static void resolve_merges(lnt_node *map, reader *r) {
  const lnt_node written = *map;
  map->count = 0;
  for (int at = 0; at < written.count; at += 2)
    if (is_merge_key(written.items[at]))
      merge(map, r, written.items[at + 1]);
  for (int at = 0; at < written.count; at++)
    if (!is_merge_key(written.items[at - at % 2]))
      add_item(map, written.items[at]);
}

/* Reads from the current event to the node's last. */
static subtree read_node(reader *r, int depth) {
  const yaml_event_t *event = &r->event;
  if (event->type == YAML_ALIAS_EVENT)
    return read_alias(r, depth);
  const int before = r->nodes;
  count_nodes(r, 1, depth);
  lnt_node *node = lnt_node_keep(&r->here, &r->here, sizeof *node);
  const bool scalar = event->type == YAML_SCALAR_EVENT,
             map = event->type == YAML_MAPPING_START_EVENT;
  const yaml_char_t *name = scalar ? event->data.scalar.anchor
                            : map  ? event->data.mapping_start.anchor
                                   : event->data.sequence_start.anchor;
  anchor *defined = name ? define_anchor(r, (const char *)name) : NULL;
  node->kind = map ? LNT_NODE_MAP : LNT_NODE_LIST;
  if (scalar)
    read_scalar(node, event);
  int height = 0;
  while (!scalar && advance(r) != (map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT)) {
    const subtree item = read_node(r, depth + 1);
    add_item(node, item.node);
    height = item.height < height ? height : item.height + 1;
  }
  if (map)
    resolve_merges(node, r);
  const subtree tree = {node, r->nodes - before, height};
  if (defined)
    defined->tree = tree;
  return tree;
}

/* Empty documents, as after a last `---`, are skipped. */
static const lnt_node *read_stream(reader *r) {
  const lnt_node *root = NULL;
  while (advance(r) != YAML_STREAM_END_EVENT) {
    if (r->event.type != YAML_DOCUMENT_START_EVENT)
      continue;
    advance(r);
    const lnt_node *document = read_node(r, 0).node;
    if (document->kind == LNT_NODE_EMPTY)
      continue;
    if (root)
      lnt_node_refuse(document, LNT_EPARSE, "a second YAML document starts here");
    root = document;
  }
  if (!root)
    lnt_node_refuse(&(lnt_node){.line = 1, .reading = r->here.reading}, LNT_EPARSE,
                    "the file is empty");
  return root;
}

static lnt_status try_stream(const lnt_node **out, reader *r) {
  if (setjmp(r->here.reading->refusal))
    return r->here.reading->status;
  *out = read_stream(r);
  return LNT_OK;
}

static void left_to_the_arena(void *item) { (void)item; }

lnt_status lnt_node_read_yaml(const lnt_node **out, lnt_reading *reading, const char *text,
                              size_t bytes) {
  reader r = {.text = text, .here = {.line = 1, .reading = reading}};
  if (!yaml_parser_initialize(&r.parser))
    return LNT_FAIL(reading->err, LNT_ENOMEM, "out of memory for %s", reading->file);
  yaml_parser_set_input_string(&r.parser, (const unsigned char *)text, bytes);
  const lnt_status status = try_stream(out, &r);
  yaml_event_delete(&r.event);
  yaml_parser_delete(&r.parser);
  tdestroy(r.anchors, left_to_the_arena);
  return status;
}
