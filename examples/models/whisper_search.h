/* Greedy search for Whisper, with the rules of Hugging Face's transformers. A recording that is
 * longer than a window is decoded with timestamps, which say where its next window starts. */
#ifndef EXAMPLES_MODELS_WHISPER_SEARCH_H
#define EXAMPLES_MODELS_WHISPER_SEARCH_H

#include "whisper_model.h"

constexpr int32_t NO_TOKEN = -1;

typedef struct WhisperRules {
  int32_t start_token, end_token, transcribe_token;
  int32_t no_timestamps_token;  /* all tokens after it are timestamps, one for each position */
  KmArray language_tokens;      /* empty for an English-only model */
  KmArray initially_suppressed; /* the tokens that cannot follow the prompt */
  int max_initial_timestamp;    /* in positions */
  int max_length;               /* of a window's prompt and tokens */
} WhisperRules;

typedef struct Recording {
  KmCuMatrix mel;         /* of at least one window */
  int64_t next_frame;     /* the recording is finished when this reaches mel.rows */
  int32_t language_token; /* NO_TOKEN until it has been detected */
  KmArray tokens;         /* the result so far, including timestamps */
  bool has_failed;        /* its logits were NaN */
} Recording;

/* Decodes the next window of each of batch->size recordings. */
void transcribe_windows(WhisperBatch *batch, const WhisperRules *rules,
                        Recording *const *recordings);

#endif
