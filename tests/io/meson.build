io_values = files('../../bin/tools/tool.c')
suites += {'io': {
  'sources': io_values + files('codec.c', 'delimited.c', 'foreign.c', 'formats.c',
                               'fuzz/targets.c', 'half.c', 'lossless.c', 'programs.c', 'ranges.c',
                               'safetensors.c', 'safety.c', 'sparse.c', 'support.c', 'tables.c',
                               'text.c'),
  'c_args': '-DDATA_DIRECTORY="@0@"'.format(meson.current_source_dir() / 'data'),
  'depends': [kmat_copy, kmat_info, examples['gmm-score']],
  'gpu': true}}

# Needs clang; fuzz/run builds and runs it.
executable('fuzz-io', io_values, 'fuzz/main.c', 'fuzz/targets.c', dependencies: kmat_dep,
           include_directories: private_includes, link_args: '-fsanitize=fuzzer',
           build_by_default: false)
