if have_audio
  suites += {'audio': {
    'sources': files('audio.c', 'example.c'),
    'c_args': '-DDATA_DIRECTORY="@0@"'.format(meson.current_source_dir() / '../io/data'),
    'dependencies': [kmat_audio_dep, sndfile],
    'depends': examples['fbank'],
    'gpu': true}}
endif
