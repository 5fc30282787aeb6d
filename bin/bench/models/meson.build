bench_sources += files('attention.c', 'cpu_gemm.c', 'features.c', 'fusion.c', 'gpu_gemm.c', 'layers.c',
                       'maps.c', 'suite.c', 'training.c')
bench_sources += files('cublas_gemm.c')
bench_sources += files('conformer.c', 'wav2vec2.c', 'whisper.c')

# The examples' model code, which needs only libkmat. The examples and their tests link it too.
example_models = declare_dependency(
  link_with: static_library('example-models', dependencies: kmat_dep, sources: [
    '../../../examples/models/checkpoint.c', '../../../examples/models/transformer.c',
    '../../../examples/models/wav2vec2_model.c', '../../../examples/models/whisper_model.c',
    '../../../examples/models/whisper_search.c']),
  dependencies: kmat_dep)
bench_deps += example_models
bench_sources += files('tdnnf_plain.c')
