/* Uses the algebra with no Lua. It is compiled as C11 and as C++. */
#include <lunatile.h>

#include <stdio.h>
#include <string.h>

#if __has_include("algebra/layout.h") || __has_include("lunatile/random.h")
#error "Lunatile's private headers are on the include path"
#endif

int main(void) {
  lnt_layout *layout = lnt_layout_new();
  char text[32] = "";
  if (layout && lnt_layout_parse(layout, "(2,(4,6)):(1,(2,8))", NULL) == LNT_OK &&
      lnt_layout_coalesce(layout, layout, NULL) == LNT_OK)
    lnt_layout_print(text, sizeof text, layout);
  lnt_layout_free(layout);
  puts(text);
  return strcmp(text, "48:1") != 0;
}
