/* The scp of an "ark,scp:" table. Its lines become visible only with the archive that they index.
 */
#ifndef KM_MATRIX_IO_ARCHIVE_INDEX_H
#define KM_MATRIX_IO_ARCHIVE_INDEX_H

#include "matrix/io/stream/output.h"

/* A zeroed struct is closed. */
typedef struct KmArchiveIndex {
  KmOutput lines;  /* the scp itself, or a temporary file that spools the lines for `stream` */
  KmOutput stream; /* a command, pipe or device that receives the lines during the commit */
} KmArchiveIndex;

/* Opens the scp `name` for an `archive` that is open. */
KmStatus km_archive_index_open(KmArchiveIndex *index, const KmStreamName *name, KmOutput *archive,
                               bool allow_command, bool flushes_entries);
/* Adds a line for the object that starts at the archive's current offset. */
void km_archive_index_append(KmArchiveIndex *index, const char *key, const KmOutput *archive);
/* Commits the finished `archive` and its index. */
KmStatus km_archive_index_commit(KmArchiveIndex *index, KmOutput *archive);
void km_archive_index_free(KmArchiveIndex *index);

#endif
