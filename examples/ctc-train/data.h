/* The training data, and its batches. Utterance i of the table belongs to rank i % rank_count and
 * to batch i / batch_size, so the number of ranks does not change what a step computes. */
#ifndef CTC_TRAIN_DATA_H
#define CTC_TRAIN_DATA_H

#include <kmat/kmat.h>

typedef struct Utterance {
  char *key;
  KmMatrix input; /* the normalized features, with each pair of frames joined in one row */
  KmArray labels; /* the bytes of the transcript */
} Utterance;

typedef struct Corpus {
  Utterance *utterances; /* of this rank */
  int64_t count, total_count;
  int64_t input_width;
} Corpus;

/* Both arguments are table specifiers. `transcripts` may be null. */
Corpus read_corpus(const char *features, const char *transcripts);
void free_corpus(Corpus *corpus);

/* The utterances are stacked by rows, each between copies of its first and last rows. The model's
 * output therefore has rows between the utterances, which `frames` excludes. */
typedef struct Batch {
  int64_t count;
  KmCuMatrix input;
  KmCuArray labels;
  KmCuSegments frames, transcripts;
} Batch;

/* Replaces `batch` by this rank's part of utterances [begin, end) of the table, with `context` rows
 * on each side of each. */
void load_batch(Batch *batch, const Corpus *corpus, int64_t begin, int64_t end, int context);
void free_batch(Batch *batch);

#endif
