# A user's Meson project, with Meson's default options. check-builds adds its sources and the wrap.
project('user', 'c', 'cpp')

kmat = dependency('kmat', version: '>=0.1')
executable('gmm-score', 'gmm-score.c', dependencies: kmat)
executable('user-c', 'user.c', dependencies: kmat)
executable('user-cxx', 'user.cc', dependencies: kmat)
