/* A forward convolution as a contraction. The input is viewed with two indices for each of its
 * spatial modes, the place in the output and the place in the window, whose strides overlap. */
#include "problem/grouping.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_MODES = LNT_MAX_CONV_RANK + 2, MOST_INDICES = 2 * LNT_MAX_CONV_RANK + 2 };

/* By rank less 1: the output's letters and the window's, outermost first and then reversed. */
static const char *const OUTPUT[][2] = {{"q", "q"}, {"pq", "qp"}, {"opq", "qpo"}};
static const char *const WINDOW[][2] = {{"s", "s"}, {"rs", "sr"}, {"trs", "srt"}};

static void name_indices(lnt_contraction *contraction, int rank) {
  const char *const *output = OUTPUT[rank - 1], *const *window = WINDOW[rank - 1];
  const size_t room = sizeof(lnt_letters);
  snprintf(contraction->letters[LNT_OPERAND_A], room, "n%s%sc", output[0], window[0]);
  snprintf(contraction->letters[LNT_OPERAND_B], room, "k%sc", window[0]);
  snprintf(contraction->letters[LNT_OPERAND_OUT], room, "n%sk", output[0]);
  snprintf(contraction->groups[LNT_GROUP_M], room, "%sn", output[1]);
  snprintf(contraction->groups[LNT_GROUP_N], room, "k");
  snprintf(contraction->groups[LNT_GROUP_K], room, "c%s", window[1]);
}

static lnt_status read_extents(lnt_contraction *contraction, const lnt_convolution *conv,
                               lnt_error *err) {
  const lnt_layout *x = &contraction->layouts[0].inner, *w = &contraction->layouts[1].inner;
  int64_t *extents = contraction->extents;
  extents['n'] = lnt_mode_size(x, 0);
  extents['k'] = lnt_mode_size(w, 0);
  extents['c'] = lnt_mode_size(x, conv->rank + 1);
  if (lnt_mode_size(w, conv->rank + 1) != extents['c'])
    return LNT_FAIL(err, LNT_EMISMATCH,
                    "the input has %" PRId64 " channels but the filter has %" PRId64
                    "; channels are the last mode of both",
                    extents['c'], lnt_mode_size(w, conv->rank + 1));
  for (int i = 0; i < conv->rank; i++) {
    const int64_t input = lnt_mode_size(x, i + 1), window = lnt_mode_size(w, i + 1);
    const __int128 padded = input + (__int128)2 * conv->padding[i];
    const __int128 reach = (__int128)(window - 1) * conv->dilation[i] + 1;
    if (padded > INT64_MAX)
      return LNT_FAIL(err, LNT_EOVERFLOW, "the padded input does not fit 64 bits");
    if (window == 0 || reach > padded)
      return LNT_FAIL(err, LNT_EMISMATCH,
                      "in mode %d, a window of %" PRId64 " with dilation %" PRId64
                      " does not fit an input of %" PRId64 " with padding %" PRId64,
                      i + 1, window, conv->dilation[i], input, conv->padding[i]);
    extents[(int)WINDOW[conv->rank - 1][0][i]] = window;
    extents[(int)OUTPUT[conv->rank - 1][0][i]] = (int64_t)((padded - reach) / conv->stride[i] + 1);
  }
  return LNT_OK;
}

/* The stride of each mode, or false if one of them has no single stride. */
static bool plain_strides(int64_t *strides, const lnt_composed *layout, int modes) {
  for (int mode = 0; mode < modes && lnt_layout_size(&layout->inner) > 0; mode++) {
    lnt_layout part;
    if (layout->stages > 0 || lnt_layout_mode(&part, &layout->inner, mode, NULL) != LNT_OK ||
        lnt_layout_coalesce(&part, &part, NULL) != LNT_OK || part.leaves > 1)
      return false;
    strides[mode] = part.stride[0];
  }
  return true;
}

