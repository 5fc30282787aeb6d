sources += files('buffer.c', 'command.c', 'failure.c', 'input.c', 'names.c', 'output.c',
                 'permissions.c', 'sender.c', 'staged_file.c', 'thread.c')
