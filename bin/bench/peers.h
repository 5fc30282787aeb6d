/* Other libraries' times, as read from the files given to --against. */
#ifndef KM_BIN_BENCH_PEERS_H
#define KM_BIN_BENCH_PEERS_H

#include "bin/bench/row.h"

/* In seconds; NaN where no file gives one. */
typedef struct PeerTime {
  double best;  /* the fastest peer's */
  double floor; /* the minimum that the hardware allows */
} PeerTime;

/* A zeroed struct contains no times. */
typedef struct Peers {
  struct PeerRow *rows;
  size_t count, capacity;
} Peers;

/* Adds the times in `path`, whose rows have a shape and a dtype if `has_model_rows`, and otherwise
 * rows and cols. Exits with the line number if the file is unreadable or malformed. */
void read_peer_times(Peers *peers, const char *path, bool has_model_rows);
PeerTime find_peer_time(const Peers *peers, const Row *row);
void free_peer_times(Peers *peers);

#endif
