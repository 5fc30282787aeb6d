#include "vocabulary.h"

#include <err.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

static char *copy_string(const char *text) {
  return memcpy(allocate_array(strlen(text) + 1, 1), text, strlen(text));
}

/* `tokens` maps each piece to its token. */
static void add_pieces(Vocabulary *vocabulary, const Config *config, json_t *tokens) {
  const char *piece;
  const json_t *value;
  json_object_foreach(tokens, piece, value) {
    const int token = check_integer(config, piece, value, 0, INT32_MAX);
    if (token < vocabulary->size && !vocabulary->pieces[token]) {
      vocabulary->pieces[token] = copy_string(piece);
    }
  }
}

Vocabulary load_byte_pair_vocabulary(const char *directory, int text_token_count) {
  Vocabulary vocabulary = {text_token_count, allocate_array(text_token_count, sizeof(char *))};
  Config config = load_config(directory, "vocab.json", false);
  json_t *tokens = config.root;
  if (!tokens) {
    config = load_config(directory, "tokenizer.json", true);
    tokens = json_object_get(json_object_get(config.root, "model"), "vocab");
  }
  add_pieces(&vocabulary, &config, tokens);
  json_decref(config.root);
  for (int token = 0; token < vocabulary.size; token++) {
    if (!vocabulary.pieces[token]) errx(1, "%s: token %d is missing", config.path.text, token);
  }
  return vocabulary;
}

Vocabulary load_ctc_vocabulary(const char *directory, int size, int32_t blank_token) {
  const Config options = load_config(directory, "tokenizer_config.json", false);
  Vocabulary vocabulary = {size,
                           allocate_array(size, sizeof(char *)),
                           blank_token,
                           copy_string(get_string(&options, "word_delimiter_token", "|")),
                           get_flag(&options, "do_lower_case", false),
                           get_flag(&options, "clean_up_tokenization_spaces", false)};
  for (int i = 0; i < 2; i++) {
    const Config config = load_config(directory, i ? "added_tokens.json" : "vocab.json", i == 0);
    add_pieces(&vocabulary, &config, config.root);
    json_decref(config.root);
  }
  const char *unknown = get_string(&options, "unk_token", "<unk>");
  for (int token = 0; token < size; token++) {
    if (!vocabulary.pieces[token]) vocabulary.pieces[token] = copy_string(unknown);
  }
  json_decref(options.root);
  return vocabulary;
}

void free_vocabulary(Vocabulary *vocabulary) {
  for (int token = 0; token < vocabulary->size; token++) free(vocabulary->pieces[token]);
  free(vocabulary->pieces);
  free(vocabulary->word_delimiter);
}

/* Returns a zeroed buffer of at least `factor` times the bytes of the tokens' pieces. */
static char *allocate_text(const Vocabulary *vocabulary, const int32_t *tokens, int64_t count,
                           int factor) {
  int64_t size = 1;
  for (int64_t i = 0; i < count; i++) {
    if (tokens[i] < vocabulary->size) size += 1 + (int64_t)strlen(vocabulary->pieces[tokens[i]]);
  }
  return allocate_array(size, factor);
}

/* A piece has one character for each byte. A printable Latin-1 character is its own byte, and the
 * characters from U+0100 on are the other bytes in order: 0 to 32, 127 to 160, and 173. */
static char *append_piece_bytes(char *end, const char *piece) {
  for (const unsigned char *c = (const unsigned char *)piece; *c; c++) {
    int code = *c;
    if (code >= 0x80 && c[1]) code = (code & 0x1F) << 6 | (*++c & 0x3F);
    if (code >= 0x100) code = code <= 0x120 ? code - 0x100 : code <= 0x142 ? code - 0xA2 : 173;
    if (code != 0) *end++ = (char)code;
  }
  return end;
}

/* Returns the length of the UTF-8 character at `bytes`, or else that of its valid prefix, negated.
 */
static int measure_character(const unsigned char *bytes) {
  const int lead = bytes[0], length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC2 || lead > 0xF4) return lead < 0x80 ? 1 : -1;
  const int min = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int max = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (bytes[1] < min || bytes[1] > max) return -1;
  for (int i = 2; i < length; i++) {
    if ((bytes[i] & 0xC0) != 0x80) return -i;
  }
  return length;
}

char *decode_byte_pairs(const Vocabulary *vocabulary, const int32_t *tokens, int64_t count) {
  static const char replacement[] = "\xEF\xBF\xBD";
  char *bytes = allocate_text(vocabulary, tokens, count, 1), *end = bytes;
  for (int64_t i = 0; i < count; i++) {
    if (tokens[i] < vocabulary->size) end = append_piece_bytes(end, vocabulary->pieces[tokens[i]]);
  }
  char *text = end = allocate_text(vocabulary, tokens, count, sizeof replacement);
  for (const char *next = bytes; *next;) {
    const int length = measure_character((const unsigned char *)next);
    end = length > 0 ? mempcpy(end, next, length) : stpcpy(end, replacement);
    next += abs(length);
  }
  free(bytes);
  return text;
}

/* A character's lower case can have half as many bytes again. */
static void convert_to_lower_case(char *text) {
  if (!setlocale(LC_CTYPE, "C.UTF-8")) errx(1, "do_lower_case needs the locale C.UTF-8");
  const size_t size = strlen(text) + 1;
  wchar_t *characters = allocate_array(size, sizeof *characters);
  mbstowcs(characters, text, size);
  for (wchar_t *c = characters; *c; c++) *c = (wchar_t)towlower(*c);
  wcstombs(text, characters, 2 * size);
  free(characters);
}

/* Joins punctuation and English contractions to the preceding word. */
static void remove_spaces(char *text) {
  static const char *const patterns[] = {" .",   " ?",  " !",  " ,",   " ' ",
                                         " n't", " 'm", " 's", " 've", " 're"};
  for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
    const size_t length = strlen(patterns[i]);
    char *end = text;
    for (const char *next = text; *next;) {
      if (strncmp(next, patterns[i], length) != 0) {
        *end++ = *next++;
        continue;
      }
      for (const char *stop = next + length; next < stop; next++) {
        if (*next != ' ') *end++ = *next;
      }
    }
    *end = '\0';
  }
}

char *decode_ctc_path(const Vocabulary *vocabulary, const int32_t *tokens, int64_t count) {
  char *text = allocate_text(vocabulary, tokens, count, 2), *end = text;
  for (int64_t i = 0; i < count; i++) {
    if (tokens[i] == vocabulary->blank_token || (i > 0 && tokens[i] == tokens[i - 1])) continue;
    const char *piece = vocabulary->pieces[tokens[i]];
    end = stpcpy(end, strcmp(piece, vocabulary->word_delimiter) == 0 ? " " : piece);
  }
  if (vocabulary->is_lower_case) convert_to_lower_case(text);
  if (vocabulary->removes_spaces) remove_spaces(text);
  return text;
}
