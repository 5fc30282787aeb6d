/* Maxwell's equations in a closed conducting box, time-stepped by user kernels on Yee's grid.
 *
 *   maxwell-cavity [--dtype f32|f64]
 *
 * The fields start as one of the box's standing waves, on finer and finer grids. The program fails
 * unless the error against that wave falls at second order and the energy stays constant.
 *
 * The box is the unit cube, cut into n^3 cells, and light has speed 1. Each component is a matrix
 * with a row for each (x, y) and a column for each z, inside a border of zeros. E along an axis
 * lies half a cell along it from the cell's corner, and H half a cell along the other two. The next
 * row after y = n - 1 has y = 0, and serves as the far wall: on both, E along the wall is 0. */
#include <float.h>
#include <kmat/kmat.h>
#include <stdio.h>
#include <string.h>

#define PI 3.14159265358979323846

/* The wave's half periods along each axis, and its electric amplitudes at right angles to them. */
KM_SHARED(static const double periods[3] = {1, 2, 1}, amplitudes[3] = {3, -1, -1};);

/* The wave's E along `axis`, at time 0. */
KM_FUNCTION(double, wave, (int axis, int64_t row, int64_t col, int64_t n), {
  const int64_t cell[3] = {row / n, row % n, col};
  double e = amplitudes[axis];
  for (int i = 0; i < 3; i++) {
    const double angle = PI * periods[i] / (double)n;
    e *= i == axis ? cos(angle * ((double)cell[i] + 0.5)) : sin(angle * (double)cell[i]);
  }
  return e;
});

KM_KERNEL(set_wave, (KM_OUT(real, e), KM_VALUE(int, axis)),
          { e = (real)wave(axis, row, col, cols); });

KM_KERNEL(compare,
          (KM_IN(real, e), KM_VALUE(int, axis), KM_VALUE(double, cosine), KM_SUM(double, error),
           KM_SUM(double, size)),
          {
            const double amplitude = wave(axis, row, col, cols);
            error = (e - cosine * amplitude) * (e - cosine * amplitude);
            size = amplitude * amplitude;
          });

/* The value of a bordered field at cell offset (x, y, z). */
#define AT(field, x, y, z) KM_AT(field, row + (1 + (x)) * cols + (y), col + 1 + (z))

/* H -= dt * curl E, where ratio is dt over a cell's width. What the scheme conserves is E^2 plus
 * the product of H before and after. */
KM_KERNEL(step_h,
          (KM_INOUT(real, hx), KM_INOUT(real, hy), KM_INOUT(real, hz), KM_READ(real, ex),
           KM_READ(real, ey), KM_READ(real, ez), KM_VALUE(real, ratio), KM_SUM(real, energy)),
          {
            const real x = AT(ex, 0, 0, 0), y = AT(ey, 0, 0, 0), z = AT(ez, 0, 0, 0);
            const real old_x = hx, old_y = hy, old_z = hz;
            hx -= ratio * ((AT(ez, 0, 1, 0) - z) - (AT(ey, 0, 0, 1) - y));
            hy -= ratio * ((AT(ex, 0, 0, 1) - x) - (AT(ez, 1, 0, 0) - z));
            hz -= ratio * ((AT(ey, 1, 0, 0) - y) - (AT(ex, 0, 1, 0) - x));
            energy = x * x + y * y + z * z + old_x * hx + old_y * hy + old_z * hz;
          });

/* E += dt * curl H, except along the walls. */
KM_KERNEL(step_e,
          (KM_INOUT(real, ex), KM_INOUT(real, ey), KM_INOUT(real, ez), KM_READ(real, hx),
           KM_READ(real, hy), KM_READ(real, hz), KM_VALUE(real, ratio)),
          {
            const real x = AT(hx, 0, 0, 0), y = AT(hy, 0, 0, 0), z = AT(hz, 0, 0, 0);
            const real off_x = row >= cols, off_y = (int)row % (int)cols > 0, off_z = (int)col > 0;
            ex += off_y * off_z * ratio * ((z - AT(hz, 0, -1, 0)) - (y - AT(hy, 0, 0, -1)));
            ey += off_z * off_x * ratio * ((x - AT(hx, 0, 0, -1)) - (z - AT(hz, -1, 0, 0)));
            ez += off_x * off_y * ratio * ((y - AT(hy, -1, 0, 0)) - (x - AT(hx, 0, -1, 0)));
          });

