suites += {'soak': {
  'sources': files('heap.c', 'soak/compute.c', 'soak/round_trips.c', 'soak/main.c', 'soak/model.c',
                   'soak/storage.c'),
  'gpu': true}}
suites += {'racecheck': {'sources': files('racecheck.c', 'smoke_test.c'), 'gpu': true}}
test('full-card',
     executable('test-full-card', 'full_card.c', 'smoke_test.c', dependencies: harness),
     args: 'gpu', suite: 'gpu', is_parallel: false, timeout: 600)
test('ptx', executable('test-ptx', 'ptx.c', dependencies: harness), args: 'gpu', suite: 'gpu',
     env: {'CUDA_FORCE_PTX_JIT': '1'}, timeout: 600)
suites += {'pitfalls': {'sources': files('heap.c', 'regressions.c', 'allocation_failures.c',
                                         'smoke_test.c'),
                        'gpu': true}}

include_flags = []
foreach dir : public_dirs
  include_flags += ['-I' + meson.project_source_root() / dir, '-I' + meson.project_build_root() / dir]
endforeach
declarations = custom_target(
  'declarations', input: 'misuse/public.h', output: 'declarations.i', depfile: 'declarations.d',
  command: [cc.cmd_array(), include_flags, '-std=c17', '-E', '-P', '-MD', '-MF', '@DEPFILE@', '-MT', '@OUTPUT@',
            '@INPUT@', '-o', '@OUTPUT@'])
exported = custom_target('exported', input: kmat, output: 'exports.txt', capture: true,
                         command: [find_program('nm'), '-DP', '--defined-only', '@INPUT@'])
caller_sources = files('heap.c', 'misuse/arguments.c', 'misuse/call.c', 'misuse/functions.c',
                       'misuse/handles.c', 'misuse/annotations.c', 'misuse/operands.c')
caller_dependencies = [harness, dependency('libffi'), cc.find_library('dl', required: false)]
test_misuse = executable('test-misuse', caller_sources, 'misuse/main.c', export_dynamic: true,
                         dependencies: [caller_dependencies, catalog])
test_recording = executable('test-recording', caller_sources, 'misuse/recording.c',
                            export_dynamic: true, dependencies: caller_dependencies)
foreach device : ['cpu', 'gpu']
  test('recording', test_recording, args: device, suite: device, depends: declarations,
       workdir: meson.project_build_root(), timeout: 600)
  test('misuse', test_misuse, args: device, suite: device, depends: [declarations, exported],
       workdir: meson.project_build_root(), timeout: 600)
endforeach
# The front end, which builds the operand lists, is the same for every device.
test('tracking', executable('test-tracking', caller_sources, 'misuse/tracking.c', cuda_objects,
                            link_whole: object_libraries, export_dynamic: true,
                            dependencies: [caller_dependencies, kmat_deps]),
     args: 'cpu', suite: 'cpu', depends: declarations, workdir: meson.project_build_root())
