#include "problem/einsum.h"

#include "algebra/error.h"

#include <stdbool.h>
#include <string.h>

enum { OUTPUT = 2 };

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

static int occurrences(const char *letters, char letter) {
  int count = 0;
  for (; *letters; letters++)
    count += *letters == letter;
  return count;
}

static int input_occurrences(const lnt_einsum *einsum, char letter) {
  return occurrences(einsum->indices[0], letter) + occurrences(einsum->indices[1], letter);
}

/* Reads the letters from `begin` up to `end`. Positions in errors count from the start of text. */
static lnt_status read_term(char *letters, const char *text, const char *begin, const char *end,
                            lnt_error *err) {
  int count = 0;
  for (const char *at = begin; at < end; at++) {
    if (*at == ' ')
      continue;
    if (!is_letter(*at) && *at > ' ' && *at <= '~')
      return LNT_FAIL(err, LNT_EPARSE, "unexpected '%c' at position %td: an index is a letter", *at,
                      at - text + 1);
    if (!is_letter(*at))
      return LNT_FAIL(err, LNT_EPARSE,
                      "unexpected byte 0x%02x at position %td: an index is an ASCII letter",
                      (unsigned char)*at, at - text + 1);
    if (count == LNT_MAX_EINSUM_INDICES)
      return LNT_FAIL(err, LNT_ELIMIT, "an operand passes the limit of %d indices",
                      LNT_MAX_EINSUM_INDICES);
    letters[count++] = *at;
  }
  letters[count] = '\0';
  return LNT_OK;
}

static void infer_output(lnt_einsum *einsum) {
  char *end = einsum->indices[OUTPUT];
  for (int letter = 'A'; letter <= 'z'; letter++)
    if (input_occurrences(einsum, (char)letter) == 1)
      *end++ = (char)letter;
  *end = '\0';
}

static lnt_status check_output(const lnt_einsum *einsum, lnt_error *err) {
  for (const char *letter = einsum->indices[OUTPUT]; *letter; letter++) {
    if (strchr(letter + 1, *letter))
      return LNT_FAIL(err, LNT_EPARSE, "index %c appears twice in the output", *letter);
    if (input_occurrences(einsum, *letter) == 0)
      return LNT_FAIL(err, LNT_EPARSE, "output index %c appears in neither operand", *letter);
  }
  return LNT_OK;
}

lnt_status lnt_einsum_parse(lnt_einsum *out, const char *text, lnt_error *err) {
  const size_t length = strnlen(text, LNT_MAX_EINSUM_TEXT + 1);
  if (length > LNT_MAX_EINSUM_TEXT)
    return LNT_FAIL(err, LNT_ELIMIT, "the text passes the limit of %d bytes", LNT_MAX_EINSUM_TEXT);
  if (strstr(text, "..."))
    return LNT_FAIL(err, LNT_EPARSE, "an ellipsis (...) is not supported: name every index");

  const char *arrow = strstr(text, "->"), *end = text + length;
  const char *inputs_end = arrow ? arrow : end, *comma = NULL;
  int operands = 1;
  for (const char *at = text; at < inputs_end; at++)
    if (*at == ',') {
      comma = at;
      operands++;
    }
  if (operands != 2 || !comma)
    return LNT_FAIL(err, LNT_EPARSE, "exactly two operands are supported, but the text has %d",
                    operands);

  lnt_einsum einsum = {0};
  LNT_TRY(read_term(einsum.indices[0], text, text, comma, err));
  LNT_TRY(read_term(einsum.indices[1], text, comma + 1, inputs_end, err));
  if (arrow)
    LNT_TRY(read_term(einsum.indices[OUTPUT], text, arrow + 2, end, err));
  else
    infer_output(&einsum);
  LNT_TRY(check_output(&einsum, err));
  *out = einsum;
  return LNT_OK;
}
