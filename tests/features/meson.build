suites += {'features': {
  'sources': files('../support/guarded_matrix.c', 'features.c', 'reference.c'),
  'gpu': true}}
