/* Stands for <math.h>, <float.h> and <stdint.h> in the formulas that NVRTC compiles. */
#ifndef M_LN2
#define M_LN2 0x1.62e42fefa39efp-1
#define M_LOG2E 0x1.71547652b82fep+0
#define M_SQRT2 0x1.6a09e667f3bcdp+0
#define M_SQRT1_2 0x1.6a09e667f3bcdp-1
#define M_2_SQRTPI 0x1.20dd750429b6dp+0
#define M_PI 0x1.921fb54442d18p+1
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define __builtin_memcpy memcpy
#endif
