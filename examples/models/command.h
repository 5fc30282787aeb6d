/* The command line, input and output that the whisper and wav2vec2 programs share. */
#ifndef EXAMPLES_MODELS_COMMAND_H
#define EXAMPLES_MODELS_COMMAND_H

#include "checkpoint.h"

typedef struct Command {
  const char *model_directory;
  const char *language; /* NULL without --language */
  Precision precision;
  int batch_size;
  char **paths;
  int path_count;
  int failure_count; /* of files */
} Command;

/* Also selects the device. Exits after --help and on a bad argument. */
Command parse_command(int argc, char **argv, const char *usage, bool has_language);
/* Loads file `index` as one channel. If it cannot, this reports the failure and returns false. */
bool load_audio(KmVector *samples, Command *command, int index, double sample_rate);
/* Reports that the model's output for file `index` is NaN. */
void report_nan_output(Command *command, int index);
/* Exits if a kmat call has failed. */
void check_library_status(void);

/* If stderr is a terminal, this shows the progress through file `index`, from 0 to 1. */
void show_progress(const Command *command, int index, double fraction);
/* Prints the file's line, and frees `text`. */
void print_transcript(const Command *command, int index, char *text);

#endif
