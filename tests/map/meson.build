suites += {'map': {
  'sources': files('../support/guarded_matrix.c', 'large_shapes.c', 'mirrors.c'),
  'gpu': true}}
