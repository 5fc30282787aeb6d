/* The processes that train together. There is one unless the program runs under mpirun. */
#ifndef CTC_TRAIN_JOB_H
#define CTC_TRAIN_JOB_H

#include <kmat/kmat.h>

extern int rank, rank_count;

/* `device` is as for km_device_select. */
void start_job(const char *device);
void finish_job(void);

/* Ends every rank, with one message, if this call or an unchecked earlier one has failed. */
void check_status(KmStatus status);
/* The same, with this message. */
[[noreturn, gnu::format(printf, 1, 2)]] void fail_job(const char *format, ...);
/* Returns `memory`, which must not be null. */
void *check_allocation(void *memory);

/* Every rank must call these. */
void sum_across_ranks(KmCuMatrix *x);
void broadcast_from_first_rank(KmCuMatrix *x);

#endif
