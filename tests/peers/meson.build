# With -Dkaldi=PREFIX, `meson test --suite peers` compares kmat with that Kaldi's CPU code.
kaldi_prefix = get_option('kaldi')
if kaldi_prefix == ''
  subdir_done()
endif

kaldi_libraries = []
foreach name : ['cudamatrix', 'matrix', 'base']
  kaldi_libraries += meson.get_compiler('cpp').find_library('kaldi-' + name,
                                                            dirs: kaldi_prefix / 'lib')
endforeach
# A Kaldi from conda needs the C++ library that came with it.
if import('fs').exists(kaldi_prefix / 'lib/libstdc++.so.6')
  kaldi_libraries += declare_dependency(link_args: kaldi_prefix / 'lib/libstdc++.so.6')
endif

programs = {'kaldi': files('compare.c', 'kaldi.cc', 'rows.c'),
            'kaldi-linalg': files('linalg.cc'),
            'kaldi-sparse-signal': files('sparse_signal.cc')}
foreach name, program : programs
  test(name,
       executable('test-' + name, program,
                  cpp_args: ['-DHAVE_OPENBLAS', '-DOPENFST_VER=10804', '-Wno-missing-field-initializers',
                             '-isystem' + kaldi_prefix / 'include/kaldi',
                             '-isystem' + kaldi_prefix / 'include'],
                  override_options: ['cpp_std=c++17', 'optimization=1'],
                  dependencies: [ops_driver, kaldi_libraries]),
       args: 'cpu', suite: 'peers', timeout: 600)
endforeach
