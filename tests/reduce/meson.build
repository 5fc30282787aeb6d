suites += {'reduce': {
  'sources': files('../support/guarded_matrix.c', 'top_k.c'),
  'gpu': true}}
