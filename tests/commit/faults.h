/* Fault injection: the test program interposes the C library functions that a commit calls. */
#ifndef KM_TESTS_COMMIT_FAULTS_H
#define KM_TESTS_COMMIT_FAULTS_H

typedef struct Faults {
  /* The 1-based index of the fsync, link or rename call that gets the fault; 0 for none. */
  int call_index;
  int signal_number;  /* raised before that call; with 0 the call fails with EIO */
  bool is_persistent; /* all later calls fail too */
  bool lacks_tmpfile, lacks_hard_links, rejects_chown;
  int call_count;
  /* A letter for each successful call: 's' syncs a file, 'd' syncs a directory, 'l' links and 'r'
   * renames. */
  char trace[64];
} Faults;

extern Faults faults;

#endif
