/* Precedes a user's text. It defines the parts of C that NVRTC lacks, and the builtins to which the
 * host compiler's headers expand standard macros. */
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t;

#define _Bool bool
/* Restricted pointers allow non-coherent loads, which are invalid for data that the preceding
 * kernel writes: under programmatic dependent launch, the two kernels' lifetimes overlap. */
#define restrict
#define __restrict
#define __restrict__
#define static_assert static_assert
#define __extension__
#define __builtin_inff() __int_as_float(0x7f800000)
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_inf() ((double)__builtin_inff())
#define __builtin_huge_val() __builtin_inf()
#define __builtin_nanf(tag) __int_as_float(0x7fc00000)
#define __builtin_isnan isnan
#define __builtin_isfinite isfinite
#define __builtin_isinf isinf
#define __builtin_isinf_sign(x) km_get_infinity_sign(x)
#define __builtin_signbit signbit
#define __builtin_signbitf signbit
#define __builtin_complex km_make_complex

template <typename T>
int km_get_infinity_sign(T x) {
  return isinf(x) ? (x < 0 ? -1 : 1) : 0;
}

template <typename T>
struct alignas(sizeof(T)) KmComplex {
  T re, im;
  KmComplex() = default;
  KmComplex(T real, T imaginary = 0) : re(real), im(imaginary) {}
  template <typename Other>
  KmComplex(KmComplex<Other> z) : re(z.re), im(z.im) {}
  KmComplex operator-() const { return {-re, -im}; }
};
typedef KmComplex<float> KmC64;
typedef KmComplex<double> KmC128;

template <typename T>
KmComplex<T> km_make_complex(T re, T im) {
  return {re, im};
}

/* Smith's algorithm, which avoids the overflow of squaring b. */
template <typename T>
KmComplex<T> km_divide_complex(KmComplex<T> a, KmComplex<T> b) {
  if (fabs(b.re) < fabs(b.im)) a = {a.im, -a.re}, b = {b.im, -b.re};
  const T ratio = b.im == 0 ? 0 : b.im / b.re, scale = b.re + b.im * ratio;
  return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
}

/* As in C, mixed operands take the wider precision. */
#define KM_OPERATOR(op, both_complex, real_right, real_left)                            \
  template <typename A, typename B, typename T = decltype(A() + B())>                   \
  KmComplex<T> operator op(KmComplex<A> x, KmComplex<B> y) {                            \
    const KmComplex<T> a = x, b = y;                                                    \
    return both_complex;                                                                \
  }                                                                                     \
  template <typename A, typename B, typename T = decltype(A() + (B() > 0 ? B() : B()))> \
  KmComplex<T> operator op(KmComplex<A> a, B b) {                                       \
    return real_right;                                                                  \
  }                                                                                     \
  template <typename A, typename B, typename T = decltype((A() > 0 ? A() : A()) + B())> \
  KmComplex<T> operator op(A a, KmComplex<B> b) {                                       \
    return real_left;                                                                   \
  }                                                                                     \
  template <typename A, typename B>                                                     \
  KmComplex<A> &operator op## = (KmComplex<A> & a, B b) {                               \
    return a = a op b;                                                                  \
  }
#define Z KmComplex<T>
KM_OPERATOR(+, Z(a.re + b.re, a.im + b.im), Z(a.re + b, a.im), Z(a + b.re, b.im))
KM_OPERATOR(-, Z(a.re - b.re, a.im - b.im), Z(a.re - b, a.im), Z(a - b.re, -b.im))
KM_OPERATOR(*, Z(a.re *b.re - a.im * b.im, a.re *b.im + a.im * b.re), Z(a.re *b, a.im *b),
            Z(a *b.re, a *b.im))
KM_OPERATOR(/, km_divide_complex(a, b), Z(a.re / b, a.im / b), km_divide_complex(Z(a), Z(b)))
#undef Z
#undef KM_OPERATOR

#define KM_COMPLEX_FUNCTIONS(T, f)                               \
  inline T creal##f(KmComplex<T> z) { return z.re; }             \
  inline T cimag##f(KmComplex<T> z) { return z.im; }             \
  inline T cabs##f(KmComplex<T> z) { return hypot(z.re, z.im); } \
  inline T carg##f(KmComplex<T> z) { return atan2(z.im, z.re); } \
  inline KmComplex<T> conj##f(KmComplex<T> z) { return {z.re, -z.im}; }
KM_COMPLEX_FUNCTIONS(float, f)
KM_COMPLEX_FUNCTIONS(double, )

/* In C these functions take and return double for any argument type. The declarations hide C++'s
 * overloads. */
namespace km_c {
#define KM_UNARY(name) \
  inline double name(double x) { return ::name(x); }
#define KM_BINARY(name) \
  inline double name(double x, double y) { return ::name(x, y); }
/* clang-format off */
KM_UNARY(exp) KM_UNARY(exp2) KM_UNARY(expm1) KM_UNARY(log) KM_UNARY(log2) KM_UNARY(log10)
KM_UNARY(log1p) KM_UNARY(sqrt) KM_UNARY(cbrt) KM_UNARY(sin) KM_UNARY(cos) KM_UNARY(tan)
KM_UNARY(asin) KM_UNARY(acos) KM_UNARY(atan) KM_UNARY(sinh) KM_UNARY(cosh) KM_UNARY(tanh)
KM_UNARY(asinh) KM_UNARY(acosh) KM_UNARY(atanh) KM_UNARY(erf) KM_UNARY(erfc) KM_UNARY(lgamma)
KM_UNARY(tgamma) KM_UNARY(fabs) KM_UNARY(floor) KM_UNARY(ceil) KM_UNARY(trunc) KM_UNARY(round)
KM_UNARY(rint) KM_BINARY(pow) KM_BINARY(atan2) KM_BINARY(hypot) KM_BINARY(fmod) KM_BINARY(fmin)
KM_BINARY(fmax) KM_BINARY(copysign)
/* clang-format on */
}  // namespace km_c
