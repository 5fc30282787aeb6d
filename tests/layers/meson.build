suites += {'layers': {
  'sources': files('../support/operands.c', 'conv.c', 'conv_cases.c', 'conv_streaming.c', 'main.c',
                   'row_norm.c', 'statistics.c', 'support.c', 'validation.c'),
  'gpu': true}}
