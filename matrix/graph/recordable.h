/* Which operations a graph can record. The rules are the same on every device. */
#ifndef KM_MATRIX_GRAPH_RECORDABLE_H
#define KM_MATRIX_GRAPH_RECORDABLE_H

#include "matrix/core/operation.h"

/* Whether the operation only asks the backend a question, and accesses no element. */
bool km_is_query(KmOperationKind kind);
/* Fails if the operation exchanges values with the host. */
KmStatus km_check_recordable(const KmOperation *operation);

#endif
