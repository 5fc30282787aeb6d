/* A random affine layer for both APIs, and its reference. */
#ifndef KM_TESTS_PRECISION_LAYER_H
#define KM_TESTS_PRECISION_LAYER_H

#include "tests/precision/mixed_operand.h"

constexpr int MAX_OFFSET_COUNT = 3;

/* It contains pointers to its own fields. */
typedef struct Layer {
  MixedOperand x, w, dst, residual, vectors[5]; /* bias, scale, shift, norm_gain and norm_bias */
  int64_t offsets[MAX_OFFSET_COUNT];
  KmVector host_vectors[5];
  KmCuVector cu_vectors[5];
  KmAffine host;
  KmCuAffine cu;
  char label[160];
} Layer;

/* A layer without options. shape.k is the column count of x. */
void create_layer(Layer *layer, GemmShape shape, KmDtype dst_dtype, KmDtype x_dtype,
                  KmDtype w_dtype);
/* A layer with random dtypes and options. shape.k is about the column count of w. */
void draw_layer(Layer *layer, int seed, GemmShape shape);
/* A layer as in a model: all operands are aligned and have `dtype`. Successive indexes give each
 * activation, with and without a residual. */
void draw_model_layer(Layer *layer, int index, GemmShape shape, KmDtype dtype);
/* Gives the layer an input norm. Returns the normalized x, which the caller frees. */
KmMatrix draw_input_norm(Layer *layer);
void free_layer(Layer *layer);

/* The product of the layer's input rows of x, which has the shape of layer->x, and w^T. */
Expected expect_sums(const Layer *layer, const KmMatrix *x, const KmMatrix *w);
/* Applies the layer's epilogue to `e`. */
void expect_epilogue(Expected *e, const Layer *layer);

#endif
