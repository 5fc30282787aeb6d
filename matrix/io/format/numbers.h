/* Numbers as text, exactly rounded and the same in every locale. */
#ifndef KM_MATRIX_IO_FORMAT_NUMBERS_H
#define KM_MATRIX_IO_FORMAT_NUMBERS_H

#include <kmat/types.h>
#include <locale.h>

/* Creates the C locale if no earlier call has. Parsing and printing reals require it. */
KmStatus km_init_c_locale(void);
locale_t km_get_c_locale(void);

/* Each parses the number at `text`, which must be followed by a byte that cannot continue it, and
 * returns its end. NULL means that there is no number, or that it overflows the type. km_parse_f32
 * sets *needs_double if the float, rounded to the digits of `text`, differs from `text`. */
const char *km_parse_f32(const char *text, float *value, bool *needs_double);
const char *km_parse_f64(const char *text, double *value);
const char *km_parse_i32(const char *text, int32_t *value);

/* Calls the parser for `dtype`. Returns NULL for a dtype that has none. */
static inline const char *km_parse_number(const char *text, KmDtype dtype, void *value,
                                          bool *needs_double) {
  switch (dtype) {
    case KM_F32: return km_parse_f32(text, value, needs_double);
    case KM_F64: return km_parse_f64(text, value);
    case KM_I32: return km_parse_i32(text, value);
    default: return nullptr;
  }
}

/* The print functions need this capacity at `out`, and return the end of their output. */
constexpr int KM_MAX_NUMBER_BYTES = 48;

/* Prints as "%.*g" does. If `digits` is 0, it prints a short number that parses to the same value
 * of `dtype`, which is KM_F32 or KM_F64. */
char *km_print_real(char *out, double value, KmDtype dtype, int digits);
char *km_print_int(char *out, int64_t value);

#endif
