sources += files('export.c', 'import.c')

cc.has_header('dlpack/dlpack.h', required: true)
