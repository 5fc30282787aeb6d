suites += {'models': {'sources': files('precisions.c'), 'gpu': true, 'dependencies': example_models}}

# Each script skips unless the python3 on the path has its modules.
if have_audio
  programs = [examples['whisper'], examples['wav2vec2']]
  script_options = {'env': ['PYTHONDONTWRITEBYTECODE=1'], 'timeout': 600}
  foreach device : ['cpu', 'gpu']
    foreach peer : ['numpy', 'transformers']
      test('models-' + peer, find_program('with_' + peer + '.py'), args: [programs, device],
           suite: device, kwargs: script_options)
    endforeach
  endforeach
  test('models-pretrained', find_program('pretrained.py'), args: programs, suite: 'cpu',
       kwargs: script_options)
endif
