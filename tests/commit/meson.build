suites += {'commit': {
  'sources': files('commands.c', 'errors.c', 'faults.c', 'interruptions.c', 'permissions.c',
                   'readers.c', 'support.c'),
  'depends': [kmat_copy],
  'gpu': true}}
