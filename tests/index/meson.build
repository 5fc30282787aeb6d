suites += {'index': {
  'sources': files('../support/guarded_matrix.c', 'arrays.c', 'main.c', 'ranges.c', 'scatters.c',
                   'validation.c'),
  'gpu': true}}
