# libsndfile and soxr are under the LGPL, so they stay out of libkmat.
sndfile = dependency('sndfile', include_type: 'system', required: get_option('audio'))
soxr = dependency('soxr', include_type: 'system', required: get_option('audio'))
have_audio = sndfile.found() and soxr.found()
if not have_audio
  subdir_done()
endif

audio_includes = include_directories('include')
kmat_audio = shared_library(
  'kmat-audio', 'file.c', 'load.c', 'resample.c', 'status.c',
  dependencies: [kmat_dep, sndfile, soxr, dependency('threads')],
  include_directories: [audio_includes, include_directories('..')], gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + exports, link_depends: exports,
  version: meson.project_version(), soversion: soversion, override_options: library_options,
  install: true, install_rpath: '$ORIGIN')
kmat_audio_dep = declare_dependency(link_with: kmat_audio, include_directories: audio_includes,
                                    dependencies: kmat_dep)
meson.override_dependency('kmat-audio', kmat_audio_dep)

install_headers('include/kmat/audio.h', subdir: 'kmat')
import('pkgconfig').generate(name: 'kmat-audio', description: 'Audio files and resampling for kmat',
                             requires: 'kmat', libraries: ['-L${libdir}', '-lkmat-audio'])
