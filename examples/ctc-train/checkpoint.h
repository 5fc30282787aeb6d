/* Saves and loads the state of training as a safetensors file. Only the first rank accesses it. */
#ifndef CTC_TRAIN_CHECKPOINT_H
#define CTC_TRAIN_CHECKPOINT_H

#include "model.h"

/* The file is replaced only once the new one is complete. */
void save_checkpoint(const char *path, const Model *model, const KmCuOptimizer *optimizer,
                     int epoch_count);
/* Returns the number of finished epochs. A file may have only the weights, which gives 0. If there
 * is no file, this changes nothing, and fails only if `optimizer` is null. */
int load_checkpoint(const char *path, Model *model, KmCuOptimizer *optimizer);

#endif
