suites += {'nn': {
  'sources': files('../support/guarded_matrix.c', 'lstm.c'),
  'gpu': true}}
