/* Shell commands that are connected by a pipe. */
#ifndef KM_MATRIX_IO_STREAM_COMMAND_H
#define KM_MATRIX_IO_STREAM_COMMAND_H

#include <kmat/status.h>
#include <sys/types.h>

KmStatus km_command_check_allowed(bool allowed);
/* Starts `command` if that is `allowed`, with the pipe *fd as its standard input or output. */
KmStatus km_command_start(const char *command, bool allowed, int child_fd, pid_t *child, int *fd);
/* Waits until the command has read all that was written to the pipe `fd`. Returns false if it
 * closes the pipe first. */
bool km_command_wait_until_read(int fd);
/* Waits for the command. If it was `abandoned` before it finished, SIGPIPE is not an error. */
KmStatus km_command_wait(pid_t child, bool abandoned);

#endif
