suites += {'random': {
  'sources': files('../support/guarded_matrix.c', 'draws.c', 'fills.c', 'main.c'),
  'gpu': true}}
