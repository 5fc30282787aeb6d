// Times Kaldi, by kmat-bench's method, on the rows of `kmat-bench --list` that it has. Prints op,
// rows, cols and microseconds, for `kmat-bench --against`. `compare`, beside this file, builds it.
#include <err.h>
#include <getopt.h>

#include <iostream>

#include "bin/peers/kaldi/dense.h"
#include "bin/peers/kaldi/linalg.h"
#include "bin/peers/kaldi/nnet.h"
#include "bin/peers/kaldi/products.h"
#include "bin/peers/kaldi/signal.h"

namespace {

constexpr int kExitUsage = 2;
constexpr char kUsage[] =
    "usage: kmat-bench --list | kaldi-times [--device cpu|gpu] [--dtype f32|f64] [--batch MS]";

Row ParseRow(const std::string &line) {
  std::istringstream fields(line);
  Row row;
  if (!(fields >> row.label >> row.rows >> row.cols)) {
    errx(kExitUsage, "expected a line of kmat-bench --list, not \"%.80s\"", line.c_str());
  }
  row.name = row.label.substr(0, row.label.rfind("-f64"));
  for (std::string field; std::getline(fields >> std::ws, field, '\t');) row.call.push_back(field);
  return row;
}

template <typename Real>
void TimeRow(const Row &row) {
  // The timer of each group, by the prefix of its rows' names.
  static const std::map<std::string, void (*)(const Row &)> groups = {
      {"upload", TimeTransfer<Real>},
      {"download", TimeTransfer<Real>},
      {"Resize", TimeResize<Real>},
      {"AddMatMat", TimeProduct<Real>},
      {"AddSmatMat", TimeSparseProduct<Real>},
      {"AddMatSmat", TimeSparseProduct<Real>},
      {"Cholesky", TimeFactorisations<Real>},
      {"SymInvertPosDef", TimeFactorisations<Real>},
      {"RealFft", TimeTransform<Real>},
      {"ComplexFft", TimeTransform<Real>},
      {"ComputeLstmNonlinearity", TimeLstm<Real>},
      {"BackpropLstmNonlinearity", TimeLstm<Real>},
      {"tdnnf", TimeTdnnf<Real>}};
  if (!row.call.empty()) return TimeDense<Real>(row);
  const auto group = groups.find(row.name.substr(0, row.name.find('-')));
  (group == groups.end() ? TimeLinalg<Real> : group->second)(row);
}

bool IsSecondChoice(const std::string &value, const char *first, const char *second) {
  if (value != first && value != second) {
    errx(kExitUsage, "expected %s or %s, not \"%s\"", first, second, value.c_str());
  }
  return value == second;
}

}  // namespace

int main(int argc, char **argv) try {
  static const option long_options[] = {{"device", required_argument, nullptr, 'd'},
                                        {"dtype", required_argument, nullptr, 'p'},
                                        {"batch", required_argument, nullptr, 'b'},
                                        {}};
  bool uses_f64 = false;
  for (int found; (found = getopt_long(argc, argv, "", long_options, nullptr)) != -1;) {
    switch (found) {
      case 'd': on_gpu = IsSecondChoice(optarg, "cpu", "gpu"); break;
      case 'p': uses_f64 = IsSecondChoice(optarg, "f32", "f64"); break;
      case 'b': batch_seconds = std::stod(optarg) / 1000; break;
      default: errx(kExitUsage, kUsage);
    }
  }
  if (optind < argc) errx(kExitUsage, kUsage);
#if HAVE_CUDA
  kaldi::CuDevice::Instantiate().SelectGpuId(on_gpu ? "yes" : "no");
#else
  if (on_gpu) errx(kExitUsage, "this timer was built without HAVE_CUDA");
#endif
  for (std::string line; std::getline(std::cin, line);) {
    const Row row = ParseRow(line);
    (uses_f64 || row.name != row.label ? TimeRow<double> : TimeRow<float>)(row);
  }
  return EXIT_SUCCESS;
} catch (const std::exception &error) {
  errx(EXIT_FAILURE, "%s", error.what());
}
