# Loads the library with dlopen, so it must not link it.
unload_library = executable('unload-library', 'unload_library.c',
                            include_directories: public_includes,
                            dependencies: [dependency('threads'), dependency('dl')])
test('unload-library', unload_library, args: kmat, suite: 'cpu')

suites += {'threads': {
  'sources': files('determinism.c', 'fork.c', 'main.c', 'memory.c', 'scheduling.c', 'tiling.c'),
  'dependencies': [dependency('openmp'), dependency('dl')]}}
