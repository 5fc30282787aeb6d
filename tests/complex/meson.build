suites += {'complex': {
  'sources': files('arithmetic.c', 'files.c', 'functions.c', 'integers.c', 'main.c', 'products.c',
                   'storage.c', 'support.c', 'validation.c'),
  'dependencies': catalog,
  'gpu': true}}
