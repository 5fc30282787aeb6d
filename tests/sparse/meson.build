suites += {'sparse': {
  'sources': files('../support/operands.c', 'arithmetic.c', 'building.c', 'support.c'),
  'gpu': true}}
