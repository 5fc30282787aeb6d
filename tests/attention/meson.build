suites += {'attention': {
  'sources': files('attention.c', 'cache.c', 'extremes.c', 'main.c', 'reference.c', 'rotary.c',
                   'support.c', 'validation.c'),
  'gpu': true}}
