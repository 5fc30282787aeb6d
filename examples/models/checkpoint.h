/* The tensors of a Hugging Face checkpoint. Each function exits on an error, and names the tensor.
 */
#ifndef EXAMPLES_MODELS_CHECKPOINT_H
#define EXAMPLES_MODELS_CHECKPOINT_H

#include <kmat/kmat.h>

typedef struct Precision {
  KmDtype dtype;     /* of the activations and the weights */
  bool is_quantized; /* the weights of the linear layers are int8 instead */
} Precision;

/* `name` is "f32", "f16", "bf16" or "int8". */
Precision parse_precision(const char *name);

/* Without a reader, every tensor exists and has random values, for benchmarks. */
typedef struct Checkpoint {
  Precision precision;
  const char *directory;
  KmReader *reader;
  KmRng rng;
} Checkpoint;

/* The dimensions of a tensor. Those beyond its rank are 0. */
typedef struct TensorShape {
  int64_t dims[3];
} TensorShape;

/* A tensor's name or a path. */
typedef struct Name {
  char text[4096];
} Name;

[[gnu::format(printf, 1, 2)]] Name format_name(const char *format, ...);
#define NAME(...) (format_name(__VA_ARGS__).text)

Checkpoint open_checkpoint(const char *directory, Precision precision);
void close_checkpoint(Checkpoint *checkpoint);

bool has_tensor(Checkpoint *checkpoint, const char *name);
/* Reads a tensor in the dtype of dst, which is resized unless it is a view. */
void read_tensor(KmCuMatrix *dst, Checkpoint *checkpoint, const char *name, TensorShape shape);
/* Returns a tensor in the checkpoint's precision.dtype. */
KmCuMatrix load_matrix(Checkpoint *checkpoint, const char *name, TensorShape shape);
/* Returns a tensor of one dimension in float32. */
KmCuVector load_vector(Checkpoint *checkpoint, const char *name, int64_t dim);

/* Returns `count` zeroed elements, or exits. */
void *allocate_array(int64_t count, size_t element_size);

#endif
