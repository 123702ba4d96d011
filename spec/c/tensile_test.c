/* Reads a config, and makes a contraction of its problem, through the public API alone. */
#include "check.h"

#include <string.h>

static const char text[] = "BenchmarkProblems:\n"
                           "- - {DataType: h, DestDataType: s, Batched: true}\n"
                           "  - BenchmarkFinalParameters:\n"
                           "    - ProblemSizes: [Range: [[2, 4], [3], [5], [7]]]\n";

int main(void) {
  lnt_error err;
  lnt_tensile_config *config = NULL;
  CHECK(lnt_tensile_config_parse(&config, text, strlen(text) - 2, "cut", &err) == LNT_EPARSE);
  CHECK(strncmp(err.message, "cut:", 4) == 0 && !config);
  CHECK(lnt_tensile_config_parse(&config, "a: 1", 4, "other", NULL) == LNT_EINVALID);

  require(lnt_tensile_config_parse(&config, text, strlen(text), "whole", &err), &err);
  CHECK(lnt_tensile_config_count(config) == 2 && !lnt_tensile_config_problem(config, 2));
  const lnt_tensile_problem *problem = lnt_tensile_config_problem(config, 1);
  CHECK(strcmp(problem->type->name, "Cijk_Ailk_Bjlk_HSS_B") == 0 && problem->line == 4);
  CHECK(problem->strides[LNT_TENSILE_A].values[2] == 28);

  lnt_contraction *contraction;
  require(lnt_tensile_contraction(&contraction, problem, &err), &err);
  lnt_tensile_config_destroy(config);
  CHECK(lnt_contraction_size(contraction, LNT_GROUP_M) == 4);
  CHECK(lnt_contraction_size(contraction, LNT_GROUP_K) == 7);
  CHECK(lnt_contraction_size(contraction, LNT_GROUP_BATCH) == 5);
  CHECK(lnt_contraction_operand(contraction, LNT_OPERAND_A).type == LNT_F16);
  lnt_contraction_destroy(contraction);
  return report();
}
