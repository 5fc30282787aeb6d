recorder_sources = files('host_blocks.c', 'inputs.c', 'observer.c', 'operation_list.c', 'recordable.c')
sources += recorder_sources + files('branches.c', 'chains.c', 'dependencies.c', 'gemms.c', 'layer.c',
                                    'layer_node.c', 'map_nodes.c', 'plan.c', 'print.c', 'run.c',
                                    'weights.c')
