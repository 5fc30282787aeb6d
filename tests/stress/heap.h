/* Counts libkmat's host allocations and injects failures. It redirects the loaded library's imports
 * to wrappers, so the library needs no hook, and the allocations of the test, BLAS and sanitizers
 * are unaffected. */
#ifndef KM_TESTS_STRESS_HEAP_H
#define KM_TESTS_STRESS_HEAP_H

#include <stdint.h>

/* Call this before the others, while there is one thread. */
void install_heap_hooks(void);

/* This thread's nth allocation from now fails, counting from 1. With `is_persistent`, so do all
 * that follow it. */
void inject_allocation_failure(int64_t nth, bool is_persistent);
/* Stops the injection, and returns whether any allocation failed. */
bool stop_failure_injection(void);

/* Allocations not yet freed, over all threads. */
int64_t count_live_allocations(void);
/* While this is off, what this thread allocates and frees is left out of that count. */
void enable_allocation_counting(bool on);
/* The library never frees its block records. This makes it allocate `objects` of them in advance,
 * so that they are not counted as leaks later. */
void preallocate_block_records(int objects);

#endif
