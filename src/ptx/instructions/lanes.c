/* What the lanes of a warp tell each other through registers. None of it orders their own accesses.
 * A shuffle or a vote passes on what a lane has acquired, as cooperative groups rely on. */
#include "ptx/instructions/instructions.h"
#include "ptx/machine/order.h"

enum { UP = 1, DOWN, BUTTERFLY };
enum { ALL = 1, ANY, UNIFORM };

/* What a lane that takes no part would give is undefined, so it is all ones: NaN, in a float. */
static void shuffle(lnt_ptx_step *step) {
  const uint32_t mode = step->instruction->says.direction;
  lnt_ptx_pool(step->warp, step->lanes);
  LNT_PTX_EACH_LANE(lane) {
    const int b = (int)(step->in[1][lane] & 31), c = (int)(step->in[2][lane] & 0xffff);
    const int segment = c >> 8 & 31, first = lane & segment, last = first | (c & 31 & ~segment);
    const int wanted = mode == UP          ? lane - b
                       : mode == DOWN      ? lane + b
                       : mode == BUTTERFLY ? lane ^ b
                                           : first | (b & ~segment);
    const bool is_inside = mode == UP ? wanted >= last : wanted <= last;
    const int source = is_inside ? wanted : lane;
    step->out[0][lane] = step->lanes >> source & 1 ? step->in[0][source] : UINT32_MAX;
    step->out[1][lane] = is_inside;
  }
}

static void vote(lnt_ptx_step *step) {
  lnt_ptx_pool(step->warp, step->lanes);
  uint32_t ayes = 0;
  LNT_PTX_EACH_OF(lane, step->lanes)
    ayes |= (uint32_t)(step->in[0][lane] & 1) << lane;
  const uint64_t results[] = {ayes, [ALL] = ayes == step->lanes, [ANY] = ayes != 0,
                              [UNIFORM] = ayes == 0 || ayes == step->lanes};
  lnt_ptx_fill(step->out[0], results[step->instruction->says.quorum]);
}

static void match(lnt_ptx_step *step) {
  const uint64_t mask = UINT64_MAX >> (64 - lnt_ptx_bits(step->instruction->type[0]));
  LNT_PTX_EACH_OF(lane, step->lanes) {
    uint32_t alike = 0;
    LNT_PTX_EACH_OF(other, step->lanes)
      alike |= (uint32_t) !((step->in[0][lane] ^ step->in[0][other]) & mask) << other;
    step->out[1][lane] = alike == step->lanes;
    step->out[0][lane] = step->instruction->says.quorum != ALL || alike == step->lanes ? alike : 0;
  }
}

static void elect(lnt_ptx_step *step) {
  const int leader = __builtin_ctz(step->lanes);
  lnt_ptx_fill(step->out[0], (uint64_t)leader);
  LNT_PTX_EACH_LANE(lane)
    step->out[1][lane] = lane == leader;
}

static void active_lanes(lnt_ptx_step *step) { lnt_ptx_fill(step->out[0], step->lanes); }

const lnt_ptx_row lnt_ptx_lane_rows[] = {
    {"shfl.sync up|down|bfly|idx b32", "paaaa", .run = shuffle, .meeting = LNT_PTX_MEMBERS},
    {"vote.sync all|any|uni pred", "daa", .run = vote, .meeting = LNT_PTX_MEMBERS},
    {"vote.sync ballot b32", "daa", .run = vote, .meeting = LNT_PTX_MEMBERS},
    {"match any|all sync b32|b64", "paa", .run = match, .meeting = LNT_PTX_MEMBERS},
    {"elect.sync", "pa", .run = elect, .meeting = LNT_PTX_MEMBERS, .since = 90},
    {"activemask b32", "d", .run = active_lanes},
    {0}};
