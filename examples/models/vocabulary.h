/* Converts tokens to text in UTF-8. The caller frees the text. */
#ifndef EXAMPLES_MODELS_VOCABULARY_H
#define EXAMPLES_MODELS_VOCABULARY_H

#include "config.h"

typedef struct Vocabulary {
  int size;
  char **pieces;
  /* The other fields are for CTC. */
  int32_t blank_token;
  char *word_delimiter;
  bool is_lower_case, removes_spaces;
} Vocabulary;

/* Whisper's text tokens, which precede its special tokens and timestamps. */
Vocabulary load_byte_pair_vocabulary(const char *directory, int text_token_count);
Vocabulary load_ctc_vocabulary(const char *directory, int size, int32_t blank_token);
void free_vocabulary(Vocabulary *vocabulary);

/* Skips the tokens that are not text, and replaces invalid UTF-8 by U+FFFD. */
char *decode_byte_pairs(const Vocabulary *vocabulary, const int32_t *tokens, int64_t count);
/* Merges the repeats in a path of one token for each frame, and removes its blanks. */
char *decode_ctc_path(const Vocabulary *vocabulary, const int32_t *tokens, int64_t count);

#endif
