/* The scalar forms of <kmat/detail/simd_maths.h>, for loops that are not vectorised. */
#define KM_DETAIL_DEFINES_SIMD_MATHS
#include <kmat/detail/simd_maths.h>
#include <math.h>

float km_simd_sin_f32(float x) { return sinf(x); }
float km_simd_cos_f32(float x) { return cosf(x); }
float km_simd_tan_f32(float x) { return tanf(x); }
float km_simd_asin_f32(float x) { return asinf(x); }
float km_simd_acos_f32(float x) { return acosf(x); }
float km_simd_atan_f32(float x) { return atanf(x); }
float km_simd_log10_f32(float x) { return log10f(x); }
float km_simd_erf_f32(float x) { return erff(x); }

double km_simd_sin_f64(double x) { return sin(x); }
double km_simd_cos_f64(double x) { return cos(x); }
double km_simd_tan_f64(double x) { return tan(x); }
double km_simd_asin_f64(double x) { return asin(x); }
double km_simd_acos_f64(double x) { return acos(x); }
double km_simd_atan_f64(double x) { return atan(x); }
double km_simd_log10_f64(double x) { return log10(x); }
double km_simd_erf_f64(double x) { return erf(x); }
double km_simd_exp_f64(double x) { return exp(x); }
double km_simd_expm1_f64(double x) { return expm1(x); }
double km_simd_log_f64(double x) { return log(x); }
double km_simd_log1p_f64(double x) { return log1p(x); }
double km_simd_sinh_f64(double x) { return sinh(x); }
double km_simd_cosh_f64(double x) { return cosh(x); }
double km_simd_tanh_f64(double x) { return tanh(x); }
