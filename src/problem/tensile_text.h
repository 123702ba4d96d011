/* Values as Tensile's messages show them. */
#ifndef LNT_PROBLEM_TENSILE_TEXT_H
#define LNT_PROBLEM_TENSILE_TEXT_H

#include "lunatile/tensile.h"

/* Two fit in one message with room to spare. A longer text ends with "...". */
typedef struct lnt_tensile_text {
  char text[400];
} lnt_tensile_text;

/* "[1, 2]". */
lnt_tensile_text lnt_tensile_show_list(lnt_tensile_list list);

/* "[[0, 2, 1, 1], [1, 3, 0, 0]]". */
lnt_tensile_text lnt_tensile_show_pads(lnt_tensile_pads pads);

/* The index part of a type's name, "Cij_Aik_Bkj"; "(unnamed)" if the type does not give it. */
lnt_tensile_text lnt_tensile_show_type(const lnt_tensile_type *type);

#endif
