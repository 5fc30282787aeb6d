/* libsndfile limits a file's length to the data that is present, without an error. To detect
 * truncation, the header is parsed a second time, as if the file had no end. */
#include "audio/file.h"

#include <endian.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* libsndfile keeps the error of a failed open in a global variable. */
static pthread_mutex_t open_mutex = PTHREAD_MUTEX_INITIALIZER;

static sf_count_t get_unlimited_size(void *) { return (sf_count_t)1 << 40; }
static sf_count_t tell_stream(void *stream) { return ftello(stream); }

static sf_count_t seek_stream(sf_count_t offset, int origin, void *stream) {
  return fseeko(stream, offset, origin) == 0 ? ftello(stream) : -1;
}

static sf_count_t read_stream(void *buffer, sf_count_t size, void *stream) {
  return (sf_count_t)fread(buffer, 1, size, stream);
}

static int64_t parse_header_length(FILE *stream) {
  SF_VIRTUAL_IO callbacks = {get_unlimited_size, seek_stream, read_stream, nullptr, tell_stream};
  SF_INFO info = {0};
  pthread_mutex_lock(&open_mutex);
  SNDFILE *handle = sf_open_virtual(&callbacks, SFM_READ, &info, stream);
  pthread_mutex_unlock(&open_mutex);
  if (!handle) return 0;
  sf_close(handle);
  return info.frames;
}

/* libsndfile ignores this field. */
static int64_t parse_sphere_length(FILE *stream) {
  static const char key[] = "\nsample_count -i ";
  char header[1025] = "";
  const char *field = fread(header, sizeof header - 1, 1, stream) ? strstr(header, key) : nullptr;
  return field ? strtoll(field + strlen(key), nullptr, 10) : 0;
}

static bool ends_with_empty_data_chunk(FILE *stream) {
  char tail[8];
  return fseek(stream, -8, SEEK_END) == 0 && fread(tail, sizeof tail, 1, stream) &&
         memcmp(tail, "data\0\0\0\0", sizeof tail) == 0;
}

/* Whether the last complete page of an Ogg file ends its logical stream. */
static bool has_final_ogg_page(FILE *stream) {
  constexpr int END_OF_STREAM = 4;
  unsigned char header[27], segment_sizes[255];
  bool is_final = false;
  while (fread(header, sizeof header, 1, stream) && memcmp(header, "OggS", 4) == 0) {
    if (fread(segment_sizes, 1, header[26], stream) != header[26]) return false;
    long size = 0;
    for (int i = 0; i < header[26]; i++) size += segment_sizes[i];
    if (fseek(stream, size - 1, SEEK_CUR) != 0 || fgetc(stream) == EOF) return false;
    is_final = header[5] & END_OF_STREAM;
  }
  return is_final;
}

/* Whether a W64 file has the size in its header, or that is a streaming writer's placeholder. */
static bool has_declared_w64_size(FILE *stream) {
  uint64_t header[3];
  if (!fread(header, sizeof header, 1, stream) || fseeko(stream, 0, SEEK_END) != 0) return false;
  const uint64_t size = le64toh(header[2]);
  return size >> 48 || size <= (uint64_t)ftello(stream);
}

/* Whether an MP3 file is smaller than the Xing header of its first frame declares. */
static bool lacks_declared_mp3_bytes(FILE *stream) {
  constexpr int HAS_COUNTS = 3;
  constexpr int TAG_SIZE = 16;
  unsigned char bytes[56];
  off_t start = 0;
  if (!fread(bytes, sizeof bytes, 1, stream)) return false;
  if (memcmp(bytes, "ID3", 3) == 0) {
    start = 10 + (bytes[6] << 21 | bytes[7] << 14 | bytes[8] << 7 | bytes[9]);
    if (fseeko(stream, start, SEEK_SET) != 0 || !fread(bytes, sizeof bytes, 1, stream))
      return false;
  }
  const unsigned char *tag = memmem(bytes, sizeof bytes - TAG_SIZE + 4, "Xing", 4);
  if (!tag) tag = memmem(bytes, sizeof bytes - TAG_SIZE + 4, "Info", 4);
  if (!tag || (tag[7] & HAS_COUNTS) != HAS_COUNTS || fseeko(stream, 0, SEEK_END) != 0) return false;
  uint32_t byte_count;
  memcpy(&byte_count, tag + TAG_SIZE - 4, sizeof byte_count);
  return ftello(stream) - start < be32toh(byte_count);
}

static KmStatus report_missing_end(const KmAudioFile *file) {
  return km_audio_fail(KM_ERR_FORMAT, "%s is truncated: the end of its stream is missing",
                       file->path);
}

/* `stream` is a second handle for the file, or null for a pipe. A program that writes to a pipe
 * cannot know the size of the data, and declares 0, or about 2 GiB or more. */
static KmStatus find_declared_length(KmAudioFile *file, FILE *stream) {
  constexpr double MIN_PLACEHOLDER_BYTES = 0x7E000000;
  const SF_INFO *info = &file->info;
  int64_t length = info->frames;
  switch (info->format & SF_FORMAT_TYPEMASK) {
    case SF_FORMAT_FLAC: file->declared_length = length == SF_COUNT_MAX ? 0 : length; return KM_OK;
    case SF_FORMAT_NIST:
      file->declared_length = stream ? parse_sphere_length(stream) : 0;
      return KM_OK;
    case SF_FORMAT_OGG:
      return !stream || has_final_ogg_page(stream) ? KM_OK : report_missing_end(file);
    case SF_FORMAT_W64:
      return !stream || has_declared_w64_size(stream) ? KM_OK : report_missing_end(file);
    case SF_FORMAT_MPEG:
      /* Without that header, the length is only an estimate. */
      if (stream && length != SF_COUNT_MAX && lacks_declared_mp3_bytes(stream))
        file->declared_length = length;
      return KM_OK;
    case SF_FORMAT_WAV:
    case SF_FORMAT_WAVEX:
    case SF_FORMAT_RF64:
    case SF_FORMAT_AIFF:
    case SF_FORMAT_AU: break;
    default: return KM_OK;
  }
  if (stream) length = parse_header_length(stream);
  const double bytes = (double)length / info->samplerate * sf_current_byterate(file->handle);
  if (bytes > 0 && bytes < MIN_PLACEHOLDER_BYTES) file->declared_length = length;
  if (length > 0 || info->frames > 0 || (stream && ends_with_empty_data_chunk(stream)))
    return KM_OK;
  return km_audio_fail(
      KM_ERR_FORMAT,
      "%s declares a data size of 0; if it was streamed, rewrite it with sox --ignore-length",
      file->path);
}

KmStatus km_audio_open_file(KmAudioFile *file, const char *path) {
  *file = (KmAudioFile){path};
  KmStatus status = KM_OK;
  pthread_mutex_lock(&open_mutex);
  file->handle = sf_open(path, SFM_READ, &file->info);
  if (!file->handle) {
    status = km_audio_fail(sf_error(nullptr) == SF_ERR_SYSTEM ? KM_ERR_IO : KM_ERR_FORMAT,
                           "cannot read %s as audio: %s", path, sf_strerror(nullptr));
  }
  pthread_mutex_unlock(&open_mutex);
  KM_AUDIO_TRY(status);
  struct stat properties;
  const bool is_regular =
      strcmp(path, "-") != 0 && stat(path, &properties) == 0 && S_ISREG(properties.st_mode);
  FILE *stream = is_regular ? fopen(path, "rbe") : nullptr;
  status = find_declared_length(file, stream);
  if (stream) fclose(stream);
  if (status != KM_OK) sf_close(file->handle);
  return status;
}