typedef struct Field {
  KmCuMatrix bordered[3], cells[3];
} Field;

static Field make_field(KmDtype dtype, int64_t n) {
  Field f;
  for (int axis = 0; axis < 3; axis++) {
    f.bordered[axis] = (KmCuMatrix){.dtype = dtype};
    km_cu_matrix_resize(&f.bordered[axis], (n + 2) * n, n + 2, KM_SET_ZERO);
    f.cells[axis] = km_cu_matrix_range(&f.bordered[axis], n, n * n, 1, n);
  }
  return f;
}

#define AXES(m) &(m)[0], &(m)[1], &(m)[2]

/* Both are relative. */
typedef struct Outcome {
  double error, drift;
} Outcome;

/* Runs until time 1. */
static Outcome simulate_cavity(KmDtype dtype, int64_t n) {
  const int64_t steps = 2 * n;
  const double ratio = 0.5;
  Field e = make_field(dtype, n), h = make_field(dtype, n);
  KmCuVector energies = {.dtype = KM_F64};
  km_cu_vector_resize(&energies, steps, KM_UNDEFINED);
  for (int axis = 0; axis < 3; axis++) KM_CALL(set_wave, &e.cells[axis], axis);

  /* H is 0 at time 0, and is kept half a step behind E. */
  double unused;
  KM_CALL(step_h, AXES(h.cells), AXES(e.bordered), -ratio / 2, &unused);
  for (int64_t step = 0; step < steps; step++) {
    KmCuVector energy = km_cu_vector_range(&energies, step, 1);
    KM_CALL(step_h, AXES(h.cells), AXES(e.bordered), ratio, &energy);
    KM_CALL(step_e, AXES(e.cells), AXES(h.bordered), ratio);
  }

  const double frequency = PI * hypot(hypot(periods[0], periods[1]), periods[2]);
  double errors = 0, sizes = 0;
  for (int axis = 0; axis < 3; axis++) {
    double error = NAN, size = NAN;
    KM_CALL(compare, &e.cells[axis], axis, cos(frequency), &error, &size);
    errors += error;
    sizes += size;
    km_cu_matrix_free(&e.bordered[axis]);
    km_cu_matrix_free(&h.bordered[axis]);
  }
  const double drift = km_cu_vector_max(&energies) / km_cu_vector_min(&energies) - 1;
  km_cu_vector_free(&energies);
  return (Outcome){sqrt(errors / sizes), drift};
}

int main(int argc, char **argv) {
  const char *name = argc == 3 && strcmp(argv[1], "--dtype") == 0 ? argv[2]
                     : argc == 1                                  ? "f32"
                                                                  : "";
  if (strcmp(name, "f32") != 0 && strcmp(name, "f64") != 0) {
    fprintf(stderr, "usage: maxwell-cavity [--dtype f32|f64]\n");
    return 2;
  }
  const bool is_f64 = strcmp(name, "f64") == 0;
  const KmDtype dtype = is_f64 ? KM_F64 : KM_F32;
  const double allowed_drift = 16 * (is_f64 ? DBL_EPSILON : FLT_EPSILON);

  bool converges = true, conserves = true;
  double previous_error = NAN;
  printf("%5s %12s %6s %13s\n", "cells", "error", "order", "energy drift");
  for (int n = 8; n <= 64; n *= 2) {
    const Outcome outcome = simulate_cavity(dtype, n);
    if (km_error() != KM_OK) return 1;
    char order[16] = "-";
    if (n > 8) {
      snprintf(order, sizeof order, "%.2f", log2(previous_error / outcome.error));
      converges = converges && fabs(log2(previous_error / outcome.error) - 2) < 0.1;
    }
    conserves = conserves && fabs(outcome.drift) < allowed_drift;
    printf("%3d^3 %12.3e %6s %13.1e\n", n, outcome.error, order, outcome.drift);
    previous_error = outcome.error;
  }
  printf("The error %s at second order, and energy %s conserved.\n",
         converges ? "falls" : "does NOT fall", conserves ? "is" : "is NOT");
  return !(converges && conserves);
}
