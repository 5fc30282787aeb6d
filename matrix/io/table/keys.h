/* An index of records by key, which also removes them in insertion order. */
#ifndef KM_MATRIX_IO_TABLE_KEYS_H
#define KM_MATRIX_IO_TABLE_KEYS_H

#include "matrix/io/format/object.h"

typedef struct KmKeyRecord {
  const char *key, *location;
  int64_t position;        /* an offset in an archive, a line of an scp file, or a tensor's index */
  KmObject *cached_object; /* owned, or NULL */
  bool fetched;
  struct KmKeyRecord *next;
} KmKeyRecord;

/* A zeroed struct is empty. */
typedef struct KmKeyIndex {
  void *tree;
  KmKeyRecord *first, *last;
} KmKeyIndex;

/* The new record is keys->last. A repeated key is an error. */
KmStatus km_keys_add(KmKeyIndex *keys, const char *key, const char *location, int64_t position);
KmKeyRecord *km_keys_find(const KmKeyIndex *keys, const char *key);
void km_keys_drop_first(KmKeyIndex *keys);
void km_keys_free(KmKeyIndex *keys);
/* Frees the record's object. */
void km_record_release(KmKeyRecord *record);

#endif
