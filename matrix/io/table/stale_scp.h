/* Detects an archive that replaced the one that an open scp file indexes. */
#ifndef KM_MATRIX_IO_TABLE_STALE_SCP_H
#define KM_MATRIX_IO_TABLE_STALE_SCP_H

#include "matrix/io/stream/input.h"

typedef enum KmArchiveState {
  KM_ARCHIVE_CURRENT,
  KM_ARCHIVE_UNCERTAIN, /* the timestamps cannot tell, so each offset must follow its key */
  KM_ARCHIVE_REPLACED,
} KmArchiveState;

/* Call once after each open of `archive`. */
KmArchiveState km_get_archive_state(const KmInputStream *scp, const KmInputStream *archive);
/* For a `state` other than KM_ARCHIVE_CURRENT: fails if the current offset of `archive`, which the
 * scp gives for `key`, may be stale. */
KmStatus km_check_archive_offset(const KmInputStream *archive, KmArchiveState state,
                                 const KmBuffer *key);

#endif
