suites += {'core': {'sources': files('errors.c', 'main.c', 'scalar.c', 'storage.c', 'values.c'),
                    'gpu': true}}
