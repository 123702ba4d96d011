# Writes OUTPUT, a C file defining lnt_embedded_files from FILES (paths under ROOT).
set(arrays "")
set(rows "")
set(count 0)
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char file${count}[] = {${bytes}0};\n")
  string(APPEND rows "  {\"${path}\", (const char *)file${count}, sizeof file${count} - 1},\n")
  math(EXPR count "${count} + 1")
endforeach()
file(WRITE "${OUTPUT}" "#include \"bind/embedded.h\"\n${arrays}"
  "const lnt_embedded_file lnt_embedded_files[] = {\n${rows}  {NULL, NULL, 0}};\n")
