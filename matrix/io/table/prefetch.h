/* The "bg" option: a thread that prefetches a table's entries. */
#ifndef KM_MATRIX_IO_TABLE_PREFETCH_H
#define KM_MATRIX_IO_TABLE_PREFETCH_H

#include "matrix/io/table/table.h"

typedef struct KmPrefetcher KmPrefetcher;

/* The table belongs to the thread until km_prefetch_stop. */
KmStatus km_prefetch_start(KmPrefetcher **result, KmTable *table);
/* Like km_table_read_next. Later text entries are parsed in the precision of the previous `entry`.
 */
KmStatus km_prefetch_next(KmPrefetcher *prefetcher, KmTableEntry *entry, bool *has_entry);
/* `prefetcher` may be NULL. */
void km_prefetch_stop(KmPrefetcher *prefetcher);

#endif
