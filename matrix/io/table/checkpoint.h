/* The tensors of a "safetensors:" table: those of one file, or of the shards that an index lists.
 * Every shard stays open, so replacing its file does not affect the reader. */
#ifndef KM_MATRIX_IO_TABLE_CHECKPOINT_H
#define KM_MATRIX_IO_TABLE_CHECKPOINT_H

#include "matrix/io/format/tensor.h"
#include "matrix/io/table/keys.h"

/* A zeroed struct is empty. */
typedef struct KmCheckpoint {
  struct KmCheckpointShard *shards; /* a linked list, with the last one opened first */
  KmBuffer tensors;                 /* pointers to KmTensor, in the order of reading */
  KmKeyIndex keys;                  /* the position of a record is an index into `tensors` */
  KmBuffer metadata;                /* pointers to strings: a name, its value, and so on */
  int64_t next_index;
} KmCheckpoint;

/* `in` is a safetensors file or, if its name ends in ".json", an index. It must outlive the
 * checkpoint, which is freed after a failure too. */
KmStatus km_checkpoint_open(KmCheckpoint *checkpoint, KmInputStream *in);
void km_checkpoint_free(KmCheckpoint *checkpoint);

/* Returns null if `index` is past the last tensor. */
const KmTensor *km_checkpoint_get_tensor(const KmCheckpoint *checkpoint, int64_t index);
/* Checks that an input `in` that is not seekable ends with its last tensor. */
KmStatus km_checkpoint_check_end(const KmCheckpoint *checkpoint, KmInputStream *in);

#endif
