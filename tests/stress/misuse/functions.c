#include "tests/stress/misuse/functions.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

static ffi_type *words[] = {&ffi_type_uint64, &ffi_type_uint64, &ffi_type_uint64, &ffi_type_uint64,
                            nullptr};
/* Any struct of more than two words is returned through memory that the caller gives. */
static ffi_type large_struct = {.type = FFI_TYPE_STRUCT, .elements = words};

/* The first pattern that matches holds. */
static const struct {
  const char *pattern;
  ParameterKind kind;
  ffi_type *ffi_representation;
} types[] = {
    {"KmMatrix[*]", MATRIX},
    {"KmVector[*]", VECTOR},
    {"KmArray[*]", ARRAY},
    {"KmSpMatrix[*]", SYMMETRIC},
    {"KmTpMatrix[*]", TRIANGULAR},
    {"KmSparseMatrix[*]", SPARSE},
    {"KmCompressedMatrix[*]", COMPRESSED},
    {"char[*]", TEXT},
    {"@(void|double|?(_)[Bb]ool|int|int32_t|int64_t?([*])|char[*])[*]", RAW_MEMORY},
    {"Km@(*Options|Rng|Element|Affine|Storage|Dtype|Posterior|Words|*Stats|*Info|*Entry|C128)[*]",
     RAW_MEMORY},
    {"Km@(Attention|Rotary|Conv1d|*Norm)[*]", RAW_MEMORY},
    {"@(*[*]|KmGraphBody|KmLogHandler)", HANDLE},
    {"@(double|KmTimer)", REAL, &ffi_type_double},
    {"KmC128", REAL, &ffi_type_complex_double},
    {"@(int64_t|uint64_t|size_t)", INTEGER, &ffi_type_sint64},
    {"@(int|int32_t)", INTEGER, &ffi_type_sint32},
    {"?(_)[Bb]ool", BOOLEAN, &ffi_type_uint8},
    {"void", OTHER, &ffi_type_void},
    {"Km@(Matrix|Vector|Array|Rng)", OTHER, &large_struct},
    {"KmQueue", OTHER, &ffi_type_void},
    {"Km@(Status|Trans|Resize|Stride|Dtype|Kind|Take|Codec|Compression|FloatProducts|Activation)",
     ENUMERATION, &ffi_type_sint32},
};

static bool is_identifier_char(char c) { return isalnum((unsigned char)c) || c == '_'; }

static bool remove_substring(char *text, const char *substring) {
  char *cursor = strstr(text, substring);
  if (cursor) memmove(cursor, cursor + strlen(substring), strlen(cursor + strlen(substring)) + 1);
  return cursor;
}

/* From text such as "const KmCuMatrix *a" or "int32_t factors[31]". */
static Parameter parse_parameter(const char *text, const char *end) {
  Parameter p = {0};
  const char *bracket = memchr(text, '[', end - text), *name = end = bracket ? bracket : end;
  while (name > text && is_identifier_char(name[-1])) name--;
  snprintf(p.name, sizeof p.name, "%.*s", (int)(end - name), name);
  snprintf(p.type, sizeof p.type, "%.*s%s", (int)(name - text), text, bracket ? "*" : "");
  p.constant = remove_substring(p.type, "const ");
  p.is_cu = strstr(p.type, "KmCu") && remove_substring(p.type, "Cu");
  while (remove_substring(p.type, " ") || remove_substring(p.type, "\n")) continue;
  int i = 0;
  while (i < COUNT_OF(types) && fnmatch(types[i].pattern, p.type, FNM_EXTMATCH) != 0) i++;
  ck_assert_msg(i < COUNT_OF(types), "%s, of %s, needs a row in " __FILE__, p.type, p.name);
  p.kind = types[i].kind;
  p.ffi_representation =
      types[i].ffi_representation ? types[i].ffi_representation : &ffi_type_pointer;
  return p;
}

/* False if this is not the declaration of an exported function. */
static bool parse_function(char *text, Function *f) {
  while (remove_substring(text, "__attribute__((warn_unused_result))")) continue;
  char *name = strstr(text, "km_"), *open = name ? strchr(name, '(') : nullptr;
  if (!open || strstr(text, "static ") || strstr(text, "typedef ")) return false;
  if (strstr(text, "__asm__")) return false;           /* another name for a function of libm */
  if (strncmp(name, "km_simd_", 8) == 0) return false; /* no operands and no status */
  *f = (Function){.result = parse_parameter(text, open)};
  memcpy(f->name, f->result.name, sizeof f->name);
  if (strncmp(open, "(void)", 6) == 0) return true;
  for (char *cursor = open, *end; *cursor != ')'; cursor = end) {
    end = strpbrk(cursor + 1, ",)");
    ck_assert_int_lt(f->count, MAX_PARAMETERS);
    f->parameter[f->count++] = parse_parameter(cursor + 1, end);
  }
  return true;
}

Function *read_functions(const char *path, int *count) {
  FILE *in = fopen(path, "r");
  ck_assert_msg(in, "cannot open %s", path);
  Function *functions = calloc(4096, sizeof *functions);
  char text[4096];
  size_t length = 0;
  *count = 0;
  for (int c, depth = 0; (c = getc(in)) != EOF;) {
    depth += (c == '{') - (c == '}');
    if (c == '#') {
      while (c != '\n' && c != EOF) c = getc(in);
      if (c == EOF) break;
    } else if (c == ';' && depth == 0) {
      text[length] = '\0';
      *count += parse_function(text, &functions[*count]);
      ck_assert_int_lt(*count, 4096);
      length = 0;
    } else if (c == '}' || depth > 0) {
      length = 0;
    } else if (length + 1 < sizeof text && !(isspace(c) && length && isspace(text[length - 1]))) {
      text[length++] = (char)c;
    }
  }
  fclose(in);
  return functions;
}
