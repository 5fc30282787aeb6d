/* Opens audio files, and finds the lengths that their headers declare. */
#ifndef KM_AUDIO_FILE_H
#define KM_AUDIO_FILE_H

#include <sndfile.h>

#include "audio/status.h"

typedef struct KmAudioFile {
  const char *path;
  SNDFILE *handle;
  SF_INFO info;
  int64_t declared_length; /* in samples of one channel; 0 if the header does not give it */
} KmAudioFile;

/* On success, the caller closes file->handle. */
KmStatus km_audio_open_file(KmAudioFile *file, const char *path);

#endif
