/* A small TDNN-F, in plain matrix calls. It predicts bytes, and byte 0 is the blank. */
#ifndef CTC_TRAIN_MODEL_H
#define CTC_TRAIN_MODEL_H

#include <kmat/kmat.h>

constexpr int LAYER_COUNT = 10;
/* An output row depends on this many input rows on each side. */
constexpr int MODEL_CONTEXT = 10;

typedef struct Layer {
  const char *name;
  /* Views of the model's values and gradients. The weights have a block of columns for each tap.
   * A layer without a bias has an empty one. */
  KmCuModelParameter weights, bias;
  KmCuMatrix rectified, output, output_deriv;
} Layer;

typedef struct Model {
  KmCuMatrix values, gradients; /* all parameters in one row, so that one call can transfer them */
  Layer layers[LAYER_COUNT];
} Model;

/* Sets random weights. */
void create_model(Model *model, int64_t input_width, uint64_t seed);
void free_model(Model *model);

/* Sets the output of each layer, and returns the last layer. Its output, the logits, has
 * 2 * MODEL_CONTEXT fewer rows than `input`. */
Layer *run_forward(Model *model, const KmCuMatrix *input);
/* Sets the gradients from the last layer's output_deriv. */
void run_backward(Model *model, const KmCuMatrix *input);

#endif