/* Without plain strides, the view gives the input's 1-D index, and its layout is applied to that.
 */
static lnt_status view_input(lnt_composed *view, const lnt_contraction *contraction,
                             const lnt_convolution *conv, lnt_error *err) {
  const lnt_composed *x = &contraction->layouts[LNT_OPERAND_A];
  const int rank = conv->rank;
  int64_t steps[MOST_MODES] = {0}, strides[MOST_INDICES] = {0};
  const bool is_plain = plain_strides(steps, x, rank + 2);
  for (int mode = 0; !is_plain && mode < rank + 2; mode++)
    steps[mode] = mode == 0 ? 1 : steps[mode - 1] * lnt_mode_size(&x->inner, mode - 1);

  __int128 start = 0;
  strides[0] = steps[0];
  strides[2 * rank + 1] = steps[rank + 1];
  for (int i = 0; i < rank; i++) {
    if (__builtin_mul_overflow(steps[i + 1], conv->stride[i], &strides[1 + i]) ||
        __builtin_mul_overflow(steps[i + 1], conv->dilation[i], &strides[1 + rank + i]))
      return LNT_FAIL(err, LNT_EOVERFLOW, "a stride or dilation in elements does not fit 64 bits");
    start -= (__int128)steps[i + 1] * conv->padding[i];
  }
  LNT_TRY(lnt_grouping_view(view, contraction, LNT_OPERAND_A, strides, err));
  LNT_TRY(lnt_grouping_shift(view, start, err));
  return is_plain ? LNT_OK : lnt_composed_make(view, x, 0, view, err);
}

static lnt_status analyse(lnt_contraction *contraction, const lnt_convolution *conv,
                          const lnt_operand *const operands[4], lnt_error *err) {
  bool is_valid = conv->rank >= 1 && conv->rank <= LNT_MAX_CONV_RANK;
  for (int i = 0; is_valid && i < conv->rank; i++)
    is_valid = conv->stride[i] > 0 && conv->dilation[i] > 0 && conv->padding[i] >= 0;
  if (!is_valid)
    return LNT_FAIL(err, LNT_EINVALID,
                    "the rank, a stride, a dilation or a padding is out of range");
  LNT_TRY(lnt_grouping_begin(contraction, operands, err));
  name_indices(contraction, conv->rank);
  const char *filter = contraction->letters[LNT_OPERAND_B];
  LNT_TRY(lnt_check_rank(&contraction->layouts[LNT_OPERAND_A].inner, filter, "the input", err));
  LNT_TRY(lnt_check_rank(&contraction->layouts[LNT_OPERAND_B].inner, filter, "the filter", err));
  LNT_TRY(read_extents(contraction, conv, err));
  LNT_TRY(lnt_grouping_results(contraction, operands, err));

  lnt_composed views[2];
  LNT_TRY(view_input(&views[LNT_OPERAND_A], contraction, conv, err));
  lnt_composed_copy(&views[LNT_OPERAND_B], &contraction->layouts[LNT_OPERAND_B]);
  LNT_TRY(lnt_grouping_finish(contraction, views, err));
  for (int i = 0; i < conv->rank; i++) {
    int64_t strides[MOST_INDICES] = {0};
    strides[1 + i] = conv->stride[i];
    strides[1 + conv->rank + i] = conv->dilation[i];
    const int64_t input = lnt_mode_size(&contraction->layouts[LNT_OPERAND_A].inner, i + 1);
    LNT_TRY(lnt_grouping_pad(contraction, LNT_OPERAND_A, strides, conv->padding[i],
                             conv->padding[i] + input, err));
  }
  return LNT_OK;
}

lnt_status lnt_contraction_init_conv(lnt_contraction *contraction, const lnt_convolution *conv,
                                     const lnt_operand *const operands[4], lnt_error *err) {
  LNT_TRY_IN(analyse(contraction, conv, operands, err), err, "conv");
  return LNT_OK;
}
