/* The program that the suite starts under mpiexec. Check forks and MPI cannot, so a failed
 * expectation here prints its line and ends the job. */
#ifndef KM_TESTS_MPI_RANKS_H
#define KM_TESTS_MPI_RANKS_H

#include <kmat/kmat.h>
#include <kmat/mpi.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

extern int rank, rank_count;

[[noreturn]] void fail_expectation(const char *file, int line, const char *expected);

#define EXPECT(condition) ((condition) ? (void)0 : fail_expectation(__FILE__, __LINE__, #condition))
#define OK(call) EXPECT((call) == KM_OK)
#define FAILS(call, status, text) \
  (EXPECT((call) == (status)), EXPECT(strstr(km_error_message(), (text))), km_clear_error())

void test_collectives(void);
void test_long_vector(void);
void test_errors(void);
void test_machine(void);

#endif
