bench_sources = files('roofline.c', 'label.c', 'main.c', 'options.c', 'peers.c', 'report.c', 'session.c',
                      'shapes.c', 'speech_gemm.c', 'summary.c', 'timing.c')
# The groups of rows.
bench_sources += files('pipeline.c', 'gemm.c', 'tdnnf.c')
bench_sources += files('fft.c', 'sparse.c')
bench_sources += files('dense.c', 'overheads.c', 'replay.c', 'resize.c', 'transfers.c')
bench_sources += files('cases.c', 'fixture.c', 'cases/linalg.c', 'cases/packed.c', 'cases/gemm.c',
                       'cases/storage.c')
bench_sources += files('complex.c')
bench_sources += files('lstm.c')
bench_sources += files('kernel.c')
bench_sources += files('compressed.c')

bench_deps = [catalog, kmat_dep, dependency('openmp')]
subdir('models')
if have_cuda
  bench_sources += files('roofline_gpu.c')
  bench_deps += [cuda_runtime, cc.find_library('dl', required: false), dependency('threads')]
endif

kmat_bench = executable('kmat-bench', bench_sources, dependencies: bench_deps,
                        c_args: have_cuda ? ['-DBENCH_HAVE_CUDA'] : [],
                        include_directories: private_includes, install: true,
                        install_rpath: installed_lib)
