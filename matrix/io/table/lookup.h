/* Lookup by key. An scp file is indexed completely. An archive is scanned only as far as necessary.
 * For the scanned entries, a seekable archive keeps the offsets, and any other keeps the contents.
 * A safetensors table is looked up in its header if it is seekable, and otherwise like an archive.
 */
#ifndef KM_MATRIX_IO_TABLE_LOOKUP_H
#define KM_MATRIX_IO_TABLE_LOOKUP_H

#include "matrix/io/table/table.h"

/* A zeroed struct is ready for use. */
typedef struct KmLookup {
  KmKeyIndex keys;
  KmKeyRecord
      *active_record;   /* the record whose object is currently swapped into the caller's entry */
  KmTableEntry scanned; /* the last entry that was scanned */
  KmBuffer last_scanned_key; /* its key */
  KmBuffer last_requested_key;
  int64_t scan_offset; /* the offset at which that entry ends */
  bool started;
} KmLookup;

/* `entry` is the same in every call. */
KmStatus km_lookup_find(KmLookup *lookup, KmTable *table, const char *key, KmTableEntry *entry,
                        bool *found);
void km_lookup_free(KmLookup *lookup);

#endif
