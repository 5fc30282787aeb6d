suites += {'linalg': {
  'sources': files('conditioning.c', 'files.c', 'invalid_input.c', 'inverses.c', 'main.c',
                   'optimize.c', 'packed.c', 'spectra.c', 'support.c'),
  'depends': [examples['est-pca'], kmat_copy],
  'gpu': true}}
