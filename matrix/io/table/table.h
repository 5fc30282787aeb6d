/* Sequential reading of an archive, an scp file or a safetensors checkpoint. */
#ifndef KM_MATRIX_IO_TABLE_TABLE_H
#define KM_MATRIX_IO_TABLE_TABLE_H

#include "matrix/io/table/checkpoint.h"
#include "matrix/io/table/stale_scp.h"

/* A zeroed struct is ready for use. */
typedef struct KmTableEntry {
  KmBuffer key, location;
  int64_t position; /* as in KmKeyRecord */
  KmObject object;
} KmTableEntry;

typedef struct KmTable {
  KmInputStream input;
  KmInputStream target; /* the file or command that the current scp entry names */
  KmArchiveState target_state;
  KmCheckpoint checkpoint; /* empty without KM_OPTION_SAFETENSORS */
  KmKind kind;
  int options, flags;
  const char *name;
  int64_t line_count;
  int skip_count, skip_interval; /* entries of other shards: before the next one, and between two */
  bool ended;
} KmTable;

void km_entry_free(KmTableEntry *entry);
/* If `status` is an error, adds the entry's line, key and location to its message. Returns
 * `status`. */
KmStatus km_entry_add_error_context(const KmTableEntry *entry, KmStatus status);

/* Reads the shard's next key and, in an scp, its location. `entry` contains the previous entry. */
KmStatus km_table_read_key(KmTable *table, KmTableEntry *entry, bool *has_entry);
/* The same, but with the option "p" it loads the entry, and skips a corrupt one. */
KmStatus km_table_read_next(KmTable *table, KmTableEntry *entry, bool *has_entry);
/* Advances the entry's object at least to `stage`. */
KmStatus km_table_advance(KmTable *table, KmTableEntry *entry, KmReadStage stage);
/* Loads and validates the entry. */
KmStatus km_table_verify(KmTable *table, KmTableEntry *entry);
/* Returns whether the option "p" permits this error. If so, it logs a warning and ends an archive.
 */
bool km_table_tolerate_error(KmTable *table, KmStatus status);
KmStatus km_table_close(KmTable *table);

/* Adds the lines of an scp file to `keys`. */
KmStatus km_table_build_index(KmTable *table, KmKeyIndex *keys);

#endif
