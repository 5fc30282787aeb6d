/* Error messages for input of an unexpected type. */
#include "matrix/io/format/object.h"

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1

static const char AUDIO[] = "audio; compute features from it first";
static const char PICKLE[] = "a Python pickle; save the array with numpy.save";
static const char UTF16[] = "UTF-16 text; save it as UTF-8";

static const struct {
  const char *bytes;
  size_t length;
  const char *description;
} signatures[] = {
    {SIGNATURE("\x1F\x8B"), "gzip data; read it through \"gzip -dc FILE |\""},
    {SIGNATURE("BZh91AY"), "bzip2 data; read it through \"bzip2 -dc FILE |\""},
    {SIGNATURE("\3757zXZ"), "xz data; read it through \"xz -dc FILE |\""},
    {SIGNATURE("\x28\xB5\x2F\xFD"), "zstd data; read it through \"zstd -dc FILE |\""},
    {SIGNATURE("PK\3\4"),
     "a zip file; unzip an .npz file and read its .npy files, or save a spreadsheet as CSV"},
    {SIGNATURE("\xD0\xCF\x11\xE0"), "an Office document; save the spreadsheet as CSV"},
    {SIGNATURE("\x89HDF"), "an HDF5 file; save the array as .npy or CSV"},
    {SIGNATURE("MATLAB "), "a MATLAB file; save the array as .npy or CSV"},
    {SIGNATURE("\xFF\xFE"), UTF16},
    {SIGNATURE("\xFE\xFF"), UTF16},
    {SIGNATURE("PKL\x80"), PICKLE},
    {SIGNATURE("\x80\4\x95"), PICKLE},
    {SIGNATURE("\x80\5\x95"), PICKLE},
    {SIGNATURE("RIFF"), AUDIO},
    {SIGNATURE("RIFX"), AUDIO},
    {SIGNATURE("RF64"), AUDIO},
    {SIGNATURE("fLaC"), AUDIO},
    {SIGNATURE("OggS"), AUDIO},
    {SIGNATURE("NIST_1A"), AUDIO},
    {SIGNATURE("AUDIO"), AUDIO},
};

/* Error paths inspect only the buffered bytes, so that they never wait for a pipe. */
static bool starts_with(const KmInputStream *in, const char *bytes, size_t length) {
  return (size_t)(in->end - in->cursor) >= length && memcmp(in->cursor, bytes, length) == 0;
}

static const char *describe_signature(const KmInputStream *in) {
  for (size_t i = 0; i < sizeof signatures / sizeof signatures[0]; i++) {
    if (starts_with(in, signatures[i].bytes, signatures[i].length)) {
      return signatures[i].description;
    }
  }
  return nullptr;
}

static int64_t measure_word(const KmInputStream *in) {
  const int64_t max_length = km_min(in->end - in->cursor, 40);
  int64_t length = 1;
  while (length < max_length && !km_is_space(in->cursor[length])) length++;
  return length;
}

bool km_has_control_bytes(const char *bytes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if ((unsigned char)bytes[i] < ' ' && !km_is_space(bytes[i])) return true;
  }
  return false;
}

static void describe_found(const KmInputStream *in, const char *expected, const char *found) {
  km_set_error_message("byte %" PRId64 ": expected %s, but found %s", km_input_tell(in), expected,
                       found);
}

void km_describe_unexpected_with_hint(const KmInputStream *in, const char *expected,
                                      const char *hint) {
  const char *description = describe_signature(in);
  const int64_t length = measure_word(in);
  if (description) {
    describe_found(in, expected, description);
  } else if (km_has_control_bytes(in->cursor, length)) {
    describe_found(in, expected, "binary data of another type");
  } else {
    km_set_error_message("byte %" PRId64 ": expected %s, but found \"%s\"%s", km_input_tell(in),
                         expected, km_make_excerpt(in->cursor, length).text, hint);
  }
}

void km_describe_unexpected(KmInputStream *in, const char *what) {
  km_describe_unexpected_with_hint(in, what, "");
}

bool km_starts_with_archive(const KmInputStream *in) {
  const char *cursor = in->cursor;
  while (cursor < in->end && (unsigned char)*cursor > ' ') cursor++;
  const char *key_end = cursor;
  while (cursor < in->end && (*cursor == ' ' || *cursor == '\t')) cursor++;
  if (key_end == in->cursor || cursor == key_end || cursor == in->end || *in->cursor == '#')
    return false;
  return *cursor == '[' || (in->end - cursor > 1 && memcmp(cursor, "\0B", 2) == 0) ||
         (in->end - cursor > 2 && memcmp(cursor, "NPY", 3) == 0);
}

KmStatus km_fail_text_header(KmInputStream *in, KmKind kind, const KmReadContext *context) {
  if (!km_input_has_bytes(in, 1)) return km_input_fail_truncated(in);
  const char *expected = kind == KM_KIND_VECTOR ? "the '[' of a vector" : "the '[' of a matrix";
  const bool in_archive = context->in_table && !context->may_fill_file;
  const bool is_number = km_is_digit(*in->cursor) || *in->cursor == '-';
  if (!in_archive && !describe_signature(in) && km_starts_with_archive(in)) {
    describe_found(in, expected, "an archive; name it as ark:FILE, or an entry as FILE:OFFSET");
  } else if (in_archive) {
    km_describe_unexpected_with_hint(
        in, expected,
        is_number ? "; name a file of plain numbers without \"ark:\", and read "
                    "alignments as integer vectors"
                  : "; name an scp file as scp:FILE");
  } else {
    km_describe_unexpected_with_hint(
        in, expected,
        context->at_file_start && kind != KM_KIND_PACKED
            ? "; begin a title or header row with \"# \", and name a table as "
              "ark:FILE or scp:FILE"
            : "");
  }
  return KM_ERR_FORMAT;
}

void km_describe_missing_key(KmInputStream *in) {
  const bool is_single =
      starts_with(in, SIGNATURE("\0B")) || starts_with(in, SIGNATURE("\223NUMPY"));
  if (is_single && km_input_tell(in) == 0) {
    describe_found(in, "a key",
                   "a single matrix or other object; name the file without \"ark:\" or \"scp:\"");
  } else {
    km_describe_unexpected(in, "a key");
  }
}

KmStatus km_check_object_end(const KmObject *object, KmInputStream *in) {
  if (!object->ends_file || (in->seekable && km_input_tell(in) == in->size)) return KM_OK;
  if (km_input_skip_space(in) < 0) return km_input_get_status(in);
  const int64_t length = measure_word(in);
  const bool is_binary = km_has_control_bytes(in->cursor, length);
  return KM_FAIL_AT(in,
                    "extra data%s%s%s follows the first object; name a table as ark:FILE, put all "
                    "rows of a matrix in one pair of brackets, or name FILE:0 to ignore the rest",
                    is_binary ? "" : " (\"",
                    is_binary ? "" : km_make_excerpt(in->cursor, length).text,
                    is_binary ? "" : "\")");
}
