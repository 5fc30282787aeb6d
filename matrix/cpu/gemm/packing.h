/* Converts the operands of the tiled kernel to the layouts of strip.h. */
#ifndef KM_MATRIX_CPU_GEMM_PACKING_H
#define KM_MATRIX_CPU_GEMM_PACKING_H

#include "matrix/cpu/gemm/strip.h"

/* Writes consecutive panels for op(b), which has at most MAX_CHUNK_K rows. `format` is PANEL_REAL,
 * or that of b's dtype. Columns past the last hold copies of it, or zeros. */
void VARIANT(km_pack_panels)(char *panels, PanelFormat format, const KmDense *b, KmTrans trans);
/* Converts panel_count panels of a 16-bit format to PANEL_REAL, or of PANEL_INT8 to PANEL_INT16. */
void VARIANT(km_widen_panels)(char *dst, const char *src, const PanelLayout *layout,
                              int64_t k_count, int64_t panel_count);
/* dst = the transpose of src, which has any real dtype. */
void VARIANT(km_transpose_inputs)(const KmDense *dst, const KmDense *src);

/* Rows of int8 or int16, which are zero-padded to a multiple of INPUT_ALIGNMENT elements. Each four
 * int16 are in the order 0, 2, 1, 3, to match widen_weights. */
typedef struct QuantizedInputs {
  char *data;
  InputSegment *segments;
  int64_t stride; /* in bytes */
  int64_t segments_stride, segment_k;
  int element_bytes;
  PanelFormat weights_format;
} QuantizedInputs;

constexpr int INPUT_ALIGNMENT = 32;

void VARIANT(km_quantize_inputs)(const QuantizedInputs *dst, const KmDense *a);
/* Writes all the chunks of one PANEL_INT8 panel. */
void VARIANT(km_quantize_panel)(const KmPackWeightsArgs *args, const PanelLayout *layout,
                                int64_t panel);

#endif
