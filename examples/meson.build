# Examples see only the installed headers.
examples = {}
foreach name : ['est-pca', 'gmm-score', 'maxwell-cavity', 'tdnnf']
  examples += {name: executable(name, name + '.c', dependencies: kmat_dep)}
endforeach
if have_audio
  examples += {'fbank': executable('fbank', 'fbank.c', dependencies: kmat_audio_dep)}
endif
if have_mpi
  examples += {'gmm-train': executable('gmm-train', 'gmm-train.c', dependencies: kmat_mpi_dep)}
endif
if have_audio
  foreach name : ['wav2vec2', 'whisper']
    examples += {name: executable(
      name, name + '.c', 'models/command.c', 'models/config.c', 'models/vocabulary.c',
      dependencies: [example_models, kmat_audio_dep, dependency('jansson')])}
  endforeach
endif
subdir('ctc-train')
