/* Recording and replay of a sequence of Cu calls. A graph fuses the calls into fewer passes over
 * memory, and on a GPU it launches them all at once. */
#ifndef KMAT_GRAPH_H
#define KMAT_GRAPH_H

#include <kmat/status.h>
#include <stdbool.h>
#include <stdio.h>

KM_BEGIN_DECLS

/* A zeroed struct has no recording. The field is private. */
typedef struct KmGraph {
  struct KmGraphState *recording;
} KmGraph;

typedef void (*KmGraphBody)(void *user);

/* Calls body(user) and records the Cu calls that it makes on this thread, including resizes and
 * frees. Their work takes effect once, after the body has returned. `user`, and each KmRng that a
 * recorded fill uses, must outlive the graph. An earlier recording in `graph` is replaced. If any
 * call in the body fails, so does this one, and `graph` is unchanged; the body's outputs then have
 * arbitrary values.
 *
 * On every device, calls that involve the host cannot be recorded and fail with
 * KM_ERR_UNSUPPORTED: transfers, scalar results, factorizations, files, waits, events, and calls on
 * host objects. */
KmStatus km_graph_record(KmGraph *graph, KmGraphBody body, void *user);

/* Repeats the work, in order with other calls. It uses the same memory, shapes and scalars, and
 * runs no host code, so write new inputs into the same objects. Random fills continue from the
 * current state of their generators. If an operand has been freed, reallocated or swapped, by the
 * body or later, or if another thread recorded a body that checks indexes on a GPU, this calls
 * body(user) and may record it again. */
KmStatus km_graph_replay(const KmGraph *graph);

/* Returns *value. Called in a body, it also makes each replay read *value, which must outlive the
 * graph, and record the body again if that has changed. */
double km_graph_read_scalar(const double *value);

/* Sets whether later recordings, on any thread, fuse operations and run independent ones
 * concurrently. The default is true, unless KMAT_FUSION is "off". */
void km_graph_enable_fusion(bool is_enabled);

/* Writes one line for each step that a replay runs. The text is for people, and may change. */
KmStatus km_graph_print_plan(const KmGraph *graph, FILE *out);

/* Until this call, the memory that the graph uses stays reserved, even that of freed objects. Does
 * nothing to NULL or an empty graph. */
void km_graph_free(KmGraph *graph);

KM_END_DECLS
#endif
